package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/operator/index"
)

// routeStatus serves for both kinds: an InterceptorRoute's is the same, less the fields that are left empty.
type routeStatus = v1alpha1.HTTPScaledObjectStatus

// storedStatus keeps what it can of a status that may be the add-on's.
func storedStatus(resource *index.Resource) routeStatus {
	var status routeStatus
	_ = json.Unmarshal(resource.Status, &status) // A field that does not decode is about to be replaced.
	return status
}

// nextStatus returns a whole status. Conditions of other types, such as the add-on's old ones, do not survive.
func nextStatus(resource *index.Resource, before routeStatus, seen *observation, now time.Time) routeStatus {
	a := assess(seen)
	var status routeStatus
	status.ObservedGeneration, status.State = resource.Generation, a.state
	for _, condition := range []metav1.Condition{a.ready, a.active} {
		condition.ObservedGeneration, condition.LastTransitionTime = resource.Generation, metav1.NewTime(now)
		if was := meta.FindStatusCondition(before.Conditions, condition.Type); was != nil && was.Status == condition.Status && !was.LastTransitionTime.IsZero() {
			condition.LastTransitionTime = was.LastTransitionTime
		}
		status.Conditions = append(status.Conditions, condition)
	}
	if replicas, known := seen.replicas(); known {
		status.Replicas = new(int32(replicas))
	}

	r := resource.Route
	if r == nil {
		// A typing error must not cost a route its place in the queue for a host.
		status.Claims = before.Claims
		status.Hosts, status.TargetService, status.TargetWorkload = before.Hosts, before.TargetService, before.TargetWorkload
		return status
	}
	status.Hosts, status.Claims = r.HostSummary(), r.Inherit(seen.hidden).RecordClaims(now)
	if r.Kind == route.HTTPScaledObject {
		status.TargetService = r.Target.Short()
		if target, ok := seen.chain.Target(); ok {
			status.TargetWorkload = target.APIVersion + "/" + target.Kind + "/" + target.Name
		}
	}
	return status
}

// writeStatus is the one place that writes status. It does so only if it has changed.
func (c *Controller) writeStatus(ctx context.Context, resource *index.Resource, seen *observation) error {
	before := storedStatus(resource)
	after := nextStatus(resource, before, seen, time.Now())
	if reflect.DeepEqual(decode(encode(after)).Object, decode(resource.Status).Object) {
		return nil
	}
	// With the resource version, a status made from a stale cache is refused, and no event is told twice.
	patch := encode([]object{
		{"op": "replace", "path": "/metadata/resourceVersion", "value": resource.ResourceVersion},
		{"op": "add", "path": "/status", "value": after},
	})
	_, err := c.routes(resource.Ref).Patch(ctx, resource.Ref.Key.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: fieldManager}, "status")
	if err != nil {
		return fmt.Errorf("write status: %w", err)
	}
	c.announce(resource, before, after)
	return nil
}
