package discovery

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"rouse.example/rouse/internal/cooldown"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/mirror"
	"rouse.example/rouse/internal/route"
)

// Meters tells which routes have requests, and whether an operator hears of them.
type Meters interface {
	Followed() bool
	InUse(since time.Time) []route.Key
}

// standIn keeps busy workloads awake whenever no operator is there to tell KEDA of their requests.
func (s *Source) standIn(ctx context.Context, services *directory) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		since := time.Now().Add(-2 * cooldown.Interval)
		if s.Ready() && !s.meters.Followed() && len(s.meters.InUse(since)) > 0 {
			s.coverOutage(ctx, services, since)
		}
	}, cooldown.Interval)
}

// coverOutage returns when an operator follows again, or ctx ends. ScaledObjects are watched only for so long.
func (s *Source) coverOutage(ctx context.Context, services *directory, since time.Time) {
	s.log.Warn("No operator follows this interceptor: busy workloads are kept awake, but sleeping ones cannot wake")
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, end := context.WithCancel(ctx)
	defer end()

	objects := &scaledObjects{byRoute: map[route.Key][]*keda.ScaledObject{}}
	objects.mirror = mirror.Mirror[*unstructured.Unstructured, follower]{Compact: readFollower, Apply: objects.apply}
	source := mirror.Select(s.clients.Dynamic.Resource(keda.ScaledObjects).Namespace(s.config.Namespace), "")
	tasks.Go(func() { objects.mirror.Run(ctx, source, &unstructured.Unstructured{}, s.log) })
	inUse := func(since time.Time) []route.Key { return s.awakeInUse(services, since) }
	keeper := &cooldown.Keeper{InUse: inUse, Following: objects.following, Client: s.clients.Dynamic, Log: s.log}
	tasks.Go(func() { keeper.Run(ctx, since) })

	followed := func(context.Context) (bool, error) { return s.meters.Followed(), nil }
	if wait.PollUntilContextCancel(ctx, cooldown.Interval, false, followed) == nil {
		s.log.Info("An operator follows this interceptor again")
	}
}

// awakeInUse leaves out sleeping routes: the next operator wakes those for the requests that KEDA has not heard of.
func (s *Source) awakeInUse(services *directory, since time.Time) (keys []route.Key) {
	table := s.table.Load()
	dependencies := func(key route.Key) []route.Key { return table.Lookup(key).Dependencies() }
	for key := range route.Reach(dependencies, s.meters.InUse(since)...) {
		if r := table.Lookup(key); r != nil && services.hasPods(r.Target) {
			keys = append(keys, key)
		}
	}
	return keys
}

// follower is what a keeper reads of a ScaledObject, and the routes that its triggers name.
type follower struct {
	object *keda.ScaledObject
	routes []keda.RouteRef
}

func readFollower(object *unstructured.Unstructured) follower {
	so, err := keda.FromUnstructured(object)
	if err != nil {
		return follower{}
	}
	return follower{&keda.ScaledObject{Namespace: so.Namespace, Name: so.Name, Cooldown: so.Cooldown, LastActive: so.LastActive}, so.Routes()}
}

// scaledObjects finds the ScaledObjects that follow a route.
type scaledObjects struct {
	mirror mirror.Mirror[*unstructured.Unstructured, follower]

	mu      sync.Mutex
	byRoute map[route.Key][]*keda.ScaledObject
}

func (s *scaledObjects) apply(changes []mirror.Change[follower]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range changes {
		if c.Before != nil {
			for _, ref := range c.Before.routes {
				s.byRoute[ref.Key] = slices.DeleteFunc(s.byRoute[ref.Key], func(so *keda.ScaledObject) bool { return so == c.Before.object })
			}
		}
		if c.After != nil {
			for _, ref := range c.After.routes {
				s.byRoute[ref.Key] = append(s.byRoute[ref.Key], c.After.object)
			}
		}
	}
}

func (s *scaledObjects) following(key route.Key) ([]*keda.ScaledObject, bool) {
	known := s.mirror.Synced()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.byRoute[key]), known
}
