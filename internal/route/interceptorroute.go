package route

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"rouse.example/rouse/api/v1beta1"
)

func (b *builder) interceptorRoute(object *v1beta1.InterceptorRoute) (*Route, []Problem) {
	r, spec := b.route, &object.Spec

	r.Rules = b.rules("spec.rules", spec.Rules)
	b.target("spec.target", spec.Target)

	metric := spec.ScalingMetric
	if rate := metric.RequestRate; rate != nil {
		b.rate("spec.scalingMetric.requestRate", int(rate.TargetValue), rate.RateWindow)
	}
	if metric.Concurrency != nil {
		r.Scaling.Concurrency = b.targetValue("spec.scalingMetric.concurrency", int(metric.Concurrency.TargetValue))
	} else if metric.RequestRate == nil {
		b.invalid("spec.scalingMetric", "set concurrency, requestRate or both")
		r.Scaling.Concurrency = defaultTarget
	}

	if timeouts := spec.Timeouts; timeouts != nil {
		r.Timeouts = Timeouts{
			Readiness:      b.duration("spec.timeouts.readiness", timeouts.Readiness),
			Request:        b.duration("spec.timeouts.request", timeouts.Request),
			ResponseHeader: b.duration("spec.timeouts.responseHeader", timeouts.ResponseHeader),
		}
	}
	if spec.ColdStart != nil {
		b.coldStart("spec.coldStart", spec.ColdStart)
	}
	for i, static := range spec.StaticRoutes {
		field := item("spec.staticRoutes", i)
		r.Static = append(r.Static, Static{
			Rules:    b.rules(field+".rules", static.Rules),
			Response: b.response(field+".response", &static.Response, http.StatusOK),
			Always:   static.ResponseMode == v1beta1.ResponseAlways,
		})
	}
	return b.finish(&object.ObjectMeta, &spec.RouteOptions, &object.Status)
}

func (b *builder) rules(field string, specs []v1beta1.Rule) []Rule {
	var rules []Rule
	for i, spec := range specs {
		field := item(field, i)
		paths := make([]string, len(spec.Paths))
		for j, path := range spec.Paths {
			paths[j] = path.Value
		}
		if rule, ok := b.rule(field, b.fieldValues(field+".hosts", "", spec.Hosts), b.fieldValues(field+".paths", ".value", paths), spec.Headers); ok {
			rules = append(rules, rule)
		}
	}
	return rules
}

func (b *builder) coldStart(field string, spec *v1beta1.ColdStart) {
	r := b.route
	if spec.Fallback == nil && spec.Placeholder == nil && spec.MaxPendingRequests == nil {
		b.invalid(field, "set fallback, placeholder or maxPendingRequests, or remove coldStart")
	}
	if fallback := spec.Fallback; fallback != nil {
		service := cmp.Or(fallback.Service, &v1beta1.FallbackService{})
		b.fallback(field+".fallback.service", "name", service.Name, service.PortRef)
	}
	if placeholder := spec.Placeholder; placeholder != nil {
		r.Placeholder = new(b.response(field+".placeholder.response", cmp.Or(placeholder.Response, &v1beta1.Response{}), http.StatusServiceUnavailable))
	}
	if held := b.atLeast(field+".maxPendingRequests", spec.MaxPendingRequests, 1, 0); held > 0 {
		r.MaxHeld = &held
	}
	if spec.Overflow == v1beta1.OverflowPlaceholder {
		if r.Placeholder == nil {
			b.invalid(field+".overflow", "Placeholder needs a placeholder: add one, or use Reject")
		}
		// As in the add-on, requests are held only up to a bound that the route itself sets.
		r.PlaceholderOnOverflow = r.Placeholder != nil && r.MaxHeld != nil
	}
}

// framingHeaders describe the connection or the body's length. A wrong one would corrupt the next response.
var framingHeaders = []string{"Connection", "Content-Length", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}

func (b *builder) response(field string, spec *v1beta1.Response, defaultStatus int) Response {
	response := Response{Status: cmp.Or(int(spec.StatusCode), defaultStatus)}
	if response.Status < 200 || response.Status > 599 {
		b.invalid(field+".statusCode", "%d cannot end a request: use a status from 200 to 599", response.Status)
		response.Status = defaultStatus
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Headers)) {
		// A YAML block scalar ends in a line break that nobody means.
		header := Field{Name: http.CanonicalHeaderKey(name), Value: strings.TrimSpace(spec.Headers[name])}
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			b.invalid(field+".headers", notAHeaderName, name)
		case !httpguts.ValidHeaderFieldValue(header.Value):
			b.invalid(field+".headers["+name+"]", notAHeaderValue)
		case !slices.Contains(framingHeaders, header.Name):
			response.Header = append(response.Header, header)
		}
	}
	switch {
	case spec.Body != nil:
		response.Body = *spec.Body
		if spec.BodyFromConfigMap != nil {
			b.invalid(field, "set at most one of body and bodyFromConfigMap")
		}
	case spec.BodyFromConfigMap != nil:
		b.objectName(field+".bodyFromConfigMap.name", spec.BodyFromConfigMap.Name)
		response.ConfigMap, response.ConfigMapKey = spec.BodyFromConfigMap.Name, spec.BodyFromConfigMap.Key
	}
	return response
}
