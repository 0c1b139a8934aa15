package admit_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/admit/admittest"
	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/interceptor/telemetry"
	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/route"
)

// rig is an admitter with real telemetry, on real time.
type rig struct {
	*admit.Admitter
	gates  *gate.Registry
	meters *demand.Meters
}

func newRig(tb testing.TB, config telemetry.Config, routes ...*route.Route) *rig {
	log := slog.New(slog.DiscardHandler)
	observer, err := telemetry.New(tb.Context(), config, log)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = observer.Shutdown(tb.Context()) })
	r := &rig{gates: gate.NewRegistry(gate.Options{}), meters: demand.NewMeters()}
	r.Admitter = admit.New(admit.Config{ColdStartHeader: true, MaxHeld: 1 << 20, MaxHeldPerRoute: new(0)}, r.gates, r.meters, observer, log)
	table, _ := route.Compile(routes, route.Options{})
	r.SetTable(table)
	return r
}

func (r *rig) list(name string, pods int) {
	var backends []gate.Backend
	for i := range pods {
		backends = append(backends, gate.Backend{Address: name + strconv.Itoa(i)})
	}
	r.gates.Set(service(name), gate.Service{Backends: backends})
}

func manyApps(n int) []*route.Route {
	routes := []*route.Route{app("a")}
	for i := 1; i < n; i++ {
		routes = append(routes, app("app"+strconv.Itoa(i)))
	}
	return routes
}

type feature struct {
	name      string
	routes    []*route.Route
	pods      int
	path      string
	telemetry telemetry.Config
	// cookies is how many bytes of other cookies come before the session's.
	cookies   int
	allocates bool
}

func features() []feature {
	one := func(edits ...func(*route.Route)) []*route.Route { return []*route.Route{app("a", edits...), app("b")} }
	timeouts := func(r *route.Route) { r.Timeouts.Request = new(time.Minute) }
	return []feature{
		{name: "plain", routes: one(), pods: 3},
		{name: "1000-pods", routes: one(), pods: 1000},
		{name: "20000-routes", routes: manyApps(20_000), pods: 3},
		{name: "cap", routes: one(maxPerPod(100)), pods: 3},
		{name: "session", routes: one(sticky), pods: 3},
		{name: "session-32KiB-cookies", routes: one(sticky), pods: 3, cookies: 32 << 10},
		{name: "dependency", routes: one(dependsOn("b")), pods: 3},
		{name: "cold-start-options", routes: one(placeholder, fallback, waitingPage, timeouts, healthz(false)), pods: 3},
		{name: "access-log", routes: one(), pods: 3, telemetry: telemetry.Config{AccessLog: io.Discard}},
		{name: "static-response", routes: one(healthz(true)), path: "healthz", allocates: true},
		{name: "placeholder", routes: one(placeholder)},
		{name: "no-route", allocates: true},
	}
}

// start returns a rig for the feature, and a maker of requests that use it.
func (f feature) start(tb testing.TB) (*rig, func() *admittest.Exchange) {
	r := newRig(tb, f.telemetry, f.routes...)
	r.list("a", f.pods)
	r.list("b", 1)
	cookies := strings.Repeat("other="+strings.Repeat("x", 120)+"; ", f.cookies/128)
	first := admittest.New(http.MethodGet, "a.test", "/"+f.path)
	first.Backend = func(attempt *admit.Attempt) admit.Result {
		session, _, _ := strings.Cut(attempt.AddToResponse[len(attempt.AddToResponse)-1].Value, ";")
		cookies += session
		return admit.Result{Status: http.StatusOK}
	}
	r.Serve(first)
	return r, func() *admittest.Exchange {
		return admittest.New(http.MethodGet, "a.test", "/"+f.path, "Cookie", cookies,
			"User-Agent", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36")
	}
}

func TestWarmRequestAllocatesNothing(t *testing.T) {
	for _, f := range features() {
		if f.allocates {
			continue
		}
		t.Run(f.name, func(t *testing.T) {
			r, request := f.start(t)
			ex := request()
			// The mean is rounded down, which forgives the race detector for emptying pools at random.
			assert.Zero(t, testing.AllocsPerRun(1000, func() { r.Serve(ex) }))
		})
	}
}

// BenchmarkServe shows contention when run with -cpu 1,2,...
func BenchmarkServe(b *testing.B) {
	for _, f := range features() {
		b.Run(f.name, func(b *testing.B) {
			r, request := f.start(b)
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for ex := request(); pb.Next(); {
					r.Serve(ex)
				}
			})
		})
	}
}

// BenchmarkWake is the time from listing a pod until all held requests have been through it.
func BenchmarkWake(b *testing.B) {
	for _, held := range []int{5000, 50_000} {
		b.Run(fmt.Sprint("held=", held), func(b *testing.B) {
			a := app("a")
			r := newRig(b, telemetry.Config{}, a)
			for b.Loop() {
				b.StopTimer()
				r.list("a", 0)
				var requests sync.WaitGroup
				for range held {
					requests.Go(func() { r.Serve(admittest.New(http.MethodGet, "a.test", "/")) })
				}
				for r.meters.Meter(a.Key).Held() < held {
					time.Sleep(time.Millisecond)
				}
				b.StartTimer()
				r.list("a", 1)
				requests.Wait()
			}
		})
	}
}

// BenchmarkSetTable is a table in which one route has changed.
func BenchmarkSetTable(b *testing.B) {
	for _, n := range []int{2000, 20_000} {
		b.Run(fmt.Sprint("routes=", n), func(b *testing.B) {
			routes := manyApps(n)
			r := newRig(b, telemetry.Config{}, routes...)
			var tables [2]*route.Table
			for i := range tables {
				tables[i], _ = route.Compile(append([]*route.Route{app("a")}, routes[1:]...), route.Options{})
			}
			for i := 0; b.Loop(); i++ {
				r.SetTable(tables[i%2])
			}
		})
	}
}
