package discovery

import (
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/internal/mirror"
	"rouse.example/rouse/internal/route"
)

// decoded is one stored resource. The route is nil if it cannot serve.
type decoded struct {
	route    *route.Route
	problems []route.Problem
}

func readRoute(object *unstructured.Unstructured) decoded {
	r, problems := route.FromUnstructured(object)
	return decoded{r, problems}
}

type routeID struct {
	kind route.Kind
	name types.NamespacedName
}

// routeSet gathers the routes of both kinds.
type routeSet struct {
	options route.Options
	log     *slog.Logger
	// changed holds a token while the routes may differ from those last compiled.
	changed chan struct{}
	// logged holds the last compilation's problems, so that each is logged once.
	logged map[route.Problem]struct{}

	mu     sync.Mutex
	routes map[routeID]*route.Route
}

func newRouteSet(options route.Options, log *slog.Logger) *routeSet {
	s := &routeSet{options: options, log: log, changed: make(chan struct{}, 1), routes: map[routeID]*route.Route{}}
	signal(s.changed)
	return s
}

func (s *routeSet) setter(kind route.Kind) func([]mirror.Change[decoded]) {
	return func(changes []mirror.Change[decoded]) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, c := range changes {
			s.set(routeID{kind, c.Name}, c.Before, c.After)
		}
	}
}

func (s *routeSet) set(id routeID, before, after *decoded) {
	if after == nil {
		after = &decoded{}
	}
	for _, problem := range after.problems {
		if before == nil || !slices.Contains(before.problems, problem) {
			s.warn(problem)
		}
	}
	switch known := s.routes[id]; {
	case reflect.DeepEqual(known, after.route): // most often a change of status
		after.route = known
		return
	case after.route == nil:
		delete(s.routes, id)
	default:
		s.routes[id] = after.route
	}
	signal(s.changed)
}

// compile returns the table of the present routes, and the ports that they lead to.
func (s *routeSet) compile() (*route.Table, map[route.ServicePort]struct{}) {
	s.mu.Lock()
	routes := slices.AppendSeq(make([]*route.Route, 0, len(s.routes)), maps.Values(s.routes))
	s.mu.Unlock()

	table, problems := route.Compile(routes, s.options)
	logged := make(map[route.Problem]struct{}, len(problems))
	for _, problem := range problems {
		if _, known := s.logged[problem]; !known {
			s.warn(problem)
		}
		logged[problem] = struct{}{}
	}
	s.logged = logged

	ports := make(map[route.ServicePort]struct{}, len(routes))
	for _, r := range table.Routes() {
		ports[r.Target] = struct{}{}
		if r.Fallback != nil {
			ports[*r.Fallback] = struct{}{}
		}
	}
	return table, ports
}

func (s *routeSet) warn(problem route.Problem) {
	s.log.Warn("A route has a problem", "kind", problem.Kind, "route", problem.Key.String(), "reason", problem.Reason, "problem", problem.String())
}
