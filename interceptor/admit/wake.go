package admit

import (
	"sync"
	"sync/atomic"
	"time"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/demand"
)

const (
	// settleTime is how long a gate must stay open for a wake to count as over
	// without a response to prove it. A pod can be listed before it listens.
	settleTime = time.Second
	// minCooldown keeps the gaps between a placeholder's refreshes within one wake.
	minCooldown = 15 * time.Second
)

// wake times a route's sleeps and wakes. A wake begins with a request that finds
// no pod. It ends when a pod takes connections, or when nobody has asked for so
// long that the workload will have been put back to sleep. A sleeping route
// has no timer: each call first catches up with the clock.
type wake struct {
	meter *demand.Meter
	// unreported says that a wake is under way, or that the meter has yet to hear of the last.
	unreported atomic.Bool

	mu        sync.Mutex
	observer  RouteObserver
	plan      *plan // whose gate is followed
	cooldown  time.Duration
	condition gate.Condition

	began, asked, opened time.Time // began is zero between wakes
	// fromZero tells a real wake from a pod that was out of reach for a moment.
	fromZero    bool
	last, usual time.Duration

	asleep  time.Duration
	counted time.Time // up to when asleep has been added up
}

// progress is how far a wake has come. Usual is 0 if none has been seen to end.
type progress struct {
	age, usual time.Duration
}

func (w *wake) reportTo(observer RouteObserver) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.observer = observer
}

func (w *wake) follow(p *plan, cooldown time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.plan, w.cooldown = p, cooldown
}

// ask notes a request that found no pod.
func (w *wake) ask(now time.Time) progress {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance(now)
	if w.began.IsZero() {
		if w.condition == gate.Open {
			return progress{usual: w.usual}
		}
		w.begin(now)
	}
	w.asked = now
	return progress{age: now.Sub(w.began), usual: w.usual}
}

func (w *wake) changed(p *plan, condition gate.Condition, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p != w.plan || condition == w.condition {
		return
	}
	w.advance(now)
	switch w.condition = condition; condition {
	case gate.Open:
		w.opened = now
		if !w.began.IsZero() {
			time.AfterFunc(settleTime, w.settled)
		}
	case gate.Empty:
		w.fromZero = true
	case gate.Failing:
		w.began = time.Time{}
		return
	}
	if condition != gate.Open && w.began.IsZero() && w.meter.Held() > 0 {
		w.begin(now) // They were waiting for room at a pod that is gone.
	}
}

func (w *wake) begin(now time.Time) {
	w.began, w.asked, w.fromZero = now, now, w.condition == gate.Empty
	w.unreported.Store(true)
}

// served notes that a pod has answered. The request must still be open, for the meter's sake.
func (w *wake) served(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.began.IsZero() {
		if w.condition != gate.Open {
			return // The answer is from before the wake.
		}
		w.end()
	}
	w.report(now)
}

// settled reports a wake whose requests are still open, as streams may be for hours.
func (w *wake) settled() {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.advance(now)
	if w.began.IsZero() && w.meter.Open() > 0 {
		w.report(now)
	}
}

func (w *wake) report(now time.Time) {
	if w.last > 0 {
		w.meter.Woke(now, w.last)
		w.last = 0
	}
	w.unreported.Store(false)
}

// times returns the age of the present wake, if any, and the time asleep so far.
func (w *wake) times(now time.Time) (waking, asleep time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance(now)
	if !w.began.IsZero() && w.condition != gate.Open {
		waking = now.Sub(w.began)
	}
	return waking, w.asleep
}

func (w *wake) advance(now time.Time) {
	switch abandoned := w.asked.Add(max(w.cooldown, minCooldown)); {
	case w.began.IsZero():
	case w.condition == gate.Open:
		if now.Sub(w.opened) >= settleTime {
			w.end()
		}
	case w.meter.Held() > 0:
		w.asked = now
	case now.After(abandoned):
		w.began = time.Time{}
		if abandoned.After(w.counted) {
			w.counted = abandoned
		}
	}
	if !now.After(w.counted) {
		return
	}
	if w.began.IsZero() && w.condition == gate.Empty {
		w.asleep += now.Sub(w.counted)
	}
	w.counted = now
}

func (w *wake) end() {
	took := w.opened.Sub(w.began)
	w.began = time.Time{}
	if !w.fromZero || took <= 0 {
		return
	}
	w.last = took
	if w.usual == 0 {
		w.usual = took
	}
	w.usual += (took - w.usual) / 3
	w.observer.Woke(took)
}
