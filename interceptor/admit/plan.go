package admit

import (
	"sync/atomic"
	"time"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/route"
)

const (
	// defaultFallbackAfter is the readiness timeout of a route that has a fallback and sets none.
	defaultFallbackAfter = 30 * time.Second
	// defaultCooldown is KEDA's, for routes whose ScaledObject is the user's own.
	defaultCooldown = 5 * time.Minute
)

// plan is one version of a route, with the installation's defaults filled in.
type plan struct {
	route   *route.Route
	account *account
	// retired says that the route has been edited or deleted since.
	retired atomic.Bool

	target, fallback *destination
	// waitFor names the dependencies that need a pod before a request may pass.
	waitFor []route.Key

	// For these limits 0 means none.
	readinessTimeout, requestTimeout, headerTimeout time.Duration
	maxHeld                                         int
}

// destination is a Service port that a plan sends requests to.
type destination struct {
	gate *gate.Gate
	user gate.User
	// serverName is the name that its certificate must have.
	serverName string
}

// account is what outlives the edits of a route.
type account struct {
	meter    *demand.Meter
	observer RouteObserver
	wake     wake
	tenant   tenant
}

func (a *Admitter) newAccount(key route.Key) *account {
	acc := &account{meter: a.meters.Meter(key)}
	acc.wake.meter = acc.meter
	acc.wake.counted = a.now()
	acc.observer = a.observer.Observe(key, func() State {
		state := State{Open: acc.meter.Open(), Held: acc.meter.Held()}
		state.Waking, state.Asleep = acc.wake.times(a.now())
		return state
	})
	acc.wake.reportTo(acc.observer)
	return acc
}

func (a *Admitter) newPlan(rt *route.Route, acc *account) *plan {
	p := &plan{
		route:            rt,
		account:          acc,
		readinessTimeout: a.readinessTimeout(rt),
		requestTimeout:   firstSet(a.config.RequestTimeout, rt.Timeouts.Request),
		headerTimeout:    firstSet(a.config.ResponseHeaderTimeout, rt.Timeouts.ResponseHeader),
		maxHeld:          firstSet(DefaultMaxHeldPerRoute, rt.MaxHeld, a.config.MaxHeldPerRoute),
	}
	cooldown := defaultCooldown
	if w := rt.Scaling.Workload; w != nil {
		cooldown = w.Cooldown + w.PollingInterval
	}
	acc.wake.follow(p, cooldown)
	p.target = a.open(rt.Target, gate.User{
		MaxPerPod: rt.MaxPerPod,
		Changed:   func(c gate.Condition) { acc.wake.changed(p, c, a.now()) },
		Refused:   acc.meter.Refused,
	})
	if rt.Fallback != nil {
		p.fallback = a.open(*rt.Fallback, gate.User{})
	}
	for _, dependency := range rt.DependsOn {
		if dependency.Wait {
			p.waitFor = append(p.waitFor, route.Key{Namespace: rt.Key.Namespace, Name: dependency.Name})
		}
	}
	return p
}

func (a *Admitter) readinessTimeout(rt *route.Route) time.Duration {
	if rt.Fallback == nil {
		return firstSet(DefaultReadinessTimeout, rt.Timeouts.Readiness, a.config.ReadinessTimeout)
	}
	if timeout := firstSet(0, rt.Timeouts.Readiness, a.config.ReadinessTimeout); timeout > 0 {
		return timeout
	}
	return defaultFallbackAfter
}

// firstSet returns the first setting that is not nil, or else the default.
func firstSet[T any](byDefault T, settings ...*T) T {
	for _, setting := range settings {
		if setting != nil {
			return *setting
		}
	}
	return byDefault
}

func (a *Admitter) open(port route.ServicePort, user gate.User) *destination {
	d := &destination{user: user, serverName: port.Service + "." + port.Namespace}
	d.gate = a.gates.Open(port, &d.user)
	return d
}

// retire makes the plan's held requests look for its successor.
func (a *Admitter) retire(p *plan) {
	p.retired.Store(true)
	a.room.unparkAll(&p.account.tenant)
	for _, d := range []*destination{p.target, p.fallback} {
		if d != nil {
			a.gates.Leave(d.gate, &d.user)
		}
	}
}

// lacksPod reports whether a gate has no pod to give, but may get one.
func lacksPod(g *gate.Gate) bool {
	c := g.Condition()
	return c == gate.Empty || c == gate.Unreachable
}
