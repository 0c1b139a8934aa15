package local

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
)

// remindAfter is how long a process may start in silence before the user is told what rouse waits for.
const remindAfter = 10 * time.Second

// app is the processes of one Service. Every port of the Service leads to $PORT.
type app struct {
	source  *Source
	name    string
	command Command // nil if the user gave none
	ports   []route.ServicePort
	// routes have the app as their target, and standsInFor as their fallback.
	routes, standsInFor []*route.Route
	limit               int
	// waiting counts the ports at which requests wait.
	waiting atomic.Int32

	replicas []*replica
	// awakeSince is zero until a process listens, and again once none is left.
	awakeSince time.Time
	crashes    crashes
}

func (a *app) serve(r *route.Route, port route.ServicePort) {
	if !slices.Contains(a.ports, port) {
		a.ports = append(a.ports, port)
	}
	if port == r.Target {
		a.routes, a.limit = append(a.routes, r), max(a.limit, r.Scaling.Workload.MaxReplicas)
	} else {
		a.standsInFor, a.limit = append(a.standsInFor, r), max(a.limit, 1)
	}
}

// need is what the app's routes ask of it.
type need struct {
	replicas, minimum int
	lastActive        time.Time
}

// need takes the highest wish of the app's routes, as the HPA does of its metrics.
func (a *app) need(now time.Time, current int) (n need) {
	for _, r := range slices.Concat(a.routes, a.standsInFor) {
		d, workload := a.source.ledger.Demand(now, r.Kind, r.Key), r.Scaling.Workload
		if d.LastActive.After(n.lastActive) {
			n.lastActive = d.LastActive
		}
		if slices.Contains(a.routes, r) {
			n.replicas, n.minimum = max(n.replicas, d.Replicas(now, current, workload)), max(n.minimum, workload.MinReplicas)
		} else if d.Verdict(now, workload.Cooldown) == scaling.Active {
			n.replicas = max(n.replicas, 1) // a fallback is expected to be up when it is needed
		}
	}
	if a.waiting.Load() > 0 {
		n.replicas = max(n.replicas, 1)
	}
	return n
}

func (a *app) reconcile(ctx context.Context) {
	if a.command == nil {
		return
	}
	now, current := time.Now(), a.count(starting)+a.count(serving)
	need := a.need(now, current)
	switch {
	case need.replicas > current && a.crashes.allowStart(now, need, a.waiting.Load() > 0):
		a.grow(ctx, current, need.replicas)
	case need.replicas < current:
		a.shrink(current, need.replicas)
	}
	for _, r := range a.replicas {
		switch {
		case r.phase == draining && a.inFlight(r) == 0:
			r.enter(stopping)
			r.stop()
		case r.phase == starting && !r.reminded && now.Sub(r.since) > remindAfter:
			r.reminded = true
			a.tell("is not listening on $PORT (%d) after %s; still waiting", r.port, remindAfter)
		}
	}
}

// grow takes draining processes back before it starts new ones. Those that are
// still stopping count towards the limit: they may hold a lock or the memory.
func (a *app) grow(ctx context.Context, current, wanted int) {
	reached := current
	for _, r := range a.replicas {
		if r.phase == draining && reached < wanted {
			r.enter(serving)
			a.publish(nil)
			reached++
		}
	}
	for ; reached < wanted && len(a.replicas) < a.limit; reached++ {
		r, err := a.source.start(ctx, a)
		if err != nil {
			a.crashed(err, false, 0)
			return
		}
		a.replicas = append(a.replicas, r)
	}
	switch {
	case reached == current:
	case current == 0:
		a.tell("is waking")
	default:
		a.tell("is scaling from %d to %d processes", current, reached)
	}
}

// shrink gives up the newest processes.
func (a *app) shrink(current, wanted int) {
	if wanted > 0 {
		a.tell("is scaling from %d to %d processes", current, wanted)
	}
	for _, p := range []phase{starting, serving} {
		for _, r := range slices.Backward(a.replicas) {
			if r.phase == p && current > wanted {
				a.retire(r)
				current--
			}
		}
	}
	a.publish(nil)
}

func (a *app) retire(r *replica) {
	if r.phase == serving {
		r.enter(draining)
		return
	}
	r.enter(stopping)
	r.stop()
}

// stopAll is for when no request is left.
func (a *app) stopAll() {
	for _, r := range a.replicas {
		r.enter(stopping)
		r.stop()
	}
}

func (a *app) handle(e event) {
	if e.address != "" {
		a.listening(e.replica, e.address)
		return
	}
	r := e.replica
	delete(a.source.ports, r.port)
	a.replicas = slices.DeleteFunc(a.replicas, func(other *replica) bool { return other == r })
	if r.phase != stopping {
		a.crashed(e.err, r.address != "", time.Since(r.since))
	} else if len(a.replicas) == 0 && !a.awakeSince.IsZero() {
		a.tell("is asleep after %s awake", brief(time.Since(a.awakeSince)))
	}
	if len(a.replicas) == 0 {
		a.awakeSince = time.Time{}
	}
}

func (a *app) listening(r *replica, address string) {
	if r.phase != starting {
		return
	}
	took := time.Since(r.since)
	r.address = address
	r.enter(serving)
	a.publish(nil)
	if a.count(serving) == 1 {
		a.awakeSince = r.since
		a.tell("woke in %s", brief(took))
	}
}

// crashed deals with a process that ended unasked, having served for some time or never listened.
func (a *app) crashed(err error, listened bool, served time.Duration) {
	what := "failed before it listened on $PORT"
	if listened {
		what = "ended by itself"
	}
	a.tell("%s: %v", what, err)
	if hopeless := a.crashes.record(listened, served); hopeless && a.count(starting)+a.count(serving) == 0 {
		// Only those who wait now are failed: the next request tries the command again.
		a.publish(&gate.Failure{Reason: gate.CommandFailed, Detail: fmt.Sprintf("%s %s: %v", a.name, what, err)})
	}
	a.publish(nil)
}

func (a *app) publish(failure *gate.Failure) {
	service := gate.Service{Failure: failure}
	if a.command == nil {
		service.Failure = &gate.Failure{Reason: gate.ServiceNotFound, Detail: "no --app gives a command for " + a.name}
	}
	for _, r := range a.replicas {
		if r.phase == serving {
			service.Backends = append(service.Backends, gate.Backend{Address: r.address, Pod: r.id, H2C: a.source.h2c})
		}
	}
	for _, port := range a.ports {
		a.source.gates.Set(port, service)
	}
}

func (a *app) count(p phase) (n int) {
	for _, r := range a.replicas {
		if r.phase == p {
			n++
		}
	}
	return n
}

func (a *app) inFlight(r *replica) (n int) {
	for _, port := range a.ports {
		n += a.source.gates.InFlight(port, r.address)
	}
	return n
}

func (a *app) tell(format string, args ...any) {
	_ = say(a.source.out, a.name+" "+fmt.Sprintf(format, args...))
}

// brief rounds a duration to what a reader cares about.
func brief(d time.Duration) time.Duration {
	if d < time.Minute {
		return d.Round(time.Millisecond)
	}
	return d.Round(time.Second)
}
