package scaling

import (
	"time"

	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/route"
)

const (
	// sustain is how long a load must last. Half a tick on top of the second
	// keeps the number of reports that it spans the same under jitter.
	sustain = time.Second + demand.Tick/2
	// backlogMemory is how long a backlog stays in the mean, the time to clear it included.
	backlogMemory = Averaging + 2*sustain
	// missMemory is how long a route stays starved after a request was turned away.
	missMemory = time.Second
	// refusalMemory outlasts the longest pause between two dials of a pod.
	refusalMemory = 10 * time.Second
	// quiet is the shortest polling interval that KEDA allows. A route that has
	// had no request for that long may be asleep, so its next one is news.
	quiet = time.Second
)

// account is the sum of all interceptors' shares in one route.
type account struct {
	// definitions holds the InterceptorRoute and then the HTTPScaledObject, which it hides.
	definitions [2]*definition

	open, held int
	// concurrency and perSecond are the sums of the shares' latest levels.
	concurrency, perSecond float64
	moments
	refused bool
	busy    window
	// piledUp is when the open requests were last all held, not counting the present.
	piledUp time.Time
}

// definition is one resource's view of an account.
type definition struct {
	// route is the last valid version, or nil.
	route   *route.Route
	invalid bool

	arrivals    window
	granularity time.Duration
	sustained   Load
	// The least of a load is kept as the highest of its negative.
	leastConcurrency, leastRate highest
	peakConcurrency, peakRate   highest
}

// moments are the last times at which things happened.
type moments struct {
	active, missed, refusal, woke time.Time
	wake                          time.Duration
}

func (m *moments) merge(other *moments) {
	m.active = later(m.active, other.active)
	m.missed = later(m.missed, other.missed)
	m.refusal = later(m.refusal, other.refusal)
	if other.woke.After(m.woke) {
		m.woke, m.wake = other.woke, other.wake
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func slotOf(kind route.Kind) int {
	if kind == route.InterceptorRoute {
		return 0
	}
	return 1
}

// visible is the definition that the interceptors follow.
func (a *account) visible() *definition {
	if a.definitions[0] != nil {
		return a.definitions[0]
	}
	return a.definitions[1]
}

// replace puts an interceptor's new share in the place of its old one.
func (a *account) replace(old, share *share) {
	a.open += share.Open - old.Open
	a.held += share.Held - old.Held
	a.concurrency = round(a.concurrency + share.concurrency - old.concurrency)
	a.perSecond = round(a.perSecond + share.perSecond - old.perSecond)
	a.merge(&share.moments)
}

// book adds the traffic of an interval.
func (a *account) book(from, to time.Time, requestSeconds, arrivals float64) {
	a.busy.add(from, to, requestSeconds)
	for _, d := range a.definitions {
		if d != nil {
			d.arrivals.add(from, to, arrivals)
		}
	}
}

func (a *account) restartMeans(now time.Time) {
	a.busy = window{began: now, span: a.busy.span}
	for _, d := range a.definitions {
		if d != nil {
			d.arrivals = window{began: now, span: d.arrivals.span}
		}
	}
}

func (a *account) lastActive(now time.Time) time.Time {
	if a.open > 0 {
		return now
	}
	return a.active
}

func (a *account) allHeld() bool { return a.held > 0 && a.held == a.open }

func (a *account) starved(now time.Time) bool {
	return a.allHeld() || now.Sub(a.missed) < missMemory
}

func (a *account) backlogged(now time.Time) bool {
	return a.allHeld() || now.Sub(a.piledUp) < backlogMemory
}

// observe brings the sustained loads up to date, and reports whether one is more than a replica's.
func (a *account) observe(now time.Time) (pressed bool) {
	a.refused = a.held > 0 && now.Sub(a.refusal) < refusalMemory
	concurrency, perSecond := a.concurrency, a.perSecond
	if a.starved(now) {
		concurrency, perSecond = 0, 0
	}
	for _, d := range a.definitions {
		if d != nil && d.route != nil {
			d.observe(now, concurrency, perSecond)
			pressed = pressed || (&Demand{Route: d.route}).need(d.sustained) > 1
		}
	}
	return pressed
}

func (d *definition) observe(now time.Time, concurrency, perSecond float64) {
	d.leastConcurrency.set(now, sustain, -concurrency)
	d.sustained = Load{Concurrency: max(0, -d.leastConcurrency.within(now, sustain))}
	d.peakConcurrency.set(now, PeakMemory, d.sustained.Concurrency)
	if d.route.Scaling.Rate > 0 {
		// The user's window says how soon a rate counts, so a burst counts no higher than its mean.
		d.leastRate.set(now, sustain, -round(perSecond*d.granularity.Seconds()))
		d.sustained.Rate = min(max(0, -d.leastRate.within(now, sustain)), d.rate(now))
	}
	d.peakRate.set(now, PeakMemory, d.sustained.Rate)
}

// rate is the mean number of arrivals per granularity.
func (d *definition) rate(now time.Time) float64 {
	buckets := max(1, float64(d.arrivals.length(now))/float64(d.granularity))
	return round(d.arrivals.sum(now) / buckets)
}

// setWindow starts the rate afresh if its window has changed.
func (d *definition) setWindow(now time.Time, scaling route.Scaling) {
	if scaling.Rate == 0 || scaling.Window <= 0 || scaling.Granularity <= 0 {
		scaling.Window, scaling.Granularity = Averaging, time.Second
	}
	d.granularity = scaling.Granularity
	if d.arrivals.span != scaling.Window {
		d.arrivals = window{began: now, span: scaling.Window}
	}
}
