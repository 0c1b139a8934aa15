package controller

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/operator/index"
)

// scalePoll is how often a workload of a kind that is not watched is read, besides at each change of its endpoints.
const scalePoll = 15 * time.Second

// observation is all that a route's status is made from.
type observation struct {
	// problems are the route's own, and those with other routes.
	problems []route.Problem
	// chain has no Route if the object cannot be made sense of.
	chain diagnose.Chain
	// hidden is the HTTPScaledObject that an InterceptorRoute replaces, and whose claims it takes over.
	hidden *route.Route
	// unmanaged is why the ScaledObject is not as the route describes it.
	unmanaged *diagnose.Finding
	// wanted says that requests find no pod, and refused that ready pods turn them away.
	wanted, refused bool
	// stuck is why no pod serves, if that is known.
	stuck *diagnose.Finding
}

// observe gathers what the route refers to.
func (c *Controller) observe(ctx context.Context, resource *index.Resource) *observation {
	r := resource.Route
	if r == nil {
		return &observation{}
	}
	chain := diagnose.Chain{
		Route:              r,
		Service:            c.Index.Service(r.Target),
		HasEndpoints:       c.Index.Endpoints(r.Target).Ready > 0,
		KEDAMissing:        c.Index.KEDAMissing(),
		AllowExternalNames: c.AllowExternalNames,
	}
	if r.Fallback != nil {
		chain.Fallback = c.Index.Service(*r.Fallback)
	}
	chain.ScaledObject = diagnose.Scaler(r, chain.Service, c.Index.Following(resource.Ref), func(target keda.Target) *diagnose.Workload {
		workload, _ := c.Index.Workload(r.Key.Namespace, target)
		return workload
	})
	if target, ok := chain.Target(); ok {
		var known bool
		if chain.Workload, known = c.Index.Workload(r.Key.Namespace, target); !known {
			chain.Workload, chain.WorkloadUnreadable = c.readScale(ctx, r.Key.Namespace, target)
			c.queue.AddAfter(resource.Ref, scalePoll)
		}
	}
	demand := c.Ledger.Demand(time.Now(), r.Kind, r.Key)
	seen := &observation{chain: chain, wanted: demand.Starved, refused: demand.Refused}
	if twin := c.Index.Resource(keda.RouteRef{Kind: route.HTTPScaledObject, Key: r.Key}); twin != nil && r.Kind == route.InterceptorRoute {
		seen.hidden = twin.Route
	}
	return seen
}

// readScale returns nil if the workload does not exist or cannot be read.
func (c *Controller) readScale(ctx context.Context, namespace string, target keda.Target) (workload *diagnose.Workload, unreadable bool) {
	scale, err := c.Scales.Get(ctx, target.GroupKind(), namespace, target.Name)
	if err == nil {
		return diagnose.FromScale(scale), false
	}
	if apierrors.IsNotFound(err) {
		return nil, false
	}
	c.Log.Warn("Cannot read a workload's scale", "namespace", namespace, "workload", target, "error", err)
	return nil, true
}

// replicas is how many pods the workload should have; known is false if nothing says.
func (o *observation) replicas() (replicas int, known bool) {
	if o.chain.Workload == nil {
		return 0, false
	}
	return o.chain.Workload.Replicas, true
}

// awake says that a pod serves, and is not on its way out.
func (o *observation) awake() bool {
	replicas, known := o.replicas()
	return o.chain.Serving() && (replicas > 0 || !known)
}

// waking says that a pod should serve and none does.
func (o *observation) waking() bool {
	replicas, _ := o.replicas()
	return !o.awake() && (replicas > 0 || o.wanted)
}
