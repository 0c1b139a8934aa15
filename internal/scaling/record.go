package scaling

import (
	"time"

	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/route"
)

// instant is one moment on both clocks. Levels are worked out on the
// interceptor's, so that a delay on the way does not distort them.
type instant struct {
	at     time.Time
	uptime time.Duration
}

// share is one interceptor's part in one route.
type share struct {
	demand.Sample
	instant
	// concurrency and perSecond are the levels since the sample before.
	concurrency, perSecond float64
	moments
}

// Record books a report of the interceptor at an address.
func (l *Ledger) Record(now time.Time, address string, report *demand.Report) {
	l.mu.Lock()
	defer l.unlock()
	p := l.peers[address]
	if (p == nil || !p.listed) && l.isListed(report.Instance) {
		// A dual-stack pod is now listed under its other address, and must not count twice.
		if p != nil {
			p.connected = false
		}
		l.sweep(now)
		return
	}
	if p == nil {
		p = l.addPeer(now, address)
	}
	current := instant{now, report.Uptime}
	// The counters of an interceptor that is older than the ledger only set a baseline.
	baseline := false
	if p.instance != report.Instance {
		l.unload(now, p)
		clear(p.shares)
		p.instance, p.ticked = report.Instance, instant{at: now.Add(-report.Uptime)}
		baseline = p.ticked.at.Before(l.began.Add(-demand.Tick))
	}
	p.connected, p.polled, p.excused, p.heard = true, report.Polled, false, now

	for i := range report.Routes {
		l.recordSample(p, current, &report.Routes[i], baseline, report.Scope == demand.All)
	}
	if report.Scope != demand.Urgent {
		l.settleUnreported(p, current, report.Scope == demand.All)
		p.ticked = current
	}
	if report.Scope == demand.Final {
		l.unload(now, p)
		p.excused = true
	}
	l.sweep(now)
}

func (l *Ledger) recordSample(p *peer, current instant, sample *demand.Sample, baseline, catchingUp bool) {
	key := sample.Key()
	old := p.shares[key]
	switch {
	case sample.Gone:
		l.forget(current.at, p, key)
		return
	case old == nil && len(p.shares) >= demand.MaxRoutes:
		return
	case old == nil:
		old = &share{}
	}
	previous := old.Sample
	if sample.Count < previous.Count {
		previous = demand.Sample{} // The route was deleted and made again.
	}
	next := &share{Sample: *sample, instant: current, moments: old.moments}
	next.note(&previous, baseline, catchingUp)
	if baseline {
		next.concurrency = float64(sample.Open)
		l.update(current.at, p, key, next)
		return
	}

	from := p.ticked
	if old.at.After(from.at) || old.uptime > from.uptime {
		from = old.instant
	}
	arrivals := float64(sample.Count - previous.Count)
	next.concurrency, next.perSecond = float64(sample.Open), old.perSecond
	if elapsed := (current.uptime - from.uptime).Seconds(); elapsed > 0 {
		next.concurrency = round(max(0, sample.Busy-previous.Busy).Seconds() / elapsed)
		next.perSecond = round(arrivals / elapsed)
	}
	requestSeconds := max(0, sample.Busy-previous.Busy).Seconds()
	if previous.Open > 0 && sample.Open > 0 {
		// Booked over the ledger's own interval, a steady load reads exactly.
		requestSeconds = next.concurrency * current.at.Sub(from.at).Seconds()
	}
	// Clients that a wake has released together pause together between two
	// requests. Such a dip within one report is no end of their load.
	next.concurrency = max(next.concurrency, float64(min(previous.Open, sample.Open)))
	l.all.book(from.at, current.at, requestSeconds, 0)
	if a := l.accounts[key]; a != nil {
		a.book(from.at, current.at, requestSeconds, arrivals)
	}
	l.update(current.at, p, key, next)
}

// note dates what has happened since the previous sample.
func (s *share) note(previous *demand.Sample, baseline, catchingUp bool) {
	onLedgerClock := func(uptime time.Duration) time.Time { return s.at.Add(min(0, uptime-s.uptime)) }
	switch {
	case s.Open == 0 && catchingUp && s.IdleAt > 0:
		s.active = onLedgerClock(s.IdleAt)
	case s.Open > 0 || previous.Open > 0 || s.Count != previous.Count:
		s.active = s.at
	}
	if s.Wake > 0 {
		s.woke, s.wake = onLedgerClock(s.WokeAt), s.Wake
	}
	if !baseline && s.Misses != previous.Misses {
		s.missed = s.active
	}
	if !baseline && s.Refusals != previous.Refusals {
		s.refusal = s.active
	}
}

// settleUnreported deals with the loaded routes that a report left out. They
// have not changed or, if the report is of all routes, are gone.
func (l *Ledger) settleUnreported(p *peer, current instant, all bool) {
	if all {
		for key, s := range p.shares {
			if s.instant != current {
				l.forget(current.at, p, key)
			}
		}
		return
	}
	for key := range p.loaded {
		if s := p.shares[key]; s.instant != current && s.Open == 0 {
			l.update(current.at, p, key, s.idle(current.at))
		}
	}
}

// idle is the share with its requests ended.
func (s *share) idle(now time.Time) *share {
	next := *s
	if next.Open > 0 {
		next.active = now
	}
	next.Open, next.Held, next.concurrency, next.perSecond = 0, 0, 0, 0
	return &next
}

// unload ends all of an interceptor's requests. Its counters stay, in case it comes back.
func (l *Ledger) unload(now time.Time, p *peer) {
	for key := range p.loaded {
		l.update(now, p, key, p.shares[key].idle(now))
	}
}

func (l *Ledger) forget(now time.Time, p *peer, key route.Key) {
	if s := p.shares[key]; s != nil {
		l.update(now, p, key, s.idle(now))
		delete(p.shares, key)
	}
}

// update is the one place where a share changes.
func (l *Ledger) update(now time.Time, p *peer, key route.Key, next *share) {
	old := p.shares[key]
	if old == nil {
		old = &share{}
	}
	p.shares[key] = next
	p.open += next.Open - old.Open
	if next.Open > 0 || next.concurrency > 0 || next.perSecond > 0 {
		p.loaded[key] = struct{}{}
	} else {
		delete(p.loaded, key)
	}
	l.all.replace(old, next)

	a := l.accounts[key]
	if a == nil {
		return
	}
	wasActive, wasStarved, wasHolding, wasRefused := a.lastActive(now), a.starved(now), a.held > 0, a.refused
	if a.allHeld() {
		a.piledUp = now
	}
	a.replace(old, next)
	var news News
	if a.observe(now) {
		news |= Pressed
	}
	if now.Sub(wasActive) >= quiet && a.active.After(wasActive) {
		news |= Activated
	}
	if a.starved(now) && !wasStarved {
		news |= Starving
	}
	if wasHolding != (a.held > 0) || wasRefused != a.refused {
		news |= HoldChanged
	}
	l.tell(key, news)
}
