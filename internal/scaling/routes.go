package scaling

import (
	"slices"
	"time"

	"rouse.example/rouse/internal/route"
)

// SetRoute adds or replaces a resource. Give it both kinds: the ledger knows which hides which.
func (l *Ledger) SetRoute(now time.Time, r *route.Route) {
	l.redefine(now, r.Kind, r.Key, func(d *definition) *definition {
		d.route, d.invalid = r, false
		d.setWindow(now, r.Scaling)
		return d
	})
}

// SetInvalid marks a resource that exists but cannot be used. It keeps its last
// valid targets, and is never Idle.
func (l *Ledger) SetInvalid(now time.Time, kind route.Kind, key route.Key) {
	l.redefine(now, kind, key, func(d *definition) *definition {
		if d.route == nil {
			d.setWindow(now, route.Scaling{})
		}
		d.invalid = true
		return d
	})
}

// DeleteRoute forgets a resource.
func (l *Ledger) DeleteRoute(now time.Time, kind route.Kind, key route.Key) {
	l.redefine(now, kind, key, func(*definition) *definition { return nil })
}

func (l *Ledger) redefine(now time.Time, kind route.Kind, key route.Key, edit func(*definition) *definition) {
	l.mu.Lock()
	defer l.unlock()
	for _, dependency := range l.dependenciesOf(key) {
		l.dependents[dependency] = slices.DeleteFunc(l.dependents[dependency], func(k route.Key) bool { return k == key })
		if len(l.dependents[dependency]) == 0 {
			delete(l.dependents, dependency)
		}
	}
	a := l.openAccount(now, key)
	slot := &a.definitions[slotOf(kind)]
	if *slot == nil {
		*slot = &definition{}
	}
	*slot = edit(*slot)
	if a.visible() == nil {
		delete(l.accounts, key)
		l.tell(key, Redefined)
		return
	}
	for _, dependency := range l.dependenciesOf(key) {
		l.dependents[dependency] = append(l.dependents[dependency], key)
	}
	news := Redefined
	if !a.active.IsZero() {
		news |= Activated // A new dependency must hear of requests that came before it.
	}
	l.tell(key, news)
}

// openAccount returns a route's account. A new one starts with what the
// interceptors have said, since they may learn of a route first.
func (l *Ledger) openAccount(now time.Time, key route.Key) *account {
	a := l.accounts[key]
	if a != nil {
		return a
	}
	a = &account{busy: window{began: now, span: Averaging}}
	for _, p := range l.peers {
		if s := p.shares[key]; s != nil {
			a.replace(&share{}, s)
		}
	}
	l.accounts[key] = a
	return a
}

func (l *Ledger) dependentsOf(key route.Key) []route.Key { return l.dependents[key] }

func (l *Ledger) dependenciesOf(key route.Key) []route.Key {
	if a := l.accounts[key]; a != nil {
		return a.visible().route.Dependencies()
	}
	return nil
}
