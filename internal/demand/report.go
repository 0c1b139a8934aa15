package demand

import (
	"time"

	"rouse.example/rouse/internal/route"
)

const (
	// Tick is the time between reports while anything changes.
	Tick = 250 * time.Millisecond
	// Heartbeat is the time between reports while nothing does.
	Heartbeat = time.Second
	// Silence is how long an interceptor may say nothing before its demand is unknown.
	Silence = 3 * time.Second
	// DeliveryLimit is how long a receiver may take nothing before its stream ends.
	DeliveryLimit = 2 * Silence
	// MaxRoutes bounds the routes that are kept for one interceptor.
	MaxRoutes = 200_000
)

// Scope says which routes a report holds.
type Scope string

// The scopes of a report.
const (
	// All is every route that has had a request. A stream starts with it.
	All Scope = "all"
	// Changed is every route that changed since it was last reported.
	Changed Scope = "changed"
	// Urgent is the routes that cannot wait for the tick.
	Urgent Scope = "urgent"
	// Final is like Changed, from an interceptor that will take no more requests.
	Final Scope = "final"
)

// Report is one message of the stream. It carries state, not events, so a
// new stream makes up for all that a broken one lost. Times are durations since
// the interceptor started, so no two clocks need agree.
type Report struct {
	// Instance differs after a restart, when the counters start again.
	Instance string        `json:"instance"`
	Uptime   time.Duration `json:"uptime"`
	// Number counts a stream's reports from 0. After a gap the receiver opens a
	// new stream, since a route that has gone quiet would not be reported again.
	Number int      `json:"number"`
	Scope  Scope    `json:"scope"`
	Routes []Sample `json:"routes,omitempty"`
	// Polled marks a report made from an add-on interceptor's /queue. It can
	// show that a route is in use, but may miss requests between two polls.
	Polled bool `json:"-"`
}

// Sample is one meter's state.
type Sample struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Open is the requests held or in flight, and Held the former.
	Open int `json:"open,omitempty"`
	Held int `json:"held,omitempty"`
	// Count is the requests begun, and Busy the time that they have been open.
	// Busy wraps around; only its differences have meaning.
	Count    uint64        `json:"count,omitempty"`
	Busy     time.Duration `json:"busy,omitempty"`
	Misses   uint64        `json:"misses,omitempty"`
	Refusals uint64        `json:"refusals,omitempty"`
	// IdleAt is when Open last fell to 0.
	IdleAt time.Duration `json:"idleAt,omitempty"`
	// Wake is how long the last wake took, and WokeAt when it ended.
	Wake   time.Duration `json:"wake,omitempty"`
	WokeAt time.Duration `json:"wokeAt,omitempty"`
	// Gone says that the route was deleted and this is its last sample.
	Gone bool `json:"gone,omitempty"`
}

// Key names the sample's route.
func (s *Sample) Key() route.Key { return route.Key{Namespace: s.Namespace, Name: s.Name} }
