package diagnose

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// LastMessage returns the message of the latest event that matches, or "".
func LastMessage(events []corev1.Event, matches func(*corev1.Event) bool) string {
	last := &corev1.Event{}
	for i := range events {
		if event := &events[i]; matches(event) && !lastSeen(event).Before(lastSeen(last)) {
			last = event
		}
	}
	return last.Message
}

// lastSeen covers events that were written through events.k8s.io, which have no LastTimestamp.
func lastSeen(event *corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time)
}
