// Package cooldown keeps a busy workload's cooldown from running out while KEDA
// cannot hear of its requests.
//
// KEDA counts the cooldown from the ScaledObject's status.lastActiveTime, which
// only an answer from the scaler renews. A failed poll is meant to leave the
// replicas alone, but KEDA 2.21 takes it for an idle one if a failed call of the
// HPA closes its cache of scalers meanwhile (ErrCacheClosed in getScalerState).
// Past the cooldown, that would stop a busy app which nothing can wake again.
package cooldown

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

const (
	// Interval is the time between two looks at the routes in use.
	Interval     = time.Second
	writeTimeout = 5 * time.Second
)

// Keeper renews the last activity of ScaledObjects that have missed a request.
// It writes nothing while KEDA keeps up.
type Keeper struct {
	// InUse returns the routes with a request since a time, and those that they depend on.
	InUse func(since time.Time) []route.Key
	// Following returns, in a new slice, the ScaledObjects whose triggers name a route.
	// Known is false until they have been listed.
	Following func(route.Key) (objects []*keda.ScaledObject, known bool)
	Client    dynamic.Interface
	Log       *slog.Logger
}

// Run acts on the requests since a time, until ctx ends.
func (k *Keeper) Run(ctx context.Context, since time.Time) {
	// unheard holds, for each route, a time just before a request that KEDA may have missed.
	unheard := map[route.Key]time.Time{}
	warnings := rate.Sometimes{Interval: time.Minute}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		now := time.Now()
		for _, key := range k.InUse(since) {
			unheard[key] = since
		}
		since = now

		for key, request := range unheard {
			objects, known := k.Following(key)
			objects = slices.DeleteFunc(objects, func(so *keda.ScaledObject) bool {
				return so.HeardOf(request) || now.Sub(request) > so.Cooldown+2*Interval
			})
			if known && len(objects) == 0 {
				delete(unheard, key)
			}
			for _, so := range objects {
				if !due(so) {
					continue
				}
				if err := k.Renew(ctx, so); err != nil && ctx.Err() == nil {
					warnings.Do(func() { k.Log.Warn("KEDA may stop a busy workload", "error", err) })
				}
			}
		}
	}, Interval)
}

// due waits for half of the cooldown, since a working scaler pushes after a third.
func due(so *keda.ScaledObject) bool {
	return time.Since(so.LastActive) >= max(so.Cooldown/2, time.Second)+keda.TimeResolution
}

// Renew starts a cooldown afresh. It writes the present, so that several writers cannot turn the time back.
func (k *Keeper) Renew(ctx context.Context, so *keda.ScaledObject) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	patch := fmt.Appendf(nil, `{"status":{"lastActiveTime":%q}}`, time.Now().UTC().Format(time.RFC3339))
	_, err := k.Client.Resource(keda.ScaledObjects).Namespace(so.Namespace).Patch(ctx, so.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return fmt.Errorf("renew the last activity of ScaledObject %s/%s: %w", so.Namespace, so.Name, err)
	}
	return nil
}
