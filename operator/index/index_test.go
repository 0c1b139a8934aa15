package index

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/mirror"
	"rouse.example/rouse/internal/route"
)

func parse(t testing.TB, format string, args ...any) *unstructured.Unstructured {
	var obj unstructured.Unstructured
	require.NoError(t, obj.UnmarshalJSON(fmt.Appendf(nil, format, args...)))
	return &obj
}

func storedRoute(t testing.TB, name, host, state string) *Resource {
	return new(compactRoute(parse(t, `{"kind": "HTTPScaledObject", "metadata": {"namespace": "shop", "name": %[1]q, "uid": "00000000-0000-4000-8000-000000000001"},
		"spec": {"hosts": [%[2]q], "scaleTargetRef": {"name": %[1]q, "service": %[1]q, "port": 80}},
		"status": {"observedGeneration": 1, "state": %[3]q, "replicas": 0, "hosts": %[2]q, "claims": [{"hosts": [%[2]q], "paths": ["/"], "since": "2026-01-01T00:00:00Z"}], "conditions": [
			{"type": "Ready", "status": "True", "reason": "Reconciled", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
				"message": "The Service, its port, the workload and the ScaledObject exist and agree"},
			{"type": "Active", "status": "False", "reason": "Asleep", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
				"message": "The workload has no replicas; a request wakes it"}]}}`, name, host, state)))
}

func storedScaledObject(t testing.TB, name, kind, lastActive string) *ScaledObject {
	return new(compactScaledObject(parse(t, `{"kind": "ScaledObject", "metadata": {"namespace": "shop", "name": %[1]q},
		"spec": {"scaleTargetRef": {"kind": %[2]q, "name": %[1]q}, "triggers": [{"type": "external-push", "metadata": {"httpScaledObject": %[1]q, "scalerAddress": "rouse-external-scaler.rouse:9090"}}]},
		"status": {"lastActiveTime": %[3]q}}`, name, kind, lastActive)))
}

func change[V any](name string, before, after *V) []mirror.Change[V] {
	return []mirror.Change[V]{{Name: types.NamespacedName{Namespace: "shop", Name: name}, Before: before, After: after}}
}

// listen returns a function that takes the kinds of news heard so far.
func listen(x *Index) func() map[string]bool {
	heard := map[string]bool{}
	x.Listen(Listener{
		Route:   func(_ keda.RouteRef, _ *Resource, redefined bool) { heard["redefined"] = redefined },
		Context: func(keda.RouteRef) { heard["context"] = true },
		Scale:   func(_, _ string) { heard["scale"] = true },
	})
	return func() (taken map[string]bool) {
		taken, heard = heard, map[string]bool{}
		return taken
	}
}

const january, february = "2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z"

func TestListenersHearOnlyWhatConcernsThem(t *testing.T) {
	x := New()
	heard := listen(x)
	asleep, awake := storedRoute(t, "cart", "cart.test", "Asleep"), storedRoute(t, "cart", "cart.test", "Awake")
	so := storedScaledObject(t, "cart", "Deployment", january)
	x.applyRoutes(route.HTTPScaledObject, change("cart", nil, asleep))
	x.applyScaledObjects(change("cart", nil, so), false)
	require.Equal(t, map[string]bool{"redefined": true, "context": true, "scale": true}, heard())

	x.applyRoutes(route.HTTPScaledObject, change("cart", asleep, awake))
	require.Equal(t, map[string]bool{"redefined": false}, heard())
	x.applyRoutes(route.HTTPScaledObject, change("cart", awake, storedRoute(t, "cart", "new.test", "Awake")))
	require.Equal(t, map[string]bool{"redefined": true}, heard())
	x.applyScaledObjects(change("cart", so, storedScaledObject(t, "cart", "Deployment", february)), false)
	require.Equal(t, map[string]bool{"scale": true}, heard())

	x.applyWorkloads(deploymentKind, change("cart", &diagnose.Workload{}, &diagnose.Workload{Replicas: 1}))
	require.Equal(t, map[string]bool{"context": true, "scale": true}, heard())
	x.applyWorkloads(statefulSetKind, change("cart", nil, &diagnose.Workload{}))
	x.applyServices(change("other", nil, &diagnose.Service{}))
	require.Empty(t, heard())
}

func TestEndpointsStandInForTheReplicasOfOtherKinds(t *testing.T) {
	x := New()
	resource, so := storedRoute(t, "cart", "cart.test", "Awake"), storedScaledObject(t, "cart", "Rollout", january)
	first, second := &endpointSlice{Endpoints{Listed: 2}, "cart"}, &endpointSlice{Endpoints{Listed: 1, Ready: 1}, "cart"}
	x.applyRoutes(route.HTTPScaledObject, change("cart", nil, resource))
	x.applyScaledObjects(change("cart", nil, so), false)
	heard := listen(x)
	x.applySlices(append(change("a", nil, first), change("b", nil, second)...))
	require.True(t, heard()["scale"])
	replicas, exact := x.Replicas(so.ScaledObject)
	require.Equal(t, 3, replicas)
	require.False(t, exact)

	x.applySlices(append(change("a", first, nil), change("b", second, nil)...))
	x.applyScaledObjects(change("cart", so, nil), false)
	x.applyRoutes(route.HTTPScaledObject, change("cart", resource, nil))
	empty := New()
	empty.synced, empty.listeners = x.synced, x.listeners
	require.Equal(t, empty, x, "nothing is left behind")
}

func TestOnlyAnExistingRouteOfTheNamedKindTriggers(t *testing.T) {
	x := New()
	resource, so := storedRoute(t, "cart", "cart.test", "Asleep"), storedScaledObject(t, "cart", "Deployment", january)
	x.applyScaledObjects(change("cart", nil, so), false)
	x.applyRoutes(route.InterceptorRoute, change("cart", nil, resource))
	require.Empty(t, x.Triggered(resource.Ref.Key))
	x.applyRoutes(route.HTTPScaledObject, change("cart", nil, resource))
	require.Len(t, x.Triggered(resource.Ref.Key), 1)
}

// BenchmarkIndex reports what 5,000 routes with their ScaledObjects keep alive.
func BenchmarkIndex(b *testing.B) {
	const routes = 5000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		x, before := New(), heap()
		for i := range routes {
			name := fmt.Sprint("app-", i)
			x.applyRoutes(route.HTTPScaledObject, change(name, nil, storedRoute(b, name, name+".example.com", "Asleep")))
			x.applyScaledObjects(change(name, nil, storedScaledObject(b, name, "Deployment", january)), false)
		}
		b.ReportMetric((heap()-before)/routes, "B/route")
		runtime.KeepAlive(x)
	}
}
