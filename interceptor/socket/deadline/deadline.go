// Package deadline reckons with deadlines as [net.Conn] has them: the zero time means never.
package deadline

import "time"

// Expired returns a deadline that has long passed. Setting it ends a wait at once.
func Expired() time.Time { return time.Unix(1, 0) }

// After returns the deadline that a limit sets. Only a positive limit sets one.
func After(start time.Time, limit time.Duration) time.Time {
	if limit <= 0 {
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

// Passed reports whether a deadline has come. It reads the clock only if there is one.
func Passed(t time.Time) bool { return !t.IsZero() && time.Until(t) <= 0 }

// PassedAt is Passed for a caller that judges several deadlines by one reading of the clock.
func PassedAt(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }
