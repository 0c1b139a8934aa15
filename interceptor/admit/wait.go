package admit

import (
	"cmp"
	"errors"
	"time"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/interceptor/socket/deadline"
)

const (
	// fallbackWait is how long a request waits for a pod of the fallback.
	fallbackWait = time.Minute
	// recheckInterval bounds one wait of a request whose circumstances may
	// change without waking it: a static route's, or one at a gate not its target's.
	recheckInterval = time.Second
)

// wait holds the request until it has a pod, and reports false if it has ended instead.
//
// Thousands of goroutines may be parked here, so this frame stays small and
// the decisions are made in calls that have returned by then.
func (r *request) wait() bool {
	for {
		g, until := r.takePlace()
		if g == nil {
			return false
		}
		connected := r.ex.Park(until)
		r.pod, r.dismissal = g.Leave(&r.waiter)
		if g != r.to.gate {
			r.dismissal = nil // A failing dependency is no longer waited for.
		}
		if !connected || r.pod != nil {
			r.endWait(connected)
			return connected
		}
	}
}

// takePlace puts the request in line at a gate, and says when to look again.
// It returns no gate if it has answered the request.
func (r *request) takePlace() (*gate.Gate, time.Time) {
	if r.plan.retired.Load() && !r.reroute() {
		return nil, time.Time{}
	}
	now := r.admitter.now()
	if r.record.ColdStart != Warm {
		r.record.ColdStart, r.record.Waited = ColdTimeout, now.Sub(r.start)
	}
	if r.answerWithoutWaiting(now) {
		return nil, time.Time{}
	}
	if !r.hold() {
		r.overflow()
		return nil, time.Time{}
	}

	g, until := r.to.gate, r.waitEnds()
	dependency := r.sleepingDependency()
	if dependency != nil {
		g = dependency.target.gate
	}
	if r.static != nil || dependency != nil || r.onFallback() {
		until = deadline.Earliest(until, now.Add(recheckInterval))
	}
	if lacksPod(g) && !r.onFallback() {
		r.record.ColdStart = ColdTimeout
		until = deadline.Earliest(until, r.pageDue())
	}
	if r.plan.retired.Load() {
		until = now // The edit came before the request could be told of it.
	}
	r.paced = true
	r.waiter.Request, r.waiter.Arrived = r.ex, r.start.Sub(r.admitter.epoch)
	if dependency != nil || r.polling {
		g.Watch(&r.waiter)
	} else {
		g.Enqueue(&r.waiter)
	}
	return g, until
}

// answerWithoutWaiting ends a request that cannot or need not wait (any
// longer), and reports whether it did.
func (r *request) answerWithoutWaiting(now time.Time) bool {
	if r.static != nil && r.to.gate.Condition() != gate.Open {
		r.respond(&r.static.Response, StaticResponse)
		return true
	}
	wake, waking := r.askToWake(now)
	r.chooseDestination(wake, now)
	switch failure := r.failure(); {
	case r.polling && (!waking || r.onFallback()):
		r.endPoll()
	case failure != nil:
		r.fail(Reason(failure.Reason), errors.New(failure.Detail))
	case waking && !r.onFallback() && r.showsPlaceholder():
		r.miss()
		r.respond(r.plan.route.Placeholder, Placeholder)
	case waking && !r.onFallback() && deadline.PassedAt(r.pageDue(), now):
		r.showWaitingPage(wake)
	case deadline.PassedAt(r.waitEnds(), now):
		r.fail(r.whyNoPod(), r.dialErr)
	default:
		return false
	}
	return true
}

// chooseDestination turns the request to the fallback when its time has come,
// and back if the target turns out to have a pod first.
func (r *request) chooseDestination(wake progress, now time.Time) {
	p := r.plan
	switch {
	case p.fallback == nil || r.static != nil:
	case !r.fallbackEnds.IsZero():
		if p.fallback.gate.Condition() != gate.Open && p.target.gate.Condition() == gate.Open {
			r.turnTo(p.target)
		} else if !r.onFallback() {
			r.turnTo(p.fallback)
		}
	case r.failure() != nil, deadline.PassedAt(r.patience(), now),
		// Whoever gets a page never waits the timeout out, so for them the wake's age counts.
		wake.age >= p.readinessTimeout && r.getsPage() && p.fallback.gate.Condition() == gate.Open:
		r.miss()
		r.fallbackEnds = now.Add(fallbackWait)
		r.turnTo(p.fallback)
	}
}

// failure returns why waiting for the present destination is in vain, or nil.
func (r *request) failure() *gate.Failure { return cmp.Or(r.dismissal, r.to.gate.Failure()) }

// askToWake notes that the request finds its route, or dependencies, without a
// pod, and returns how far the wake has come. It reports false if there is none.
func (r *request) askToWake(now time.Time) (wake progress, waking bool) {
	if r.failure() != nil || r.static != nil {
		return wake, false
	}
	ask := func(p *plan) {
		if p == nil || !lacksPod(p.target.gate) {
			return
		}
		asked := p.account.wake.ask(now)
		wake, waking = progress{age: max(wake.age, asked.age), usual: max(wake.usual, asked.usual)}, true
		if r.getsPage() || len(r.plan.waitFor) > 0 {
			p.target.gate.Want() // The request is not going to stand in this gate's queue.
		}
	}
	ask(r.plan)
	plans := r.admitter.routing.Load().plans
	for _, key := range r.plan.waitFor {
		ask(plans[key])
	}
	return wake, waking
}

// getsPage reports whether the request gets a placeholder or a waiting page instead of being held.
func (r *request) getsPage() bool {
	return r.showsPlaceholder() || !r.pageDue().IsZero()
}

func (r *request) showsPlaceholder() bool {
	return r.plan.route.Placeholder != nil && !r.plan.route.PlaceholderOnOverflow && !r.paced
}

// miss tells the scaler of a request that found no pod and is not held.
func (r *request) miss() {
	if r.counted != nil && (lacksPod(r.plan.target.gate) || r.sleepingDependency() != nil) {
		r.counted.meter.Miss()
	}
}

// waitEnds is when the request stops waiting for a pod, or zero.
func (r *request) waitEnds() time.Time { return deadline.Earliest(r.deadline(), r.patience()) }

// patience is when the readiness timeout ends, or the wait for the fallback. It may be zero.
func (r *request) patience() time.Time {
	if !r.fallbackEnds.IsZero() {
		return r.fallbackEnds
	}
	return deadline.After(r.start, r.plan.readinessTimeout)
}

func (r *request) whyNoPod() Reason {
	switch c := r.to.gate.Condition(); {
	case r.onFallback():
		return FallbackUnavailable
	case c == gate.Empty:
		return WakeTimeout
	case c == gate.Unreachable || r.dialErr != nil:
		return BackendUnreachable
	case r.sleepingDependency() != nil:
		return DependencyTimeout
	}
	return QueueTimeout
}

func (r *request) endWait(connected bool) {
	r.unhold()
	if !connected {
		r.record.Status, r.record.Reason = StatusClientGone, ClientLeft
	}
	if r.record.ColdStart == Warm || r.onFallback() {
		return
	}
	r.record.ColdStart, r.record.Waited = ColdReady, r.admitter.now().Sub(r.start)
	if !connected {
		r.record.ColdStart = ColdCancelled
	}
}
