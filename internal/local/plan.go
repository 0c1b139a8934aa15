package local

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"rouse.example/rouse/internal/route"
)

// What holds where neither a flag nor a manifest says otherwise.
const (
	defaultIdle   = 5 * time.Minute
	defaultMax    = 1
	defaultTarget = 100
)

// MaxProcesses bounds the processes of one app, whatever its routes allow.
const MaxProcesses = 1000

// soleService is the name of the app in a plan with no manifest.
const soleService = "app"

// Overrides replace what every route says. A zero field replaces nothing.
type Overrides struct {
	Idle        time.Duration
	Max, Target int
}

// Plan says which requests go to which command.
type Plan struct {
	Table *route.Table
	// Commands has the command of each Service, under its namespace and name.
	Commands map[route.Key]Command
	// Bodies has the data of each labelled ConfigMap.
	Bodies map[route.Key]map[string]string
	// H2C says that the commands speak HTTP/2 without TLS.
	H2C bool
}

// ForCommand returns the plan that gives every request to one command.
func ForCommand(command Command, overrides Overrides) *Plan {
	key := route.Key{Namespace: "default", Name: soleService}
	table, _ := route.Compile([]*route.Route{overrides.apply(&route.Route{
		Key: key, Kind: route.InterceptorRoute, Rules: []route.Rule{{}},
		Target:  route.ServicePort{Namespace: key.Namespace, Service: key.Name, Port: 80},
		Scaling: route.Scaling{Concurrency: defaultTarget},
	})}, route.Options{}) // one route has no conflicts
	return &Plan{Table: table, Commands: map[route.Key]Command{key: command}}
}

// ForRoutes returns the plan for routes from manifests. Commands are named by
// SERVICE or NAMESPACE/SERVICE; one that no route leads to is an error.
func ForRoutes(routes []*route.Route, commands map[string]Command, overrides Overrides) (*Plan, error) {
	if len(routes) == 0 {
		return nil, errors.New("the manifests hold no HTTPScaledObject or InterceptorRoute")
	}
	plan := &Plan{Commands: map[route.Key]Command{}}
	adjusted := make([]*route.Route, len(routes))
	names := map[string]bool{}
	for i, r := range routes {
		adjusted[i] = overrides.apply(r)
		for _, port := range portsOf(r) {
			service := port.ServiceKey()
			names[service.Name], names[service.String()] = true, false
			if command := commands[service.String()]; command != nil {
				plan.Commands[service] = command
			} else if command := commands[service.Name]; command != nil {
				plan.Commands[service] = command
			}
		}
	}
	choices := slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return !names[name] })
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		if _, known := names[name]; !known {
			return nil, fmt.Errorf("--app %s: no route leads to that Service; choose from %s", name, strings.Join(choices, ", "))
		}
	}
	if len(commands) == 0 {
		return nil, fmt.Errorf("say what to run, as in --app %s='COMMAND'", choices[0])
	}
	plan.Table, _ = route.Compile(adjusted, route.Options{}) // the caller has reported conflicts, with their files
	return plan, nil
}

// apply returns a copy of the route that has a Workload, even if a ScaledObject would supply that in a cluster.
func (o Overrides) apply(original *route.Route) *route.Route {
	r := *original
	workload := route.Workload{MaxReplicas: defaultMax, Cooldown: defaultIdle}
	if r.Scaling.Workload != nil {
		workload = *r.Scaling.Workload
	}
	workload.Cooldown = cmp.Or(o.Idle, workload.Cooldown)
	workload.MaxReplicas = min(cmp.Or(o.Max, workload.MaxReplicas), MaxProcesses)
	workload.MinReplicas = min(workload.MinReplicas, workload.MaxReplicas)
	if o.Target > 0 {
		r.Scaling = route.Scaling{Concurrency: o.Target}
	}
	r.Scaling.Workload = &workload
	return &r
}

func portsOf(r *route.Route) []route.ServicePort {
	if r.Fallback == nil {
		return []route.ServicePort{r.Target}
	}
	return []route.ServicePort{r.Target, *r.Fallback}
}
