package admit

import (
	"net/http"
	"sync"
	"time"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/interceptor/socket/deadline"
	"rouse.example/rouse/interceptor/waitingpage"
	"rouse.example/rouse/internal/route"
)

// request is the state of one call of Serve. It is pooled, and keeps on the
// heap what would otherwise deepen the stack of every held request.
type request struct {
	admitter *Admitter
	ex       Exchange
	head     *Head
	trace    Trace
	start    time.Time

	plan *plan
	// to is the plan's target or its fallback.
	to *destination
	// dismissal is the failure that ended a wait there, though it may be over by now.
	dismissal *gate.Failure
	// fallbackEnds bounds the wait of a request that has turned to the fallback.
	fallbackEnds time.Time
	// static is the static route that matched. Such a request is not counted.
	static *route.Static
	// counted is the account whose meter counts the request, if any.
	counted *account

	seat   seat
	waiter gate.Waiter
	// paced says that the request has waited, and so may be one of a crowd.
	paced bool
	// polling says that the request is the waiting page asking whether the app is up.
	polling bool

	pod      *gate.Pod
	attempt  Attempt
	added    [2]route.Field
	replayed bool
	// failedDials counts attempts that could not be sent; dialErr is the last one's.
	failedDials int
	dialErr     error

	answer Answer
	record Record
}

var requests = sync.Pool{New: func() any { return new(request) }}

// Serve takes one request to its end. The client has been answered, or has left, when it returns.
func (a *Admitter) Serve(ex Exchange) {
	r, _ := requests.Get().(*request)
	defer r.finish()
	if !r.begin(a, ex) {
		return
	}
	for r.acquire() && r.forward() {
	}
}

// begin finds the request's route, and reports whether it needs a pod.
func (r *request) begin(a *Admitter, ex Exchange) bool {
	r.admitter, r.ex, r.head = a, ex, ex.Head()
	r.start = a.now()
	r.trace = a.observer.Trace(ex)
	return r.follow(r.match(), r.start)
}

func (r *request) match() *plan {
	routing := r.admitter.routing.Load()
	rt := routing.table.Match(r.head.Host, r.head.Path, r.ex)
	if rt == nil {
		return nil
	}
	return routing.plans[rt.Key]
}

// follow puts the request under a plan, and reports whether it needs a pod.
func (r *request) follow(p *plan, now time.Time) bool {
	if p == nil {
		r.fail(NoRoute, nil)
		return false
	}
	r.plan = p
	r.turnTo(p.target)
	r.static = p.route.MatchStatic(r.head.Host, r.head.Path, r.ex)
	if r.static != nil {
		r.countIn(nil, now)
		if r.static.Always {
			r.respond(&r.static.Response, StaticResponse)
			return false
		}
	} else {
		r.countIn(p.account, now)
	}
	if p.route.Session != nil {
		r.waiter.Wish.Session = readSession(r.ex, p.route.Session.Cookie)
	}
	r.polling = p.route.WaitingPage && waitingpage.IsPoll(r.head.Method, r.ex)
	return true
}

func (r *request) turnTo(to *destination) {
	r.to, r.dismissal, r.waiter.Wish = to, nil, gate.Wish{}
}

// reroute moves a request whose route has changed, and reports whether it still
// needs a pod. If the route is gone, another of its namespace may have taken its place.
func (r *request) reroute() bool {
	key := r.plan.route.Key
	p := r.admitter.routing.Load().plans[key]
	if p == nil {
		if p = r.match(); p != nil && p.route.Key.Namespace != key.Namespace {
			p = nil
		}
	}
	if p == nil || p.account != r.plan.account {
		r.unhold()
	}
	return r.follow(p, r.admitter.now())
}

// countIn moves the request from the meter that counts it to the account's. Either may be none.
func (r *request) countIn(acc *account, now time.Time) {
	if acc == r.counted {
		return
	}
	if r.counted != nil {
		r.unhold()
		r.counted.meter.End(now)
	}
	if r.counted = acc; acc != nil {
		r.unhold()
		acc.meter.Begin(now)
	}
}

// acquire gets the request a pod, and reports false if it has ended instead.
func (r *request) acquire() bool {
	if !r.paced && !r.polling && r.sleepingDependency() == nil {
		if r.pod = r.to.gate.TryAcquire(r.waiter.Wish); r.pod != nil {
			return true
		}
	}
	return r.wait()
}

// sleepingDependency returns a dependency that the request has to wait for, or nil.
func (r *request) sleepingDependency() *plan {
	if len(r.plan.waitFor) == 0 || r.static != nil || r.onFallback() {
		return nil
	}
	plans := r.admitter.routing.Load().plans
	for _, key := range r.plan.waitFor {
		if p := plans[key]; p != nil && lacksPod(p.target.gate) {
			return p
		}
	}
	return nil
}

func (r *request) onFallback() bool { return r.to != r.plan.target }

// deadline is when the request timeout ends, or zero.
func (r *request) deadline() time.Time { return deadline.After(r.start, r.plan.requestTimeout) }

// fail answers with an error.
func (r *request) fail(reason Reason, err error) {
	r.logFailure(reason, err)
	r.answer = reason.answer()
	r.send(reason)
}

func (r *request) logFailure(reason Reason, err error) {
	var key route.Key
	if r.plan != nil {
		key = r.plan.route.Key
	}
	r.admitter.log.write(key, reason, r.head.Host, err)
}

// send gives the client r.answer.
func (r *request) send(reason Reason) {
	r.unhold()
	r.record.Status, r.record.Reason = r.answer.Status, reason
	if r.head.Method != http.MethodHead {
		r.record.BodyBytes = int64(len(r.answer.Body))
	}
	r.ex.Answer(&r.answer)
}

// finish gives back whatever the request holds, even after a panic, and reports it.
func (r *request) finish() {
	a := r.admitter
	r.unhold()
	if r.pod != nil {
		r.pod.Release()
	}
	now := a.now()
	r.countIn(nil, now)

	observer := a.unrouted
	if r.plan != nil {
		observer = r.plan.account.observer
		r.record.Route = r.plan.route.Key
	}
	r.record.Method, r.record.Duration = r.head.Method, now.Sub(r.start)
	observer.Finished(r.ex, &r.record)
	if r.trace != nil {
		r.trace.End(&r.record)
	}
	*r = request{}
	requests.Put(r)
}
