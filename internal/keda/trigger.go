package keda

import (
	"slices"
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"rouse.example/rouse/internal/route"
)

// The trigger types that call rouse's scaler. Only ExternalPush wakes a workload at once.
const (
	External     = "external"
	ExternalPush = "external-push"
)

// Keys in the metadata of a trigger that calls rouse's scaler.
const (
	ScalerAddressKey    = "scalerAddress"
	InterceptorRouteKey = "interceptorRoute"
	HTTPScaledObjectKey = "httpScaledObject"
	// InterceptorTargetKey scales the interceptors themselves, on the requests of all routes.
	InterceptorTargetKey = "interceptorTargetPendingRequests"
	// WakeOnlyKey makes a workload wake and sleep with a route, but not scale on its load.
	WakeOnlyKey = "wakeOnly"
)

// Trigger is one entry of a ScaledObject's triggers.
type Trigger struct {
	Type             string                         `json:"type"`
	Name             string                         `json:"name"`
	MetricType       autoscalingv2.MetricTargetType `json:"metricType"`
	Metadata         map[string]string              `json:"metadata"`
	UseCachedMetrics bool                           `json:"useCachedMetrics"`
}

// WakeOnly reports whether the trigger only keeps its workload awake.
func (t Trigger) WakeOnly() bool {
	wakeOnly, _ := strconv.ParseBool(t.Metadata[WakeOnlyKey])
	return wakeOnly
}

// RouteRef is a route as a trigger names it.
type RouteRef struct {
	Kind route.Kind
	Key  route.Key
}

// RouteNamed returns the route that trigger metadata names. The namespace is the ScaledObject's.
func RouteNamed(namespace string, metadata map[string]string) (RouteRef, bool) {
	if name, ok := metadata[InterceptorRouteKey]; ok {
		return RouteRef{route.InterceptorRoute, route.Key{Namespace: namespace, Name: name}}, true
	}
	if name, ok := metadata[HTTPScaledObjectKey]; ok {
		return RouteRef{route.HTTPScaledObject, route.Key{Namespace: namespace, Name: name}}, true
	}
	return RouteRef{}, false
}

// Route returns the route that the trigger follows, if it is one of rouse's.
func (t Trigger) Route(namespace string) (RouteRef, bool) {
	if t.Type != ExternalPush && t.Type != External {
		return RouteRef{}, false
	}
	return RouteNamed(namespace, t.Metadata)
}

// Routes returns the routes that the triggers name, each once.
func (s *ScaledObject) Routes() []RouteRef {
	var refs []RouteRef
	for _, trigger := range s.Triggers {
		if ref, ok := trigger.Route(s.Namespace); ok && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// ScalesOn reports whether a trigger names the route for its load, as that of the route's own workload does.
func (s *ScaledObject) ScalesOn(ref RouteRef) bool {
	return slices.ContainsFunc(s.Triggers, func(trigger Trigger) bool {
		named, ok := trigger.Route(s.Namespace)
		return ok && named == ref && !trigger.WakeOnly()
	})
}
