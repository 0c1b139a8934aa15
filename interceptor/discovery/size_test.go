package discovery

import (
	"fmt"
	"log/slog"
	"runtime"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/mirror"
	"rouse.example/rouse/internal/route"
)

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkChange times the way from a decoded object to the real gates and admitter.
func BenchmarkChange(b *testing.B) {
	for _, n := range []int{10, 2000, 20_000} {
		log, gates, before := slog.New(slog.DiscardHandler), gate.NewRegistry(gate.Options{}), liveHeap()
		admitter := admit.New(admit.Config{}, gates, demand.NewMeters(), nil, log)
		services, routes := newDirectory(&watches{ctx: b.Context(), log: log}, direct, gates, clients{}), newRouteSet(route.Options{}, log)
		var last mirror.Change[slice]
		for i := range n {
			name := types.NamespacedName{Namespace: namespace, Name: fmt.Sprint("app-", i)}
			services.setServices([]mirror.Change[service]{{Name: name, After: new(readService(newService(name.Name)))}})
			last = mirror.Change[slice]{Name: name, After: new(readSlice(newSlice(name.Name, name.Name, 8080, at("a", "192.0.2.1"))))}
			services.setSlices([]mirror.Change[slice]{last})
			routes.set(routeID{route.InterceptorRoute, name}, nil, new(readRoute(newRoute(name.Name, name.Name, ""))))
		}
		publish := func() {
			table, ports := routes.compile()
			services.name(ports)
			admitter.SetTable(table)
		}
		publish()
		perRoute := (liveHeap() - before) / float64(n)

		b.Run(fmt.Sprint("endpoint/", n), func(b *testing.B) {
			last.Before = last.After
			for b.Loop() {
				services.setSlices([]mirror.Change[slice]{last})
			}
		})
		b.Run(fmt.Sprint("route/", n), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				publish()
			}
			b.ReportMetric(perRoute, "heap-B/route")
		})
	}
}
