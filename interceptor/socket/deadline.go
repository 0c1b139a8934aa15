package socket

import (
	"errors"
	"os"
	"sync"
	"time"
)

// slack is how far a deadline may move before its timer follows.
const slack = 50 * time.Millisecond

// IsTimeout reports whether err is a passed deadline.
func IsTimeout(err error) bool { return err != nil && errors.Is(err, os.ErrDeadlineExceeded) }

// deadline is one direction's deadline. A busy connection moves it a little on
// every request, so the timer is left where it is as long as that is no later
// than wanted, and set right if it ever fires.
type deadline struct {
	setTimer func(time.Time) error

	mu            sync.Mutex
	wanted, timer time.Time
}

func (d *deadline) set(t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = t
	if t.IsZero() || !d.timer.IsZero() && !t.Before(d.timer) && t.Sub(d.timer) < slack {
		return nil
	}
	d.timer = t
	return d.setTimer(t)
}

// firedEarly reports whether err came from a timer that was left early, and if so sets it right.
func (d *deadline) firedEarly(err error) bool {
	if !IsTimeout(err) {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.wanted.IsZero() && time.Until(d.wanted) <= 0 {
		return false
	}
	d.timer = d.wanted
	return d.setTimer(d.wanted) == nil
}
