package admit

import (
	"time"

	"rouse.example/rouse/internal/route"
)

// Observer is told what happens to requests. It is how metrics, logs and traces are made.
type Observer interface {
	// Observe starts the observation of a route, whose state can be read at any
	// time. Requests without a route come under the zero key, which has no state.
	Observe(key route.Key, state func() State) RouteObserver
	// Trace starts the trace of a request, or returns nil.
	Trace(Exchange) Trace
	// HandedOff counts a connection that left the relay.
	HandedOff(reason string)
}

// RouteObserver is told about one route.
type RouteObserver interface {
	// Finished ends a request. The exchange is nil if the request could not be read.
	Finished(Exchange, *Record)
	// Woke reports the time from the first request until a pod took connections.
	Woke(time.Duration)
	// Close says that the route is gone. Requests still in flight finish after it.
	Close()
}

// Trace follows one request.
type Trace interface {
	// Forward makes the attempt through the exchange, and may add headers to it.
	Forward(Exchange, *Attempt) Result
	End(*Record)
}

// State is what a route is doing now.
type State struct {
	// Open counts the requests that are held or in flight; Held the former.
	Open, Held int
	// Waking is how long the route has been asked for without having a pod, or 0.
	Waking time.Duration
	// Asleep is all the time so far in which it had no pod and needed none.
	Asleep time.Duration
}

// StatusClientGone is recorded for a request whose client left before it was answered.
const StatusClientGone = 499

// Record is what became of a request. It is valid only during the call that passes it.
type Record struct {
	Route     route.Key
	Method    string
	Status    int
	BodyBytes int64
	Duration  time.Duration
	// Reason is empty unless rouse answered itself or the request failed.
	Reason Reason
	// ColdStart is how the wait for a wake ended, and Waited how long it was.
	ColdStart ColdStart
	Waited    time.Duration
	// Overflowed says that the request could not be held for lack of room.
	Overflowed bool
}

// ColdStart is the end of a request's wait for a wake.
type ColdStart uint8

// The ends of a wait.
const (
	// Warm: the request waited for no wake.
	Warm ColdStart = iota
	// ColdReady: it got a pod.
	ColdReady
	// ColdTimeout: it was answered without one, or went to the fallback.
	ColdTimeout
	// ColdCancelled: its client left.
	ColdCancelled
)

type unobserved struct{}

func (u unobserved) Observe(route.Key, func() State) RouteObserver { return u }
func (unobserved) Trace(Exchange) Trace                            { return nil }
func (unobserved) HandedOff(string)                                {}
func (unobserved) Finished(Exchange, *Record)                      {}
func (unobserved) Woke(time.Duration)                              {}
func (unobserved) Close()                                          {}
