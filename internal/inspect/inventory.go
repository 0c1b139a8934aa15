package inspect

import (
	"context"

	"golang.org/x/sync/errgroup"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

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
