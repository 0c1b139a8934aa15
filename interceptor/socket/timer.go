package socket

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"rouse.example/rouse/interceptor/socket/deadline"
)

// A timer follows a later deadline only once that has moved by slack, and not while it is distant.
const (
	slack   = 50 * time.Millisecond
	distant = time.Minute
)

// IsTimeout reports whether err is a passed deadline.
func IsTimeout(err error) bool { return err != nil && errors.Is(err, os.ErrDeadlineExceeded) }

// lazyTimer keeps one direction's deadline. A busy connection moves that a little
// on every request, so the poller's timer is left where it is as long as that is
// no later than wanted, and set right if it ever fires.
type lazyTimer struct {
	of    *descriptor
	setOn func(pollable, time.Time) error

	// bounded says that a deadline is wanted.
	bounded atomic.Bool

	mu sync.Mutex
	// The deadline is the earlier of wanted and stall. Zero means never.
	wanted, stall time.Time
	// armed is what the poller was last told.
	armed time.Time
}

func (l *lazyTimer) set(t time.Time) error { return l.update(&l.wanted, t) }

// limitStall bounds one wait, whatever deadline is wanted; 0 lifts the bound.
func (l *lazyTimer) limitStall(limit time.Duration) {
	_ = l.update(&l.stall, deadline.After(time.Now(), limit)) // on a closed connection, the wait fails anyway
}

func (l *lazyTimer) update(bound *time.Time, t time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	*bound = t
	l.bounded.Store(!l.wanted.IsZero())
	due := deadline.Earliest(l.wanted, l.stall)
	early := !l.armed.IsZero() && !due.Before(l.armed)
	if due.IsZero() || early && (due.Sub(l.armed) < slack || time.Until(l.armed) > distant) {
		return nil
	}
	l.armed = due
	return l.arm(due)
}

func (l *lazyTimer) arm(t time.Time) error {
	p, err := l.of.poller()
	if err != nil {
		return err
	}
	return l.setOn(p.pollable, t)
}

// firedEarly reports whether err came from a timer that was left early, and if so sets it right.
func (l *lazyTimer) firedEarly(err error) bool {
	if !IsTimeout(err) {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	due := deadline.Earliest(l.wanted, l.stall)
	if deadline.Passed(due) {
		return false
	}
	l.armed = due
	return l.arm(due) == nil
}
