package telemetry_test

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/admit/admittest"
	"rouse.example/rouse/interceptor/telemetry"
)

// collect points the OTLP exporters at a server that merges what it is sent into the message.
func collect(tb testing.TB, into proto.Message) {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(tb, err)
		mu.Lock()
		defer mu.Unlock()
		if into != nil {
			assert.NoError(tb, proto.UnmarshalOptions{Merge: true}.Unmarshal(body, into))
		}
	}))
	tb.Cleanup(server.Close)
	tb.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
}

func attributes(pairs []*commonpb.KeyValue) map[string]string {
	all := map[string]string{}
	for _, pair := range pairs {
		all[pair.GetKey()] = pair.GetValue().GetStringValue()
	}
	return all
}

func TestMetricsArePushedOverOTLP(t *testing.T) {
	var data metricspb.MetricsData
	collect(t, &data)
	f := newFixture(t, telemetry.Config{OTLPMetrics: true}, 1).wake()
	f.Serve(get())
	f.Serve(get())
	require.NoError(t, f.telemetry.Shutdown(t.Context()))

	require.Len(t, data.GetResourceMetrics(), 1)
	pushed := data.GetResourceMetrics()[0]
	assert.Equal(t, "keda-http-interceptor", attributes(pushed.GetResource().GetAttributes())["service.name"])
	metrics := map[string]*metricspb.Metric{}
	for _, metric := range pushed.GetScopeMetrics()[0].GetMetrics() {
		metrics[metric.GetName()] = metric
	}
	count := metrics["interceptor.request.count"].GetSum().GetDataPoints()
	require.Len(t, count, 1)
	assert.EqualValues(t, 2, count[0].GetAsInt())
	assert.Equal(t, map[string]string{"route_name": "app0", "route_namespace": "ns", "code": "200", "method": "GET", "cold_start": "false"}, attributes(count[0].GetAttributes()))
	assert.Equal(t, "s", metrics["interceptor.request.duration"].GetUnit())
	assert.EqualValues(t, 2, metrics["interceptor.request.duration"].GetHistogram().GetDataPoints()[0].GetCount())
	assert.Len(t, metrics["interceptor.request.concurrency"].GetGauge().GetDataPoints(), 1)
}

var otlpTraces = telemetry.Config{Traces: true, TracesProtocol: "http/protobuf"}

func TestTraceContinuesFromTheClientThroughEachAttempt(t *testing.T) {
	const traceID, callerID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	var data tracepb.TracesData
	collect(t, &data)
	f := newFixture(t, otlpTraces, 1).wake()
	ex := admittest.New(http.MethodGet, "app0.test:80", "/caf\xe9?token=secret", "Traceparent", "00-"+traceID+"-"+callerID+"-01", "User-Agent", "\xff")
	var sent []string
	ex.Backend = func(attempt *admit.Attempt) admit.Result {
		require.Len(t, attempt.SetOnRequest, 1)
		if sent = append(sent, attempt.SetOnRequest[0].Value); len(sent) == 1 {
			return admit.Result{Outcome: admit.NoResponse, BodyInHand: true}
		}
		return admit.Result{Status: http.StatusOK}
	}
	f.Serve(ex)
	require.NoError(t, f.telemetry.Shutdown(t.Context()))

	var spans []*tracepb.Span
	for _, batch := range data.GetResourceSpans() {
		spans = append(spans, batch.GetScopeSpans()[0].GetSpans()...)
	}
	require.Len(t, spans, 3)
	server := spans[2]
	assert.Equal(t, tracepb.Span_SPAN_KIND_SERVER, server.GetKind())
	assert.Equal(t, callerID, hex.EncodeToString(server.GetParentSpanId()))
	assert.Subset(t, attributes(server.GetAttributes()), map[string]string{"url.path": "/caf\uFFFD", "server.address": "app0.test", "route_name": "app0"})
	assert.Contains(t, attributes(server.GetAttributes()), "cold-start")
	for i, client := range spans[:2] {
		assert.Equal(t, server.GetSpanId(), client.GetParentSpanId())
		assert.Equal(t, "00-"+traceID+"-"+hex.EncodeToString(client.GetSpanId())+"-01", sent[i])
		assert.Equal(t, i == 0, client.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR)
	}
	assert.NotContains(t, data.String(), "secret")
}

type traceCollector struct {
	collectorpb.UnimplementedTraceServiceServer
	batches chan *tracepb.ResourceSpans
}

func (c traceCollector) Export(_ context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	for _, batch := range request.GetResourceSpans() {
		c.batches <- batch
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func TestTracesArePushedOverGRPC(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, collector := grpc.NewServer(), traceCollector{batches: make(chan *tracepb.ResourceSpans, 10)}
	collectorpb.RegisterTraceServiceServer(server, collector)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())

	f := newFixture(t, telemetry.Config{Traces: true, TracesProtocol: "grpc"}, 1).wake()
	f.Serve(get())
	require.NoError(t, f.telemetry.Shutdown(t.Context()))

	var kinds []tracepb.Span_SpanKind
	for len(collector.batches) > 0 {
		for _, span := range (<-collector.batches).GetScopeSpans()[0].GetSpans() {
			kinds = append(kinds, span.GetKind())
		}
	}
	assert.Equal(t, []tracepb.Span_SpanKind{tracepb.Span_SPAN_KIND_CLIENT, tracepb.Span_SPAN_KIND_SERVER}, kinds)
}

func BenchmarkTrace(b *testing.B) {
	for _, sampler := range []string{"always_on", "always_off"} {
		b.Run(sampler, func(b *testing.B) {
			collect(b, nil)
			b.Setenv("OTEL_TRACES_SAMPLER", sampler)
			f, ex := newFixture(b, otlpTraces, 1).wake(), get()
			b.ReportAllocs()
			for b.Loop() {
				f.Serve(ex)
			}
		})
	}
}
