package readiness

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

const (
	// minInterval is the pause between probes of a pod that has just started. It
	// grows by a 500th of the time waited, so that a pod that never starts costs little.
	minInterval = 10 * time.Millisecond
	maxInterval = 250 * time.Millisecond
	// confirmInterval is the pause after a success.
	confirmInterval = 100 * time.Millisecond
	// maxRate bounds the probes a second of all pods together. Past it, all are probed less often.
	maxRate = 1000
)

// Prober runs the probes of any number of pods.
type Prober struct {
	limiter *rate.Limiter
	passes  func(*probe, context.Context) bool
}

// NewProber returns a Prober that dials pods.
func NewProber() *Prober {
	return &Prober{limiter: rate.NewLimiter(maxRate, maxRate/10), passes: (*probe).passes}
}

// Follow probes a pod until ctx ends, and reports each change of its verdict,
// which starts as ready. One failure withdraws a pod: failureThreshold protects
// only pods that the kubelet has found ready. The plan must have probes.
func (p *Prober) Follow(ctx context.Context, plan Plan, ready bool, report func(ready bool)) {
	began := time.Now()
	containers := make([]progress, len(plan.containers))
	for i, c := range plan.containers {
		containers[i] = newProgress(c, began, ready)
	}
	for {
		passing, complete := true, true
		for i := 0; passing && i < len(containers); i++ {
			passing = p.advance(ctx, &containers[i])
			complete = complete && containers[i].ready()
		}
		if ctx.Err() != nil {
			return
		}
		if verdict := passing && complete; verdict != ready {
			ready = verdict
			report(ready)
		}
		pause := confirmInterval
		if !passing {
			pause = min(minInterval+time.Since(began)/500, maxInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// progress is how far a container has got. Its startup probe is dropped once it has passed.
type progress struct {
	container
	successes int
}

func newProgress(c container, now time.Time, ready bool) progress {
	if c.started.After(now) { // the node's clock is ahead of ours
		c.started = now
	}
	if !ready {
		return progress{container: c}
	}
	c.startup, c.started = nil, time.Time{}
	if c.readiness == nil {
		return progress{container: c}
	}
	return progress{container: c, successes: c.readiness.successes}
}

func (c *progress) ready() bool {
	return c.startup == nil && (c.readiness == nil || c.successes >= c.readiness.successes)
}

// advance runs a container's next probes, and reports whether they passed.
func (p *Prober) advance(ctx context.Context, c *progress) bool {
	run := func(probe *probe) bool {
		return time.Since(c.started) >= probe.delay && p.limiter.Wait(ctx) == nil && p.passes(probe, ctx)
	}
	if c.startup != nil {
		if !run(c.startup) {
			return false
		}
		c.startup = nil // the API allows startup probes no successThreshold but 1
	}
	if c.readiness != nil && !run(c.readiness) {
		c.successes = 0
		return false
	}
	c.successes++
	return true
}
