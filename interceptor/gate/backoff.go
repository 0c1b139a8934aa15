package gate

import (
	"context"
	"time"
)

// A pod that could not be dialled gets no requests until a probe connects, so
// that no request has to find out that it is still dropping packets.
const (
	// quickProbe is the interval while requests wait, and the first one otherwise.
	quickProbe = 25 * time.Millisecond
	slowProbe  = 5 * time.Second
	// quickProbePods is how many pods of a gate can be probed at that interval; more share the rate.
	quickProbePods = 8
)

// backoff is the probing of one pod.
type backoff struct {
	timer *time.Timer // non-nil while the pod is backed off
	stop  context.CancelFunc
	// delay outlives a short recovery, so that a flapping pod is tried ever more rarely.
	delay     time.Duration
	recovered time.Time
}

func (b *backoff) active() bool { return b.timer != nil }

// Unreachable ends a request that could not be sent, and backs the pod off.
func (p *Pod) Unreachable() {
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	p.load.Add(-1)
	b := &p.backoff
	if !p.listed || b.active() {
		return
	}
	if time.Since(b.recovered) > slowProbe {
		b.delay = 0
	}
	ctx, stop := context.WithCancel(context.Background())
	g.down++
	b.stop = stop
	b.timer = time.AfterFunc(g.nextProbe(b), func() { g.probe(ctx, p) })
	p.pace = firstPace()
	g.unpin(p)
	g.publish()
}

func (g *Gate) nextProbe(b *backoff) time.Duration {
	if g.announced {
		return g.quickInterval()
	}
	b.delay = min(max(2*b.delay, quickProbe), slowProbe)
	return b.delay
}

func (g *Gate) quickInterval() time.Duration {
	return quickProbe * time.Duration(1+(g.down-1)/quickProbePods)
}

// probe tries the pod once. The next try is set up first: a SYN that was
// dropped would otherwise cost a second.
func (g *Gate) probe(ctx context.Context, p *Pod) {
	g.mu.Lock()
	if ctx.Err() != nil {
		g.mu.Unlock()
		return
	}
	p.backoff.timer.Reset(g.nextProbe(&p.backoff))
	g.mu.Unlock()

	err := g.registry.probe(ctx, p.Address)

	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case err == nil:
		g.stopProbing(p)
		p.backoff.recovered = time.Now()
		g.publish()
	case g.announced && g.Condition() == Unreachable:
		for _, user := range g.users {
			if user.Refused != nil {
				user.Refused()
			}
		}
	}
}

func (g *Gate) stopProbing(p *Pod) {
	if b := &p.backoff; b.active() {
		b.timer.Stop()
		b.stop()
		b.timer, b.stop = nil, nil
		g.down--
	}
}

// hurryProbes cuts the long delays short, now that somebody waits.
func (g *Gate) hurryProbes() {
	if g.down == 0 {
		return
	}
	for _, p := range g.pods {
		if b := &p.backoff; b.active() && b.delay > quickProbe {
			b.delay = quickProbe
			b.timer.Reset(g.quickInterval())
		}
	}
}
