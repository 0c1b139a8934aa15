// Package scaling sums the interceptors' reports into each route's [Demand],
// and holds the rules that turn demand into a verdict and a number of replicas.
// It does no I/O and reads no clock. The operator and `rouse run` both use it:
// start at [Ledger].
package scaling

import (
	"math"
	"time"

	"rouse.example/rouse/internal/route"
)

const (
	// Averaging is the time over which concurrency is averaged: the HPA's period.
	Averaging = 15 * time.Second
	// PeakMemory is how long a sustained load is remembered. The HPA looks at
	// least once in that time, and from then on its own scale-down window holds.
	PeakMemory = 2 * Averaging
	// tolerance is the HPA's: it leaves the replicas alone within 10% of the target.
	tolerance = 0.1
)

// Load is an amount of traffic.
type Load struct {
	// Concurrency counts requests held or in flight.
	Concurrency float64
	// Rate is arrivals per granularity of the route; per second if it has no rate target.
	Rate float64
}

// Demand is what is known about one route at one moment.
type Demand struct {
	// Route is nil if there is no such route, or if it has never been valid.
	Route *route.Route
	// Exists is also true for an invalid route.
	Exists bool

	// Open is the requests held or in flight, and Held the former.
	Open, Held int
	// LastActive is when a request was last open for this route or for one that
	// depends on it. It is zero if none is known.
	LastActive time.Time
	// Starved says that such requests find no pod.
	Starved bool
	// Refused says that requests are held because ready pods do not accept connections.
	Refused bool
	// LastWake is how long the last wake took, or 0.
	LastWake time.Duration

	// Mean is the concurrency over Averaging and the rate over the route's window.
	Mean Load
	// Backlog says that the mean concurrency includes a time in which no pod served.
	Backlog bool
	// Sustained is the least load of about the last second, and 0 unless a pod
	// served throughout: the backlog of a wake proves nothing.
	Sustained Load
	// Peak is the highest Sustained within PeakMemory.
	Peak Load

	// Blind says that there may be requests that nobody has reported.
	Blind bool
	// Partial says that the loads may be too low: the ledger is blind, or too young to average.
	Partial bool
}

// Verdict says whether a route is in use.
type Verdict string

// The three verdicts.
const (
	Active Verdict = "Active"
	Idle   Verdict = "Idle"
	// Unknown is no reason to wake a workload, and none to put it to sleep.
	Unknown Verdict = "Unknown"
)

// Verdict is Active if a request is open or ended within the given time.
func (d *Demand) Verdict(now time.Time, within time.Duration) Verdict {
	switch {
	case !d.LastActive.IsZero() && now.Sub(d.LastActive) <= within:
		return Active
	case d.Blind:
		return Unknown
	default:
		return Idle
	}
}

// Remembered is the load to give an autoscaler that works beside Surge. The mean
// alone lags behind a burst, and would take the new replicas away again. A mean
// with a backlog in it may keep the current replicas but adds none: one pod may
// clear it at once, and the HPA would act on it for its whole scale-down window.
func (d *Demand) Remembered(current int) Load {
	concurrency := d.Mean.Concurrency
	if d.Backlog && d.Route != nil {
		concurrency = min(concurrency, float64(d.Route.Scaling.Concurrency)*float64(max(current, 1)))
	}
	return Load{max(concurrency, d.Peak.Concurrency), max(d.Mean.Rate, d.Peak.Rate)}
}

// Surge returns the replicas that the HPA would reach if the sustained load went
// on, at most limit. It never returns less than current, and never wakes a workload.
func (d *Demand) Surge(current, limit int) int {
	if d.need(d.Sustained) <= float64(current)*(1+tolerance) {
		return current
	}
	return d.TopUp(current, limit)
}

// TopUp is Surge without the HPA's tolerance, for a raise that has fallen just short.
func (d *Demand) TopUp(current, limit int) int {
	if current == 0 {
		return 0
	}
	return max(current, int(min(math.Ceil(d.need(d.Sustained)), float64(limit))))
}

// Replicas stands in for KEDA, the HPA and surge together, where there is no
// cluster. Of the workload it reads the two bounds and the cooldown.
func (d *Demand) Replicas(now time.Time, current int, workload *route.Workload) int {
	switch d.Verdict(now, workload.Cooldown) {
	case Idle:
		return workload.MinReplicas
	case Unknown:
		return max(current, workload.MinReplicas)
	case Active:
	}
	keep := min(float64(current), math.Ceil(d.need(d.Remembered(current))))
	byRate := math.Ceil(d.need(Load{Rate: d.Mean.Rate}))
	wanted := int(min(max(keep, byRate), float64(workload.MaxReplicas)))
	if raised := d.Surge(current, workload.MaxReplicas); raised > current {
		wanted = max(wanted, raised)
	}
	return max(wanted, workload.MinReplicas, 1)
}

// need is a load in replicas, by the more demanding of the route's targets.
func (d *Demand) need(load Load) float64 {
	if d.Route == nil {
		return 0
	}
	var need float64
	if target := d.Route.Scaling.Concurrency; target > 0 {
		need = load.Concurrency / float64(target)
	}
	if target := d.Route.Scaling.Rate; target > 0 {
		need = max(need, load.Rate/float64(target))
	}
	return need
}
