// Package rescue wakes a workload when KEDA should have and has not.
//
// KEDA's calls have no deadline and its connection no keep-alive. If the node of
// the operator that it is connected to dies, it wakes nothing until the kernel
// gives that connection up, about 15 minutes later, however many operators remain.
package rescue

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/kube"
	"rouse.example/rouse/internal/route"
)

const (
	// Patience is how long KEDA has for a wake. It needs milliseconds, or seconds when it meets its rate limit.
	Patience     = 10 * time.Second
	interval     = time.Second
	writeTimeout = 5 * time.Second
)

// Cluster is what a rescuer reads of the cluster. It must answer from memory.
type Cluster interface {
	// Triggered returns the ScaledObjects with a trigger that names an existing route of this key.
	Triggered(route.Key) []*keda.ScaledObject
	// Replicas returns a workload's spec.replicas or, if not exact, the number of its endpoints.
	Replicas(*keda.ScaledObject) (replicas int, exact bool)
}

// Rescuer writes what KEDA would have, and only over 0.
type Rescuer struct {
	// InUse returns the routes with a request since a time, and those that they depend on.
	InUse   func(since time.Time) []route.Key
	Cluster Cluster
	Scales  kube.Scales
	// Renew starts the cooldown, as KEDA's own wake does.
	Renew func(context.Context, *keda.ScaledObject) error
	Log   *slog.Logger
}

// wake is a ScaledObject that a route's requests should wake.
type wake struct {
	route        route.Key
	scaledObject string
}

// Run rescues until ctx ends. Only the leading operator calls it.
func (r *Rescuer) Run(ctx context.Context) {
	// wanted holds, for each wake, a time just before the request that first asked for it.
	wanted, since := map[wake]time.Time{}, time.Now()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		now := time.Now()
		for _, key := range r.InUse(since) {
			for _, so := range r.Cluster.Triggered(key) {
				if w := (wake{key, so.Name}); wanted[w].IsZero() {
					wanted[w] = since
				}
			}
		}
		since = now

		for w, request := range wanted {
			switch so := r.find(w); {
			case so == nil || !r.overlooked(so, w.route, request):
				delete(wanted, w)
			case now.Sub(request) >= Patience:
				delete(wanted, w) // After a failure, requests that still wait start it again.
				if err := r.wake(ctx, so); err != nil && ctx.Err() == nil {
					r.Log.Warn("Cannot wake a workload in KEDA's place", "route", w.route.String(), "error", err)
				}
			}
		}
	}, interval)
}

// find returns nil if the ScaledObject or the route is gone, or one no longer follows the other.
func (r *Rescuer) find(w wake) *keda.ScaledObject {
	for _, so := range r.Cluster.Triggered(w.route) {
		if so.Name == w.scaledObject {
			return so
		}
	}
	return nil
}

// overlooked reports whether a working KEDA would have woken the workload for a request at this time.
func (r *Rescuer) overlooked(so *keda.ScaledObject, key route.Key, request time.Time) bool {
	if so.HeardOf(request) || so.WakePausedBy != "" || so.Deleting || so.HPAName == "" {
		return false
	}
	replicas, exact := r.Cluster.Replicas(so)
	return slices.ContainsFunc(so.Triggers, func(trigger keda.Trigger) bool {
		named, _ := trigger.Route(so.Namespace)
		// The route's endpoints say nothing of a workload that only wakes with it.
		return named.Key == key && trigger.Type == keda.ExternalPush && (replicas == 0 || !exact && trigger.WakeOnly())
	})
}

func (r *Rescuer) wake(ctx context.Context, so *keda.ScaledObject) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	scale, err := r.Scales.Get(ctx, so.Target.GroupKind(), so.Namespace, so.Target.Name)
	if err != nil {
		return fmt.Errorf("read the scale of %s: %w", so.Target, err)
	}
	if scale.Spec.Replicas > 0 {
		return nil
	}
	scale.Spec.Replicas = int32(max(so.MinReplicas, 1)) //nolint:gosec // The minimum is an int32 in the ScaledObject.
	if err := r.Scales.Update(ctx, so.Target.GroupKind(), scale); err != nil {
		return fmt.Errorf("raise %s: %w", so.Target, err)
	}
	r.Log.Warn("Woke a workload, since KEDA has not; check that it runs, reaches the operator and is not at its rate limit",
		"namespace", so.Namespace, "workload", so.Target.String())
	return r.Renew(ctx, so)
}
