package operator

import (
	"context"
	"slices"
	"sync"
	"time"

	"rouse.example/rouse/internal/cooldown"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/operator/rescue"
)

// failover is longer than the time without a leader, whose requests the next one makes up for.
const failover = 30 * time.Second

// lead does the work of the leader until ctx ends.
func (o *operator) lead(ctx context.Context) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	inUse := func(since time.Time) []route.Key { return o.ledger.InUse(time.Now(), since) }
	keeper := &cooldown.Keeper{InUse: inUse, Following: o.running, Client: o.client.Dynamic, Log: o.log}
	tasks.Go(func() { keeper.Run(ctx, time.Now().Add(-failover)) })
	tasks.Go(func() { o.controller.Run(ctx) })
	if o.surge == nil {
		return nil // Without surge the operator may not write replicas.
	}
	rescuer := &rescue.Rescuer{InUse: inUse, Cluster: o.index, Scales: o.scales, Renew: keeper.Renew, Log: o.log}
	tasks.Go(func() { rescuer.Run(ctx) })
	return o.surge.Run(ctx)
}

// running returns the ScaledObjects that follow a route and whose workloads KEDA could stop.
func (o *operator) running(key route.Key) (objects []*keda.ScaledObject, known bool) {
	return slices.DeleteFunc(o.index.Triggered(key), func(so *keda.ScaledObject) bool {
		replicas, _ := o.index.Replicas(so)
		return replicas == 0 || so.ScaleInPaused || so.WakePausedBy == keda.PausedAnnotation || so.WakePausedBy == keda.PausedReplicasAnnotation
	}), true
}
