package socket

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A timer follows a later deadline only once that has moved by slack, and not while it is distant.
const (
	slack   = 50 * time.Millisecond
	distant = time.Minute
)

// IsTimeout reports whether err is a passed deadline.
func IsTimeout(err error) bool { return err != nil && errors.Is(err, os.ErrDeadlineExceeded) }

// deadline is one direction's deadline. A busy connection moves it a little on
// every request, so the timer is left where it is as long as that is no later
// than wanted, and set right if it ever fires.
type deadline struct {
	of    *descriptor
	setOn func(pollable, time.Time) error

	// bounded says that a deadline is wanted.
	bounded atomic.Bool

	mu sync.Mutex
	// The deadline is the earlier of wanted and stall. Zero means never.
	wanted, stall, timer time.Time
}

func (d *deadline) set(t time.Time) error { return d.update(&d.wanted, t) }

// limitStall bounds one wait, whatever deadline is wanted; 0 lifts the bound.
func (d *deadline) limitStall(limit time.Duration) {
	_ = d.update(&d.stall, After(time.Now(), limit)) // on a closed connection, the wait fails anyway
}

func (d *deadline) update(bound *time.Time, t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	*bound = t
	d.bounded.Store(!d.wanted.IsZero())
	due := Earliest(d.wanted, d.stall)
	early := !d.timer.IsZero() && !due.Before(d.timer)
	if due.IsZero() || early && (due.Sub(d.timer) < slack || time.Until(d.timer) > distant) {
		return nil
	}
	d.timer = due
	return d.setTimer(due)
}

func (d *deadline) setTimer(t time.Time) error {
	p, err := d.of.poller()
	if err != nil {
		return err
	}
	return d.setOn(p.pollable, t)
}

// firedEarly reports whether err came from a timer that was left early, and if so sets it right.
func (d *deadline) firedEarly(err error) bool {
	if !IsTimeout(err) {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	due := Earliest(d.wanted, d.stall)
	if Passed(due) {
		return false
	}
	d.timer = due
	return d.setTimer(due) == nil
}

// After returns the deadline that a limit sets. As zero means never for both, a limit of 0 sets none.
func After(start time.Time, limit time.Duration) time.Time {
	if limit == 0 {
		return time.Time{}
	}
	return start.Add(limit)
}

// Earliest returns the deadline that comes first.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Passed reports whether a deadline has come.
func Passed(deadline time.Time) bool { return !deadline.IsZero() && time.Until(deadline) <= 0 }
