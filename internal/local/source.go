// Package local is the cluster of `rouse run`: processes stand in for pods, and
// one loop for the operator, KEDA and the HPA, by the rules of package scaling.
package local

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
)

// tick is how often the passing of time is acted on. Wakes do not wait for it.
const tick = 100 * time.Millisecond

// Admitter is told of routes and response bodies.
type Admitter interface {
	SetTable(*route.Table)
	SetBodies(namespace, configMap string, data map[string]string)
}

// Source starts and stops processes as the data plane's requests call for them.
type Source struct {
	gates  *gate.Registry
	meters *demand.Meters
	ledger *scaling.Ledger
	out    io.Writer
	h2c    bool
	apps   []*app
	ready  atomic.Bool

	events chan event
	// news holds a token while demand has changed since the loop last looked.
	news chan struct{}
	// ports are those given to the processes that exist.
	ports map[uint16]bool
}

// New gives the plan to the data plane. Wakes and sleeps will be told on out.
func New(plan *Plan, admitter Admitter, gates *gate.Registry, meters *demand.Meters, out io.Writer) *Source {
	s := &Source{
		gates: gates, meters: meters, ledger: scaling.NewLedger(time.Now()), out: out, h2c: plan.H2C,
		events: make(chan event), news: make(chan struct{}, 1), ports: map[uint16]bool{},
	}
	apps := map[route.Key]*app{}
	for _, r := range plan.Table.Routes() {
		s.ledger.SetRoute(time.Now(), r)
		for _, port := range portsOf(r) {
			service := port.ServiceKey()
			if apps[service] == nil {
				apps[service] = s.addApp(service, plan.Commands[service])
			}
			apps[service].serve(r, port)
		}
	}
	for _, a := range s.apps {
		a.publish(nil)
	}
	for key, data := range plan.Bodies {
		admitter.SetBodies(key.Namespace, key.Name, data)
	}
	admitter.SetTable(plan.Table)

	s.ledger.Listen(func(route.Key, scaling.News) { s.alert() })
	gates.OnWaiting(func(port route.ServicePort, waiting bool) {
		if a := apps[port.ServiceKey()]; waiting {
			a.waiting.Add(1)
			s.alert()
		} else {
			a.waiting.Add(-1)
		}
	})
	return s
}

func (s *Source) addApp(service route.Key, command Command) *app {
	a := &app{source: s, name: service.Name, command: command}
	if slices.ContainsFunc(s.apps, func(other *app) bool { return other.name == a.name }) {
		a.name = service.String()
	}
	if command == nil {
		a.tell("has no command, so its requests will fail; add --app %s='COMMAND'", a.name)
	}
	s.apps = append(s.apps, a)
	return a
}

func (s *Source) alert() {
	select {
	case s.news <- struct{}{}:
	default:
	}
}

// Ready reports whether Run has begun.
func (s *Source) Ready() bool { return s.ready.Load() }

// Run scales the apps until ctx ends, and returns when every process has.
func (s *Source) Run(ctx context.Context) error {
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() {
		_ = s.meters.Follow(ctx, func(report *demand.Report) error { // ends only with ctx or the meters
			s.ledger.Record(time.Now(), "local", report)
			return nil
		})
	})
	s.ready.Store(true)

	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for ctx.Err() == nil {
		for _, a := range s.apps {
			a.reconcile(ctx)
		}
		select {
		case e := <-s.events:
			e.app.handle(e)
		case <-s.news:
		case <-ticker.C:
		case <-ctx.Done():
		}
	}

	for _, a := range s.apps {
		a.stopAll()
	}
	for len(s.ports) > 0 {
		e := <-s.events
		e.app.handle(e)
	}
	return nil
}

// start runs one more process of an app. Its end is always reported as an event.
func (s *Source) start(ctx context.Context, a *app) (*replica, error) {
	port, err := freePort(ctx, s.ports)
	if err != nil {
		return nil, err
	}
	s.ports[port] = true
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx)) // only the loop stops a process
	r := newReplica(port, stop)
	go func() {
		defer stop()
		err := supervise(ctx, a.command, port, func(address string) { s.events <- event{app: a, replica: r, address: address} })
		s.events <- event{app: a, replica: r, err: err}
	}()
	return r, nil
}
