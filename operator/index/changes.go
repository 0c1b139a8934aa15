package index

import (
	"bytes"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/mirror"
	"rouse.example/rouse/internal/route"
)

// news is what one batch of changes has to tell the listeners.
type news struct {
	routes  []routeNews
	context []keda.RouteRef
	scale   []types.NamespacedName
}

type routeNews struct {
	ref       keda.RouteRef
	after     *Resource
	redefined bool
}

// update makes a change under the lock, and tells the listeners after it.
func (x *Index) update(change func(*news)) {
	var n news
	x.mu.Lock()
	change(&n)
	listeners := x.listeners
	x.mu.Unlock()

	for _, listener := range listeners {
		for _, name := range n.scale {
			if listener.Scale != nil {
				listener.Scale(name.Namespace, name.Name)
			}
		}
		for _, r := range n.routes {
			if listener.Route != nil {
				listener.Route(r.ref, r.after, r.redefined)
			}
		}
		for _, ref := range n.context {
			if listener.Context != nil {
				listener.Context(ref)
			}
		}
	}
}

func (x *Index) applyRoutes(kind route.Kind, changes []mirror.Change[Resource]) {
	x.update(func(n *news) {
		for _, change := range changes {
			ref := keda.RouteRef{Kind: kind, Key: route.Key(change.Name)}
			before, after := change.Before, change.After
			same := before != nil && after != nil && before.UID == after.UID && before.Generation == after.Generation &&
				slices.Equal(before.Problems, after.Problems) && reflect.DeepEqual(before.Route, after.Route)
			if same {
				after.Route = before.Route // Listeners still hold that one.
			}
			store(x.routes, ref, after)
			x.routesByService.move(ref, servicesOf(before), servicesOf(after))
			x.routesByWorkload.move(ref, workloadOf(before), workloadOf(after))
			n.routes = append(n.routes, routeNews{ref, after, !same})
		}
	})
}

func servicesOf(resource *Resource) []types.NamespacedName {
	if resource == nil || resource.Route == nil {
		return nil
	}
	names := []types.NamespacedName{serviceName(resource.Route.Target)}
	if fallback := resource.Route.Fallback; fallback != nil {
		names = append(names, serviceName(*fallback))
	}
	return names
}

func workloadOf(resource *Resource) []workloadKey {
	if resource == nil || resource.Route == nil {
		return nil
	}
	if target, ok := (diagnose.Chain{Route: resource.Route}).Target(); ok {
		return []workloadKey{keyOf(resource.Ref.Key.Namespace, target)}
	}
	return nil
}

func (x *Index) applyScaledObjects(changes []mirror.Change[ScaledObject], kedaMissing bool) {
	x.update(func(n *news) {
		if x.kedaMissing != kedaMissing {
			x.kedaMissing = kedaMissing
			for ref := range x.routes {
				n.context = append(n.context, ref)
			}
		}
		for _, change := range changes {
			before, after := change.Before, change.After
			store(x.scaledObjects, change.Name, after)
			x.relatedTo.move(change.Name.Name, routesOf(before), routesOf(after))
			x.scaling.move(change.Name.Name, targetOf(before), targetOf(after))
			n.scale = append(n.scale, change.Name)
			// KEDA rewrites lastActiveTime at every poll, which concerns no route.
			if before != nil && after != nil && before.Ready == after.Ready && before.Deleting == after.Deleting && bytes.Equal(before.Written, after.Written) {
				continue
			}
			// A route that wants this name or this workload may be waiting for it.
			n.context = append(n.context, keda.RouteRef{Kind: route.HTTPScaledObject, Key: route.Key(change.Name)})
			for _, so := range []*ScaledObject{before, after} {
				n.context = append(n.context, routesOf(so)...)
				for _, key := range targetOf(so) {
					n.context = append(n.context, x.routesByWorkload[key]...)
				}
			}
		}
	})
}

func routesOf(so *ScaledObject) []keda.RouteRef {
	if so == nil {
		return nil
	}
	refs := so.Routes()
	if owner := so.Owner; owner != nil && owner.Kind == string(route.HTTPScaledObject) {
		refs = append(refs, keda.RouteRef{Kind: route.HTTPScaledObject, Key: route.Key{Namespace: so.Namespace, Name: owner.Name}})
	}
	return refs
}

func targetOf(so *ScaledObject) []workloadKey {
	if so == nil {
		return nil
	}
	return []workloadKey{keyOf(so.Namespace, so.Target)}
}

func (x *Index) applyWorkloads(kind schema.GroupKind, changes []mirror.Change[diagnose.Workload]) {
	x.update(func(n *news) {
		for _, change := range changes {
			key, before, after := workloadKey{change.Name, kind}, change.Before, change.After
			store(x.workloads, key, after)
			if reflect.DeepEqual(before, after) {
				continue
			}
			n.context = append(n.context, x.routesByWorkload[key]...)
			for _, so := range x.named(key.Namespace, x.scaling[key]) {
				n.context = append(n.context, routesOf(so)...)
				if before == nil || after == nil || before.Replicas != after.Replicas {
					n.scale = append(n.scale, types.NamespacedName{Namespace: so.Namespace, Name: so.Name})
				}
			}
		}
	})
}

func (x *Index) applyServices(changes []mirror.Change[diagnose.Service]) {
	x.update(func(n *news) {
		for _, change := range changes {
			store(x.services, change.Name, change.After)
			n.context = append(n.context, x.routesByService[change.Name]...)
		}
	})
}

func (x *Index) applySlices(changes []mirror.Change[endpointSlice]) {
	x.update(func(n *news) {
		was := map[types.NamespacedName]Endpoints{}
		count := func(namespace string, slice *endpointSlice, sign int) {
			if slice == nil {
				return
			}
			service := types.NamespacedName{Namespace: namespace, Name: slice.service}
			sum := x.endpoints[service]
			if _, seen := was[service]; !seen {
				was[service] = sum
			}
			x.endpoints[service] = Endpoints{Listed: sum.Listed + sign*slice.Listed, Ready: sum.Ready + sign*slice.Ready}
			if x.endpoints[service] == (Endpoints{}) {
				delete(x.endpoints, service)
			}
		}
		for _, change := range changes {
			count(change.Name.Namespace, change.Before, -1)
			count(change.Name.Namespace, change.After, +1)
		}
		for service, sum := range was {
			if sum == x.endpoints[service] {
				continue
			}
			for _, ref := range x.routesByService[service] {
				n.context = append(n.context, ref)
				// Endpoints stand in for the replicas of a kind that is not watched.
				for _, so := range x.named(service.Namespace, x.relatedTo[ref]) {
					if !watched(so.Target.GroupKind()) {
						n.scale = append(n.scale, types.NamespacedName{Namespace: so.Namespace, Name: so.Name})
					}
				}
			}
		}
	})
}
