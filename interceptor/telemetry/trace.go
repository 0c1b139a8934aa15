package telemetry

import (
	"context"
	"net/textproto"
	"net/url"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/internal/route"
)

// requestTrace is a server span, with a client span for each attempt.
type requestTrace struct {
	tracer trace.Tracer
	server trace.Span
	method string
	// carrier ends up as the attempt's extra request headers.
	carrier carrier
}

func startTrace(tracer trace.Tracer, ex admit.Exchange) *requestTrace {
	head := ex.Head()
	r := &requestTrace{tracer: tracer, method: methods[methodIndex(head.Method)], carrier: carrier{headers: ex}}
	parent := propagation.TraceContext{}.Extract(context.Background(), &r.carrier)
	_, r.server = tracer.Start(parent, r.spanName(), trace.WithSpanKind(trace.SpanKindServer))
	if !r.server.IsRecording() {
		return r
	}
	scheme := "http"
	if head.TLS {
		scheme = "https"
	}
	agent, _ := ex.Header("User-Agent", 0)
	// The query is left out, as it often holds credentials.
	r.server.SetAttributes(
		attribute.String("http.request.method", r.method),
		attribute.String("url.scheme", scheme),
		attribute.String("url.path", keep(head.Path)),
		attribute.String("server.address", keep(hostOf(head.Host))),
		attribute.String("client.address", head.Client.String()),
		attribute.String("network.protocol.version", keep(strings.TrimPrefix(head.Proto, "HTTP/"))),
		attribute.String("user_agent.original", keep(agent)),
	)
	return r
}

func hostOf(hostAndPort string) string { return (&url.URL{Host: hostAndPort}).Hostname() }

// keep copies a client's text out of the front's buffer. One invalid byte would
// make the exporter fail on a whole batch of spans.
func keep(text string) string {
	const maxLength = 1024
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxLength)], "\uFFFD"))
}

func (r *requestTrace) spanName() string {
	if r.method == methods[otherMethod] {
		return "HTTP"
	}
	return r.method
}

var outcomeErrors = map[admit.Outcome]string{
	admit.NotSent: "not-sent", admit.NoResponse: "no-response", admit.BadResponse: "bad-response",
	admit.TimedOut: "timeout", admit.CutShort: "cut-short",
}

// Forward wraps an attempt in a client span. Only traceparent is rewritten;
// tracestate and baggage travel on like any other header.
func (r *requestTrace) Forward(ex admit.Exchange, attempt *admit.Attempt) admit.Result {
	ctx, client := r.tracer.Start(trace.ContextWithSpan(context.Background(), r.server), r.spanName(), trace.WithSpanKind(trace.SpanKindClient))
	defer client.End()
	propagation.TraceContext{}.Inject(ctx, &r.carrier)
	attempt.SetOnRequest = r.carrier.parent[:]

	result := ex.Forward(attempt)
	if !client.IsRecording() {
		return result
	}
	client.SetAttributes(attribute.String("http.request.method", r.method), attribute.String("server.address", hostOf(attempt.Address)))
	if result.Status != 0 {
		client.SetAttributes(attribute.Int("http.response.status_code", result.Status))
	}
	if failure := outcomeErrors[result.Outcome]; failure != "" || result.Status >= 500 {
		client.SetStatus(codes.Error, failure)
	}
	return result
}

// End closes the server span.
func (r *requestTrace) End(record *admit.Record) {
	defer r.server.End()
	if !r.server.IsRecording() {
		return
	}
	r.server.SetAttributes(
		attribute.Int("http.response.status_code", record.Status),
		attribute.Bool("cold-start", record.ColdStart != admit.Warm),
		attribute.String("route_name", record.Route.Name),
		attribute.String("route_namespace", record.Route.Namespace),
	)
	if record.Reason != "" {
		r.server.SetAttributes(attribute.String("rouse.reason", string(record.Reason)))
	}
	if record.Status >= 500 && (record.Reason == "" || record.Reason.IsError()) || record.Reason == admit.ResponseCutShort {
		r.server.SetStatus(codes.Error, string(record.Reason))
	}
}

const traceParent = "Traceparent"

// carrier reads the trace context from a request, and keeps the parent to send on.
type carrier struct {
	headers route.Headers
	parent  [1]route.Field
}

func (c *carrier) Get(key string) string {
	value, _ := c.headers.Header(textproto.CanonicalMIMEHeaderKey(key), 0)
	return strings.Clone(value)
}

func (c *carrier) Set(key, value string) {
	if strings.EqualFold(key, traceParent) {
		c.parent[0] = route.Field{Name: traceParent, Value: value}
	}
}

func (c *carrier) Keys() []string { return nil }
