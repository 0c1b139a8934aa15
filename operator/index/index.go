// Package index is the operator's one cache of the cluster, kept on every
// replica. It holds a compact value of each route, ScaledObject, Service,
// Deployment and StatefulSet, counts of endpoints, and the links between them.
// Pods are not watched.
package index

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

// Index answers from memory, and is safe for concurrent use.
type Index struct {
	synced chan struct{}

	mu            sync.RWMutex
	listeners     []*Listener
	routes        map[keda.RouteRef]*Resource
	scaledObjects map[types.NamespacedName]*ScaledObject
	services      map[types.NamespacedName]*diagnose.Service
	endpoints     map[types.NamespacedName]Endpoints
	workloads     map[workloadKey]*diagnose.Workload
	kedaMissing   bool

	routesByService  multimap[types.NamespacedName, keda.RouteRef]
	routesByWorkload multimap[workloadKey, keda.RouteRef]
	// The values are names of ScaledObjects, in the key's namespace.
	relatedTo multimap[keda.RouteRef, string]
	scaling   multimap[workloadKey, string]
}

// Listener hears of changes once the index shows them. Its functions may be nil, and must not block.
type Listener struct {
	// Route is called when a route's own object changes; after is nil if it is gone.
	// Redefined is false if nothing has changed that bears on routing or scaling, as with most status writes.
	Route func(ref keda.RouteRef, after *Resource, redefined bool)
	// Context is called when something that a route refers to changes.
	Context func(keda.RouteRef)
	// Scale is called when a ScaledObject changes, or the replicas of its workload.
	Scale func(namespace, scaledObject string)
}

type workloadKey struct {
	types.NamespacedName

	kind schema.GroupKind
}

func keyOf(namespace string, target keda.Target) workloadKey {
	return workloadKey{types.NamespacedName{Namespace: namespace, Name: target.Name}, target.GroupKind()}
}

// New returns an index that is empty until it runs.
func New() *Index {
	return &Index{
		synced:           make(chan struct{}),
		routes:           map[keda.RouteRef]*Resource{},
		scaledObjects:    map[types.NamespacedName]*ScaledObject{},
		services:         map[types.NamespacedName]*diagnose.Service{},
		endpoints:        map[types.NamespacedName]Endpoints{},
		workloads:        map[workloadKey]*diagnose.Workload{},
		routesByService:  multimap[types.NamespacedName, keda.RouteRef]{},
		routesByWorkload: multimap[workloadKey, keda.RouteRef]{},
		relatedTo:        multimap[keda.RouteRef, string]{},
		scaling:          multimap[workloadKey, string]{},
	}
}

// Synced is closed once every kind has been listed.
func (x *Index) Synced() <-chan struct{} { return x.synced }

// Listen tells the listener of every later change.
func (x *Index) Listen(listener Listener) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.listeners = append(x.listeners, &listener)
}

// Resource returns a route's object, or nil.
func (x *Index) Resource(ref keda.RouteRef) *Resource {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.routes[ref]
}

// Resources returns the objects of all routes, in no order.
func (x *Index) Resources() []*Resource {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.AppendSeq(make([]*Resource, 0, len(x.routes)), maps.Values(x.routes))
}

// Service returns a Service, or nil.
func (x *Index) Service(port route.ServicePort) *diagnose.Service {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.services[serviceName(port)]
}

// Endpoints counts a Service's endpoints.
func (x *Index) Endpoints(port route.ServicePort) Endpoints {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.endpoints[serviceName(port)]
}

func serviceName(port route.ServicePort) types.NamespacedName {
	return types.NamespacedName(port.ServiceKey())
}

// Workload returns a workload, or nil. If its kind is not watched, known is false.
func (x *Index) Workload(namespace string, target keda.Target) (workload *diagnose.Workload, known bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	key := keyOf(namespace, target)
	return x.workloads[key], watched(key.kind)
}

// KEDAMissing reports whether the cluster lacks the kind ScaledObject.
func (x *Index) KEDAMissing() bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.kedaMissing
}

// Stored returns a ScaledObject with what is needed to edit it, or nil.
func (x *Index) Stored(namespace, name string) *ScaledObject {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.scaledObjects[types.NamespacedName{Namespace: namespace, Name: name}]
}

// ScaledObject returns a ScaledObject, or nil.
func (x *Index) ScaledObject(namespace, name string) *keda.ScaledObject {
	if stored := x.Stored(namespace, name); stored != nil {
		return stored.ScaledObject
	}
	return nil
}

// Related returns the ScaledObjects that name a route in a trigger or as their owner, by name.
func (x *Index) Related(ref keda.RouteRef) []*ScaledObject {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.named(ref.Key.Namespace, x.relatedTo[ref])
}

// Scaling returns the ScaledObjects that scale a workload, by name.
func (x *Index) Scaling(namespace string, target keda.Target) []*ScaledObject {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.named(namespace, x.scaling[keyOf(namespace, target)])
}

func (x *Index) named(namespace string, names []string) []*ScaledObject {
	found := make([]*ScaledObject, len(names))
	for i, name := range slices.Sorted(slices.Values(names)) {
		found[i] = x.scaledObjects[types.NamespacedName{Namespace: namespace, Name: name}]
	}
	return found
}

// Following returns the ScaledObjects whose triggers name a route.
func (x *Index) Following(ref keda.RouteRef) []*keda.ScaledObject {
	var following []*keda.ScaledObject
	for _, so := range x.Related(ref) {
		if slices.Contains(so.Routes(), ref) {
			following = append(following, so.ScaledObject)
		}
	}
	return following
}

// Triggered is Following for the routes of this key that exist, of either kind.
func (x *Index) Triggered(key route.Key) (objects []*keda.ScaledObject) {
	for _, kind := range []route.Kind{route.InterceptorRoute, route.HTTPScaledObject} {
		if ref := (keda.RouteRef{Kind: kind, Key: key}); x.Resource(ref) != nil {
			objects = append(objects, x.Following(ref)...)
		}
	}
	return objects
}

// Replicas returns how many replicas a ScaledObject's workload should have. For a
// kind that is not watched, it estimates that by the endpoints behind its routes.
func (x *Index) Replicas(so *keda.ScaledObject) (replicas int, exact bool) {
	if workload, known := x.Workload(so.Namespace, so.Target); workload != nil {
		return workload.Replicas, true
	} else if known {
		return 0, true
	}
	for _, ref := range so.Routes() {
		if resource := x.Resource(ref); resource != nil && resource.Route != nil {
			replicas = max(replicas, x.Endpoints(resource.Route.Target).Listed)
		}
	}
	return replicas, false
}
