package controller

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"rouse.example/rouse/internal/kube"
)

const component = "rouse-operator"

// These limits are those of client-go's recorder, which cannot be imported for the reason that package kube gives.
const (
	eventBacklog  = 1000
	eventBurst    = 25
	eventInterval = 5 * time.Minute
	eventSeries   = 512
	eventTimeout  = 2 * time.Minute
)

// recorder writes events in the background. It drops those past its limits, and those that the server refuses.
type recorder struct {
	client  *kube.Client
	log     *slog.Logger
	backlog chan *corev1.Event
	// recent maps an object's UID and a reason to their *series. With one allowance for
	// all reasons, many wakes would silence a warning.
	recent *lru.Cache
}

type series struct {
	allowance *rate.Limiter
	last      corev1.Event
}

func newRecorder(client *kube.Client, log *slog.Logger) *recorder {
	return &recorder{client: client, log: log, backlog: make(chan *corev1.Event, eventBacklog), recent: lru.New(eventSeries)}
}

func (r *recorder) record(about *corev1.ObjectReference, eventType, reason, message string) {
	now := metav1.Now()
	name := strings.TrimRight(about.Name[:min(len(about.Name), 200)], ".-") + "." + strings.ToLower(rand.Text())
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: about.Namespace, Name: name},
		InvolvedObject: *about, Type: eventType, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: component}, ReportingController: component,
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	select {
	case r.backlog <- event:
	default:
	}
}

func (r *recorder) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-r.backlog:
			if err := r.write(ctx, event); err != nil && ctx.Err() == nil {
				r.log.Warn("Cannot write an event", "namespace", event.Namespace, "route", event.InvolvedObject.Name, "reason", event.Reason, "error", err)
			}
		}
	}
}

// write counts a repeated event in its forerunner, unless that has expired.
func (r *recorder) write(ctx context.Context, event *corev1.Event) error {
	key := [2]string{string(event.InvolvedObject.UID), event.Reason}
	found, _ := r.recent.Get(key)
	s, known := found.(*series)
	if !known {
		s = &series{allowance: rate.NewLimiter(rate.Every(eventInterval), eventBurst)}
		r.recent.Add(key, s)
	}
	repeated := known && s.last.Message == event.Message
	if repeated {
		s.last.Count++
	}
	if !s.allowance.Allow() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := r.send(ctx, s, event, repeated)
		if _, refused := errors.AsType[*apierrors.StatusError](err); refused {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	})
	return err
}

func (r *recorder) send(ctx context.Context, s *series, event *corev1.Event, repeated bool) error {
	events := r.client.Events(event.Namespace)
	if repeated {
		patch := fmt.Appendf(nil, `{"count": %d, "lastTimestamp": %q}`, s.last.Count, event.LastTimestamp.UTC().Format(time.RFC3339))
		if _, err := events.Patch(ctx, s.last.Name, types.MergePatchType, patch, metav1.PatchOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
	}
	s.last = *event
	_, err := events.Create(ctx, event, metav1.CreateOptions{})
	return err
}
