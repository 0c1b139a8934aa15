package inspect

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

// storedRoute is one object of either kind.
type storedRoute struct {
	keda.RouteRef

	// route is nil if the object cannot serve.
	route    *route.Route
	problems []route.Problem
	status   v1beta1.RouteStatus
	// ready is the operator's condition, if it is about the present spec.
	ready metav1.Condition
}

func (r *storedRoute) String() string { return string(r.Kind) + " " + r.Key.String() }

// listRoutes returns the routes of both kinds, ordered by key.
func (c *Cluster) listRoutes(ctx context.Context, namespace string) ([]*storedRoute, error) {
	var lists [2][]*storedRoute
	var errs [2]error
	var group sync.WaitGroup
	for i, resource := range []schema.GroupVersionResource{v1alpha1.HTTPScaledObjectResource, v1beta1.InterceptorRouteResource} {
		group.Go(func() {
			var objects []unstructured.Unstructured
			objects, _, errs[i] = c.listCustom(ctx, resource, namespace)
			for j := range objects {
				lists[i] = append(lists[i], decodeRoute(&objects[j]))
			}
		})
	}
	group.Wait()
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	routes := slices.Concat(lists[:]...)
	slices.SortStableFunc(routes, func(a, b *storedRoute) int { return a.Key.Compare(b.Key) })
	return routes, nil
}

func decodeRoute(object *unstructured.Unstructured) *storedRoute {
	r := &storedRoute{RouteRef: keda.RouteRef{Kind: route.Kind(object.GetKind()), Key: keyOf(object)}}
	r.route, r.problems = route.FromUnstructured(object)
	if status, ok := object.Object["status"].(map[string]any); ok {
		// A status that does not decode is the add-on's, and has nothing to show.
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(status, &r.status)
	}
	if ready := meta.FindStatusCondition(r.status.Conditions, v1beta1.ConditionReady); ready != nil && ready.ObservedGeneration == object.GetGeneration() {
		r.ready = *ready
	}
	return r
}
