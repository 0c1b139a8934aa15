package scaling

import (
	"slices"
	"sync"
	"time"

	"rouse.example/rouse/internal/route"
)

// Ledger keeps the accounts of all routes. Tell it the routes and the
// interceptors, give it their reports, and read each route's Demand; reading
// changes no verdict. It is safe for concurrent use.
type Ledger struct {
	began time.Time

	mu       sync.Mutex
	accounts map[route.Key]*account
	// all is the sum over every route.
	all account
	// dependents leads from a route to those that depend on it.
	dependents map[route.Key][]route.Key
	peers      map[string]*peer
	// listed says that SetInterceptors has been called.
	listed bool
	// sighted is when the ledger was first not blind.
	sighted   time.Time
	listeners []func(route.Key, News)
	// pending is the news for the listeners, who get it once mu is released.
	pending []notice
}

// News is a set of reasons to look at a route's Demand again.
type News uint8

// The kinds of news.
const (
	// Activated: a request came after a quiet second, for this route or for one that depends on it.
	Activated News = 1 << iota
	// Starving: such a request has found no pod.
	Starving
	// HoldChanged: Held has left or reached 0, or Refused has changed.
	HoldChanged
	// Pressed: the sustained load is more than one replica's. It comes with every report while that lasts.
	Pressed
	// Redefined: the route was created, edited or deleted.
	Redefined
)

type notice struct {
	key  route.Key
	news News
}

// NewLedger returns a ledger that is blind until it has heard from every interceptor.
func NewLedger(now time.Time) *Ledger {
	return &Ledger{
		began:      now,
		accounts:   map[route.Key]*account{},
		all:        account{busy: window{began: now, span: Averaging}},
		dependents: map[route.Key][]route.Key{},
		peers:      map[string]*peer{},
	}
}

// Listen has news passed to listener from now on. It may read the ledger, and must not block.
func (l *Ledger) Listen(listener func(route.Key, News)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listeners = append(l.listeners, listener)
}

// unlock releases the ledger and passes on its news.
func (l *Ledger) unlock() {
	pending, listeners := l.pending, l.listeners
	l.pending = nil
	l.mu.Unlock()
	for _, notice := range pending {
		for _, listener := range listeners {
			listener(notice.key, notice.news)
		}
	}
}

// Demand returns the demand of a route as a resource of this kind defines it.
func (l *Ledger) Demand(now time.Time, kind route.Kind, key route.Key) Demand {
	l.mu.Lock()
	defer l.unlock()
	l.sweep(now)
	a := l.accounts[key]
	if a == nil || a.definitions[slotOf(kind)] == nil {
		return Demand{Blind: true, Partial: true}
	}
	return l.demand(now, key, a, a.definitions[slotOf(kind)])
}

// Total returns the demand of all routes together. It has no Route and no rate.
func (l *Ledger) Total(now time.Time) Demand {
	l.mu.Lock()
	defer l.unlock()
	l.sweep(now)
	var unreported float64
	for _, p := range l.peers {
		unreported += float64(p.open) * now.Sub(p.heard).Seconds()
	}
	d := l.common(now, &l.all, unreported)
	d.LastActive = l.all.lastActive(now)
	return d
}

// InUse returns the routes with a request since a time, and those that they depend on.
func (l *Ledger) InUse(now, since time.Time) []route.Key {
	l.mu.Lock()
	defer l.unlock()
	if l.all.lastActive(now).Before(since) {
		return nil
	}
	var requested []route.Key
	for key, a := range l.accounts {
		if !a.lastActive(now).Before(since) {
			requested = append(requested, key)
		}
	}
	return slices.Collect(route.Reach(l.dependenciesOf, requested...))
}

func (l *Ledger) demand(now time.Time, key route.Key, a *account, def *definition) Demand {
	var unreported float64
	if a.open > 0 {
		for _, p := range l.peers {
			if s := p.shares[key]; s != nil {
				unreported += float64(s.Open) * now.Sub(s.at).Seconds()
			}
		}
	}
	d := l.common(now, a, unreported)
	d.Route, d.Refused, d.LastWake = def.route, a.refused, a.wake
	d.Mean.Rate, d.Sustained, d.Backlog = def.rate(now), def.sustained, a.backlogged(now)
	d.Peak = Load{def.peakConcurrency.within(now, PeakMemory), def.peakRate.within(now, PeakMemory)}
	if def.invalid || a.visible().invalid {
		// The interceptors may be counting nothing for it.
		d.Blind, d.Partial = true, true
	}
	for key := range route.Reach(l.dependentsOf, key) {
		dependent := l.accounts[key]
		d.LastActive = later(d.LastActive, dependent.lastActive(now))
		d.Starved = d.Starved || dependent.starved(now)
	}
	return d
}

// common fills in what any account has. Requests that were open at their last
// report are taken to be open still: unreported is their time since.
func (l *Ledger) common(now time.Time, a *account, unreported float64) Demand {
	d := Demand{Exists: true, Open: a.open, Held: a.held, Blind: l.blind(now)}
	d.Partial = d.Blind || now.Sub(l.sighted) < Averaging
	d.Mean.Concurrency = float64(a.open)
	if length := a.busy.length(now).Seconds(); length > 0 {
		unreported = min(max(0, unreported), float64(a.open)*length)
		d.Mean.Concurrency = round((a.busy.sum(now) + unreported) / length)
	}
	return d
}

// tell queues news of a route, and what concerns them for the routes that it depends on.
func (l *Ledger) tell(key route.Key, news News) {
	shared := news & (Activated | Starving)
	if shared == 0 {
		if news != 0 {
			l.pending = append(l.pending, notice{key, news})
		}
		return
	}
	for key := range route.Reach(l.dependenciesOf, key) {
		if l.accounts[key] != nil {
			l.pending = append(l.pending, notice{key, news})
		}
		news = shared
	}
}
