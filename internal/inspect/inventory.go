package inspect

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// listCustom lists a custom resource, and reports whether the cluster has it at all.
func (c *Cluster) listCustom(ctx context.Context, resource schema.GroupVersionResource, namespace string) (items []unstructured.Unstructured, served bool, err error) {
	list, err := c.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, false, nil
	}
	if err != nil {
		return nil, true, err
	}
	return list.Items, true, nil
}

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

func keyOf(object metav1.Object) route.Key {
	return route.Key{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func scaledObjectKey(so *keda.ScaledObject) route.Key {
	return route.Key{Namespace: so.Namespace, Name: so.Name}
}

// inventory is how the workloads of a scope scale.
type inventory struct {
	*workloads

	kedaMissing   bool
	scaledObjects []*keda.ScaledObject
	// naming holds, for each route, the ScaledObjects with a trigger that names it.
	naming map[keda.RouteRef][]*keda.ScaledObject
	hpas   map[route.Key]*autoscalingv2.HorizontalPodAutoscaler
}

func (c *Cluster) inventory(ctx context.Context, scope Scope) (*inventory, error) {
	inv := &inventory{naming: map[keda.RouteRef][]*keda.ScaledObject{}, hpas: map[route.Key]*autoscalingv2.HorizontalPodAutoscaler{}}
	var group errgroup.Group
	group.Go(func() error {
		objects, served, err := c.listCustom(ctx, keda.ScaledObjects, scope.filter())
		inv.kedaMissing = !served
		for i := range objects {
			so, err := keda.FromUnstructured(&objects[i])
			if err != nil {
				so = &keda.ScaledObject{
					Namespace: objects[i].GetNamespace(), Name: objects[i].GetName(),
					Ready: keda.Condition{Status: metav1.ConditionFalse, Reason: "Undecodable", Message: err.Error()},
				}
			}
			inv.scaledObjects = append(inv.scaledObjects, so)
			for _, ref := range so.Routes() {
				inv.naming[ref] = append(inv.naming[ref], so)
			}
		}
		return err
	})
	group.Go(func() error {
		list, err := c.Autoscalers(scope.filter()).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for i := range list.Items {
			inv.hpas[keyOf(&list.Items[i])] = &list.Items[i]
		}
		return nil
	})
	group.Go(func() (err error) {
		inv.workloads, err = c.listWorkloads(ctx, scope)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var prefetch errgroup.Group
	prefetch.SetLimit(parallelRequests)
	for _, so := range inv.scaledObjects {
		prefetch.Go(func() error { inv.workload(ctx, so.Namespace, so.Target); return nil })
	}
	return inv, prefetch.Wait()
}

const parallelRequests = 16

func (inv *inventory) hpa(so *keda.ScaledObject) *autoscalingv2.HorizontalPodAutoscaler {
	return inv.hpas[route.Key{Namespace: so.Namespace, Name: so.HPAName}]
}
