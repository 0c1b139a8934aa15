package telemetry_test

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/admit/admittest"
	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/interceptor/telemetry"
	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/route"
)

// fixture is telemetry fed by a real admitter. The route appN has the hosts
// appN.test and *.appN.test, and all routes share one Service.
type fixture struct {
	*admit.Admitter
	telemetry *telemetry.Telemetry
	gates     *gate.Registry
}

var service = route.ServicePort{Namespace: "ns", Service: "app", Port: 80}

func newFixture(tb testing.TB, config telemetry.Config, routes int) *fixture {
	log := slog.New(slog.DiscardHandler)
	observer, err := telemetry.New(tb.Context(), config, log)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = observer.Shutdown(context.WithoutCancel(tb.Context())) })
	f := &fixture{telemetry: observer, gates: gate.NewRegistry(gate.Options{})}
	f.Admitter = admit.New(admit.Config{MaxHeldPerRoute: new(2)}, f.gates, demand.NewMeters(), observer, log)
	f.setRoutes(routes)
	return f
}

func (f *fixture) setRoutes(n int) {
	var routes []*route.Route
	for i := range n {
		name := "app" + strconv.Itoa(i)
		routes = append(routes, &route.Route{
			Key: route.Key{Namespace: "ns", Name: name}, Target: service,
			Rules: []route.Rule{{Hosts: []string{name + ".test", "*." + name + ".test"}}},
		})
	}
	table, _ := route.Compile(routes, route.Options{})
	f.SetTable(table)
}

func (f *fixture) wake() *fixture {
	f.gates.Set(service, gate.Service{Backends: []gate.Backend{{Address: "pod:80"}}})
	return f
}

func get(header ...string) *admittest.Exchange {
	return admittest.New(http.MethodGet, "app0.test", "/", header...)
}
