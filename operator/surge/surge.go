// Package surge raises a workload's replicas ahead of the HPA, which looks every
// 15 s and goes 1, 4, 8, 16. It writes the number that the HPA would reach, in
// one step. It never wakes and never lowers: that stays with KEDA and the HPA.
package surge

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/client-go/util/retry"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/kube"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
)

const (
	// maxRaises bounds the workloads that are being raised at one time.
	maxRaises    = 16
	raiseTimeout = 10 * time.Second
	// A workload is left alone for a while after each attempt, as the cache may be behind.
	pause, pauseAfterFailure = 500 * time.Millisecond, 10 * time.Second
	// topUp is how long a raise may be corrected by less than the HPA's tolerance. It
	// rests on the lowest load of a second, and the HPA would never go from 19 to 20.
	topUp = 5 * time.Second
)

// Cluster is what surge reads of the cluster. It must answer from memory.
type Cluster interface {
	// ScaledObject returns nil if there is none.
	ScaledObject(namespace, name string) *keda.ScaledObject
	// Following returns the ScaledObjects with a trigger that names the route.
	Following(keda.RouteRef) []*keda.ScaledObject
	// Replicas returns a workload's spec.replicas or, if not exact, the number of its endpoints.
	Replicas(*keda.ScaledObject) (replicas int, exact bool)
}

// Surge raises the workloads of routes whose sustained load wants more replicas.
type Surge struct {
	ledger  *scaling.Ledger
	cluster Cluster
	scales  kube.Scales
	log     *slog.Logger
	slots   *semaphore.Weighted

	mu sync.Mutex
	// start runs a raise in the background. It is nil unless Run is running.
	start func(func(context.Context))
	// busy holds the ScaledObjects that are being raised or left alone.
	busy map[route.Key]bool
	// raised holds when a ScaledObject's workload was raised, until the next raise after topUp.
	raised map[route.Key]time.Time
}

// New returns a Surge that does nothing until it is run.
func New(ledger *scaling.Ledger, cluster Cluster, scales kube.Scales, log *slog.Logger) *Surge {
	s := &Surge{
		ledger: ledger, cluster: cluster, scales: scales, log: log,
		slots: semaphore.NewWeighted(maxRaises), busy: map[route.Key]bool{}, raised: map[route.Key]time.Time{},
	}
	// The news repeats while the load lasts, so a count that KEDA's wake has overwritten is raised again.
	ledger.Listen(func(key route.Key, news scaling.News) {
		if news&scaling.Pressed != 0 && s.running() {
			s.consider(keda.RouteRef{Kind: route.InterceptorRoute, Key: key})
			s.consider(keda.RouteRef{Kind: route.HTTPScaledObject, Key: key})
		}
	})
	return s
}

// Drives reports whether surge may raise a ScaledObject's workload for a route.
// It stands back wherever the HPA might not arrive at the same number, since
// the two would then fight.
func Drives(object *keda.ScaledObject, ref keda.RouteRef) bool {
	if object.Paused() || object.Deleting || object.HPAName == "" || object.ScaleUpBehavior || object.Formula {
		return false
	}
	for _, trigger := range object.Triggers {
		if named, ok := trigger.Route(object.Namespace); ok && named == ref &&
			!trigger.WakeOnly() && !trigger.UseCachedMetrics && trigger.MetricType != autoscalingv2.ValueMetricType {
			return true
		}
	}
	return false
}

// Run surges until ctx ends. Only the leading operator calls it, and may call it again.
func (s *Surge) Run(ctx context.Context) error {
	var raises sync.WaitGroup
	s.mu.Lock()
	s.start = func(raise func(context.Context)) { raises.Go(func() { raise(ctx) }) }
	s.mu.Unlock()
	<-ctx.Done()
	s.mu.Lock()
	s.start = nil
	s.mu.Unlock()
	raises.Wait()
	return nil
}

func (s *Surge) running() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.start != nil
}

// consider starts the raises that the cache suggests.
func (s *Surge) consider(ref keda.RouteRef) {
	for _, object := range s.cluster.Following(ref) {
		replicas, exact := s.cluster.Replicas(object)
		if !exact {
			replicas = max(replicas, 1)
		}
		if s.wanted(object, ref, replicas) == replicas {
			continue
		}
		name := route.Key{Namespace: object.Namespace, Name: object.Name}
		s.mu.Lock()
		if s.start != nil && !s.busy[name] {
			s.busy[name] = true
			s.start(func(ctx context.Context) { s.attempt(ctx, name, ref) })
		}
		s.mu.Unlock()
	}
}

func (s *Surge) wanted(object *keda.ScaledObject, ref keda.RouteRef, replicas int) int {
	if object == nil || !Drives(object, ref) {
		return replicas
	}
	demand := s.ledger.Demand(time.Now(), ref.Kind, ref.Key)
	if s.justRaised(route.Key{Namespace: object.Namespace, Name: object.Name}) {
		return demand.TopUp(replicas, object.MaxReplicas)
	}
	return demand.Surge(replicas, object.MaxReplicas)
}

func (s *Surge) justRaised(name route.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.raised[name]) < topUp
}

func (s *Surge) noteRaise(name route.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.raised, func(_ route.Key, at time.Time) bool { return time.Since(at) >= topUp })
	s.raised[name] = time.Now()
}

func (s *Surge) attempt(ctx context.Context, name route.Key, ref keda.RouteRef) {
	wait := pause
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return s.raise(ctx, name, ref) })
	if err != nil && ctx.Err() == nil {
		s.log.Warn("surge failed; the HPA will scale the workload", "scaledObject", name.String(), "error", err)
		wait = pauseAfterFailure
	}
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.busy, name)
}

// raise decides on the count that the API server has, and writes with its
// resourceVersion, so it cannot undo a sleep or lower what somebody else has raised.
func (s *Surge) raise(ctx context.Context, name route.Key, ref keda.RouteRef) error {
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, raiseTimeout)
	defer cancel()

	object := s.cluster.ScaledObject(name.Namespace, name.Name)
	if object == nil {
		return nil
	}
	target := object.Target
	current, err := s.scales.Get(ctx, target.GroupKind(), name.Namespace, target.Name)
	if err != nil {
		return fmt.Errorf("read the scale of %s: %w", target, err)
	}
	from := int(current.Spec.Replicas)
	to := s.wanted(s.cluster.ScaledObject(name.Namespace, name.Name), ref, from)
	if to == from {
		return nil
	}
	current.Spec.Replicas = int32(to) //nolint:gosec // It is at most the ScaledObject's maximum, an int32.
	if err := s.scales.Update(ctx, target.GroupKind(), current); err != nil {
		return fmt.Errorf("raise %s to %d: %w", target, to, err)
	}
	s.noteRaise(name)
	s.log.Info("surged", "route", ref.Key.String(), "workload", target.String(), "from", from, "to", to)
	return nil
}
