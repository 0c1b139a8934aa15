package scaling

import (
	"slices"
	"time"

	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/route"
)

// Patience is how long an interceptor must be both unready and silent before it is dropped.
const Patience = time.Minute

// Interceptor is one entry of the admin Service's EndpointSlices.
type Interceptor struct {
	// Address identifies it.
	Address            string
	Ready, Terminating bool
}

// peer is what the ledger knows of one interceptor.
type peer struct {
	listed, ready bool
	unreadySince  time.Time
	// excused says that it has no requests to report: it is still starting, has
	// said goodbye, or has been dropped. Turning ready or reporting ends that.
	excused   bool
	connected bool
	// polled says that it is the add-on's, whose reports prove no route idle.
	polled bool
	// heard is the time of its last report or, before that, of its listing.
	heard time.Time

	instance string
	// ticked is the last report that left out no change.
	ticked instant
	shares map[route.Key]*share
	// loaded holds the routes whose share has a load or an open request.
	loaded map[route.Key]struct{}
	open   int
}

func (p *peer) silent(now time.Time) bool {
	return !p.excused && (!p.connected || now.Sub(p.heard) > demand.Silence)
}

// unsure reports whether it may have requests that the ledger does not know of.
func (p *peer) unsure(now time.Time) bool { return p.silent(now) || p.polled && !p.excused }

// SetInterceptors replaces the list of interceptors, draining ones included. One
// that is no longer listed still counts for as long as it reports.
func (l *Ledger) SetInterceptors(now time.Time, interceptors []Interceptor) {
	l.mu.Lock()
	defer l.unlock()
	for _, p := range l.peers {
		p.listed = false
	}
	for _, interceptor := range interceptors {
		p := l.peers[interceptor.Address]
		if p == nil {
			p = l.addPeer(now, interceptor.Address)
			// Of those in the first list, nobody knows whether they have been ready before.
			p.excused = l.listed && !interceptor.Terminating
		}
		if p.ready && !interceptor.Ready {
			p.unreadySince = now
		}
		if !p.ready && interceptor.Ready {
			p.excused = false
		}
		p.listed, p.ready = true, interceptor.Ready
	}
	for _, p := range l.peers {
		if !p.listed && p.ready {
			p.ready, p.unreadySince = false, now
		}
	}
	l.listed = true
	l.sweep(now)
}

// Disconnected records that an interceptor's stream has ended.
func (l *Ledger) Disconnected(now time.Time, address string) {
	l.mu.Lock()
	defer l.unlock()
	if p := l.peers[address]; p != nil {
		p.connected = false
	}
	l.sweep(now)
}

// Interceptors returns how many interceptors are known, and the addresses of the silent ones.
func (l *Ledger) Interceptors(now time.Time) (known int, silent []string) {
	l.mu.Lock()
	defer l.unlock()
	l.sweep(now)
	for address, p := range l.peers {
		if p.unsure(now) {
			silent = append(silent, address)
		}
	}
	slices.Sort(silent)
	return len(l.peers), silent
}

func (l *Ledger) addPeer(now time.Time, address string) *peer {
	p := &peer{unreadySince: now, heard: now, shares: map[route.Key]*share{}, loaded: map[route.Key]struct{}{}}
	l.peers[address] = p
	return p
}

func (l *Ledger) isListed(instance string) bool {
	for _, p := range l.peers {
		if p.listed && p.instance == instance {
			return true
		}
	}
	return false
}

// sweep gives up on the interceptors that are gone.
func (l *Ledger) sweep(now time.Time) {
	for address, p := range l.peers {
		switch {
		case !p.listed && (p.excused || p.silent(now)):
			l.unload(now, p)
			delete(l.peers, address)
		case !p.ready && p.silent(now) && now.Sub(later(p.heard, p.unreadySince)) >= Patience:
			l.unload(now, p)
			p.excused = true
		}
	}
	if l.sighted.IsZero() && !l.blind(now) {
		// The time in which some traffic went unseen would dilute the means.
		l.sighted = now
		l.all.restartMeans(now)
		for _, a := range l.accounts {
			a.restartMeans(now)
		}
	}
}

// blind also holds while no interceptor reports, as the list itself may be wrong.
func (l *Ledger) blind(now time.Time) bool {
	reporting := false
	for _, p := range l.peers {
		if p.unsure(now) {
			return true
		}
		reporting = reporting || !p.excused
	}
	return !reporting
}
