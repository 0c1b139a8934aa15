package diagnose

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/internal/keda"
)

func TestLatestEventExplainsAWakeWhicheverAPIWroteIt(t *testing.T) {
	earlier, later := time.Unix(1000, 0), metav1.NewMicroTime(time.Unix(2000, 0))
	for name, latest := range map[string]corev1.Event{
		"core":                    {LastTimestamp: metav1.Time(later)},
		"events.k8s.io":           {EventTime: later},
		"events.k8s.io, repeated": {EventTime: metav1.NewMicroTime(time.Unix(1, 0)), Series: &corev1.EventSeries{LastObservedTime: later}},
	} {
		latest.Message = "latest"
		events := []corev1.Event{latest, {Message: "earlier", LastTimestamp: metav1.NewTime(earlier)}}
		for i := range events {
			events[i].InvolvedObject, events[i].Reason = corev1.ObjectReference{Kind: "Rollout", Name: "cart"}, "FailedCreate"
		}
		wake := Wake{Target: keda.Target{Kind: "Rollout", Name: "cart"}, Workload: &Workload{}, Events: func(string) []corev1.Event { return events }}
		assert.Equal(t, "Rollout cart cannot create a pod: latest", wake.Finding().Cause, name)
	}
}
