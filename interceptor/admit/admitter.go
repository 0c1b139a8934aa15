// Package admit is one request's way through the interceptor: find its route,
// count it, wait for a pod, forward it, try again, or answer it. The fronts only
// move bytes; they present each request as an [Exchange] to [Admitter.Serve].
//
// Follow a request from request.go through wait.go to forward.go.
package admit

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/route"
)

// Limits that hold unless the installation or the route sets its own.
const (
	DefaultReadinessTimeout = 15 * time.Minute
	DefaultMaxHeldPerRoute  = 10_000
)

// Config holds the installation's settings, most of which a route may override.
type Config struct {
	// ReadinessTimeout bounds the wait for a pod. Nil means DefaultReadinessTimeout, and 0 no bound.
	ReadinessTimeout *time.Duration
	// RequestTimeout bounds a whole request, and ResponseHeaderTimeout the time
	// that a pod takes to begin its response. 0 means no bound.
	RequestTimeout, ResponseHeaderTimeout time.Duration
	// MaxHeldPerRoute bounds one route's held requests. Nil means DefaultMaxHeldPerRoute, and 0 no bound.
	MaxHeldPerRoute *int
	// MaxHeld bounds the held requests of all routes. 0 means a third of the limit on open files.
	MaxHeld int
	// MaxHeldBytes bounds their memory. 0 means a share of the Go runtime's memory limit.
	MaxHeldBytes int64
	// ColdStartHeader adds X-KEDA-HTTP-Cold-Start to responses.
	ColdStartHeader bool
}

// Admitter decides what happens to each request. It is safe for concurrent use.
type Admitter struct {
	config   Config
	gates    *gate.Registry
	meters   *demand.Meters
	observer Observer
	unrouted RouteObserver
	log      *failureLog
	room     *room
	bodies   bodies
	epoch    time.Time

	routing atomic.Pointer[routing]
	// setting orders calls of SetTable.
	setting sync.Mutex
}

// routing is an immutable route table with a plan for each of its routes.
type routing struct {
	table *route.Table
	plans map[route.Key]*plan
}

// New returns an admitter without routes. The observer may be nil.
func New(config Config, gates *gate.Registry, meters *demand.Meters, observer Observer, log *slog.Logger) *Admitter {
	if observer == nil {
		observer = unobserved{}
	}
	a := &Admitter{
		config:   config,
		gates:    gates,
		meters:   meters,
		observer: observer,
		unrouted: observer.Observe(route.Key{}, nil),
		log:      newFailureLog(log),
		room:     newRoom(config.MaxHeld, config.MaxHeldBytes),
		epoch:    time.Now(),
	}
	empty, _ := route.Compile(nil, route.Options{})
	a.routing.Store(&routing{table: empty})
	return a
}

// SetTable replaces the routes. Requests in flight finish as they began; held
// ones keep their place and follow their route's new settings. A route whose
// pointer has not changed costs next to nothing.
func (a *Admitter) SetTable(table *route.Table) {
	a.setting.Lock()
	defer a.setting.Unlock()
	old := a.routing.Load().plans
	plans := make(map[route.Key]*plan, len(table.Routes()))
	for _, rt := range table.Routes() {
		switch p := old[rt.Key]; {
		case p == nil:
			plans[rt.Key] = a.newPlan(rt, a.newAccount(rt.Key))
		case p.route != rt:
			plans[rt.Key] = a.newPlan(rt, p.account)
		default:
			plans[rt.Key] = p
		}
	}
	a.routing.Store(&routing{table: table, plans: plans})

	deleted := false
	for key, p := range old {
		successor := plans[key]
		if successor == p {
			continue
		}
		a.retire(p)
		if successor == nil {
			deleted = true
			p.account.observer.Close()
		}
	}
	if deleted {
		a.meters.Retain(func(key route.Key) bool { return plans[key] != nil })
	}
}

// HandedOff counts a connection that the relay passed on to the general front.
// The reason must come from a fixed set.
func (a *Admitter) HandedOff(reason string) { a.observer.HandedOff(reason) }

// Refuse counts and logs a request that a front could not read, and returns its answer.
func (a *Admitter) Refuse(reason Reason, err error) *Answer {
	a.log.write(route.Key{}, reason, "", err)
	a.unrouted.Finished(nil, &Record{Status: reason.Status(), Reason: reason})
	answer := reason.answer()
	return &answer
}

// now is time.Now at half the cost, as it reads only the monotonic clock.
func (a *Admitter) now() time.Time { return a.epoch.Add(time.Since(a.epoch)) }
