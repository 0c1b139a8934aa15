package controller

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/operator/index"
)

// restFactor is how many times as long as a compilation took the next one waits,
// so that a flood of edits costs a bounded share of a core.
const restFactor = 9

// conflicts knows the problems between routes, which only compiling them all can find.
type conflicts struct {
	outdated chan struct{}
	latest   atomic.Pointer[map[keda.RouteRef]compiled]
}

// compiled is the result for one version of one route.
type compiled struct {
	uid        types.UID
	generation int64
	problems   []route.Problem
}

func newConflicts() *conflicts {
	c := &conflicts{outdated: make(chan struct{}, 1)}
	c.latest.Store(&map[keda.RouteRef]compiled{})
	return c
}

func (c *conflicts) outdate() {
	select {
	case c.outdated <- struct{}{}:
	default:
	}
}

// of returns a route's problems with others. If they are not current, run is about to report the route.
func (c *conflicts) of(resource *index.Resource) (problems []route.Problem, current bool) {
	result := (*c.latest.Load())[resource.Ref]
	return result.problems, result.uid == resource.UID && result.generation == resource.Generation
}

// run compiles whenever routes have changed, and reports those whose result is new.
func (c *conflicts) run(ctx context.Context, routes *index.Index, options route.Options, changed func(keda.RouteRef)) {
	for {
		began := time.Now()
		results := compile(routes.Resources(), options)
		before := *c.latest.Swap(&results)
		for ref, now := range results {
			if was := before[ref]; was.uid != now.uid || was.generation != now.generation || !slices.Equal(was.problems, now.problems) {
				changed(ref)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(restFactor * time.Since(began)):
		}
		select {
		case <-ctx.Done():
			return
		case <-c.outdated:
		}
	}
}

func compile(resources []*index.Resource, options route.Options) map[keda.RouteRef]compiled {
	results := make(map[keda.RouteRef]compiled, len(resources))
	routes := make([]*route.Route, 0, len(resources))
	for _, resource := range resources {
		results[resource.Ref] = compiled{uid: resource.UID, generation: resource.Generation}
		if resource.Route != nil {
			routes = append(routes, resource.Route)
		}
	}
	_, problems := route.Compile(routes, options)
	for _, problem := range problems {
		ref := keda.RouteRef{Kind: problem.Kind, Key: problem.Key}
		result := results[ref]
		result.problems = append(result.problems, problem)
		results[ref] = result
	}
	return results
}
