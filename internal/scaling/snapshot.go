package scaling

import (
	"cmp"
	"slices"
	"time"

	"rouse.example/rouse/internal/route"
)

// Snapshot is the body of the operator's GET /routes.
type Snapshot struct {
	Routes []RouteDemand `json:"routes"`
	// Interceptors counts the known interceptors; Silent lists those that do not report.
	Interceptors int      `json:"interceptors"`
	Silent       []string `json:"silent,omitempty"`
}

// RouteDemand is the live demand of one route.
type RouteDemand struct {
	Namespace string     `json:"namespace"`
	Name      string     `json:"name"`
	Kind      route.Kind `json:"kind"`
	// Verdict looks back over Averaging.
	Verdict  Verdict `json:"verdict"`
	Held     int     `json:"held"`
	InFlight int     `json:"inFlight"`
	// Concurrency is the mean over Averaging.
	Concurrency float64 `json:"concurrency"`
	// RatePerSecond is the mean over the route's window, or else over Averaging.
	RatePerSecond   float64   `json:"ratePerSecond"`
	Refused         bool      `json:"refused,omitempty"`
	LastActive      time.Time `json:"lastActive,omitzero"`
	LastWakeSeconds float64   `json:"lastWakeSeconds,omitempty"`
}

// Snapshot lists the routes of a namespace, or of all if it is empty, in order.
// A hidden HTTPScaledObject is left out.
func (l *Ledger) Snapshot(now time.Time, namespace string) Snapshot {
	snapshot := Snapshot{Routes: []RouteDemand{}}
	snapshot.Interceptors, snapshot.Silent = l.Interceptors(now)
	// The lock is taken for each route, so that no wake waits for a long list.
	for _, key := range l.keys(namespace) {
		if row, ok := l.row(now, key); ok {
			snapshot.Routes = append(snapshot.Routes, row)
		}
	}
	slices.SortFunc(snapshot.Routes, func(a, b RouteDemand) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return snapshot
}

func (l *Ledger) keys(namespace string) []route.Key {
	l.mu.Lock()
	defer l.mu.Unlock()
	var keys []route.Key
	for key := range l.accounts {
		if namespace == "" || key.Namespace == namespace {
			keys = append(keys, key)
		}
	}
	return keys
}

func (l *Ledger) row(now time.Time, key route.Key) (RouteDemand, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[key]
	if a == nil {
		return RouteDemand{}, false
	}
	def, kind := a.visible(), route.HTTPScaledObject
	if def == a.definitions[slotOf(route.InterceptorRoute)] {
		kind = route.InterceptorRoute
	}
	d := l.demand(now, key, a, def)
	return RouteDemand{
		Namespace:       key.Namespace,
		Name:            key.Name,
		Kind:            kind,
		Verdict:         d.Verdict(now, Averaging),
		Held:            d.Held,
		InFlight:        d.Open - d.Held,
		Concurrency:     d.Mean.Concurrency,
		RatePerSecond:   round(d.Mean.Rate / def.granularity.Seconds()),
		Refused:         d.Refused,
		LastActive:      d.LastActive,
		LastWakeSeconds: round(d.LastWake.Seconds()),
	}, true
}
