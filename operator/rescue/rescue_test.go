package rescue

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

// shop is a cluster with one route and its workload, which sleeps. A request comes at the start.
type shop struct {
	mu     sync.Mutex
	object keda.ScaledObject
	// cached is the replicas that the operator sees.
	replicas, cached int
	// heldUntil is when the request ends.
	began, heldUntil     time.Time
	estimated, routeGone bool
	refusals, renewals   int
	writes               []write
}

type write struct {
	after    time.Duration
	replicas int
}

func (s *shop) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

func (s *shop) inUse(since time.Time) []route.Key {
	defer s.lock()()
	if since.After(s.heldUntil) {
		return nil
	}
	return []route.Key{{Namespace: "shop", Name: "web"}}
}

func (s *shop) Triggered(route.Key) []*keda.ScaledObject {
	defer s.lock()()
	if s.routeGone {
		return nil
	}
	return []*keda.ScaledObject{new(s.object)}
}

func (s *shop) Replicas(*keda.ScaledObject) (int, bool) {
	defer s.lock()()
	return s.cached, !s.estimated
}

func (s *shop) renew(context.Context, *keda.ScaledObject) error {
	defer s.lock()()
	s.renewals++
	return nil
}

func (s *shop) Get(context.Context, schema.GroupKind, string, string) (*autoscalingv1.Scale, error) {
	defer s.lock()()
	return &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: int32(s.replicas)}}, nil
}

func (s *shop) Update(_ context.Context, _ schema.GroupKind, scale *autoscalingv1.Scale) error {
	defer s.lock()()
	if s.refusals--; s.refusals >= 0 {
		return errors.New("refused")
	}
	s.replicas, s.cached = int(scale.Spec.Replicas), int(scale.Spec.Replicas)
	s.writes = append(s.writes, write{time.Since(s.began), s.replicas})
	return nil
}

func TestRescueWritesOnlyWhatKEDAWouldHave(t *testing.T) {
	for name, row := range map[string]struct {
		// meanwhile happens half way through the patience.
		meanwhile func(*shop)
		want      []write
	}{
		"KEDA does nothing":          {func(*shop) {}, []write{{Patience, 1}}},
		"a placeholder has answered": {func(s *shop) { s.heldUntil = s.began }, []write{{Patience, 1}}},
		"a minimum above idle":       {func(s *shop) { s.object.MinReplicas = 3 }, []write{{Patience, 3}}},
		"the first write fails":      {func(s *shop) { s.refusals = 1 }, []write{{2 * Patience, 1}}},
		"a worker of an unwatched kind": {func(s *shop) {
			s.object.Triggers = triggers(keda.ExternalPush, "web")
			s.object.Triggers[0].Metadata[keda.WakeOnlyKey], s.estimated, s.cached = "true", true, 2
		}, []write{{Patience, 1}}},
		"the route is gone":            {func(s *shop) { s.routeGone = true }, nil},
		"KEDA is only slow":            {func(s *shop) { s.replicas, s.cached = 1, 1 }, nil},
		"the cache is behind":          {func(s *shop) { s.replicas = 4 }, nil},
		"it has woken and slept":       {func(s *shop) { s.heldUntil, s.object.LastActive = s.began, s.began }, nil},
		"paused":                       {func(s *shop) { s.object.WakePausedBy = keda.PausedAnnotation }, nil},
		"being deleted":                {func(s *shop) { s.object.Deleting = true }, nil},
		"KEDA has never taken it up":   {func(s *shop) { s.object.HPAName = "" }, nil},
		"the trigger is only polled":   {func(s *shop) { s.object.Triggers = triggers(keda.External, "web") }, nil},
		"it follows another route now": {func(s *shop) { s.object.Triggers = triggers(keda.ExternalPush, "blog") }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &shop{began: time.Now(), heldUntil: time.Now().Add(time.Minute), object: keda.ScaledObject{
					Namespace: "shop", Name: "web", HPAName: "keda-hpa-web", Triggers: triggers(keda.ExternalPush, "web"),
				}}
				go (&Rescuer{InUse: s.inUse, Cluster: s, Scales: s, Renew: s.renew, Log: slog.New(slog.DiscardHandler)}).Run(t.Context())
				time.Sleep(Patience / 2)
				unlock := s.lock()
				row.meanwhile(s)
				unlock()
				time.Sleep(time.Hour)
				defer s.lock()()
				assert.Equal(t, row.want, s.writes)
				assert.Equal(t, len(row.want), s.renewals)
			})
		})
	}
}

func triggers(kind, routeName string) []keda.Trigger {
	return []keda.Trigger{{Type: kind, Metadata: map[string]string{keda.InterceptorRouteKey: routeName}}}
}
