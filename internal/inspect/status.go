package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
)

// Status is the state of a scope's routes, and of its ScaledObjects that scale none of them.
type Status struct {
	Items []Item `json:"items"`
	// Warnings say why numbers are missing.
	Warnings []string `json:"warnings,omitempty"`
}

// Item is one route or ScaledObject. What is not known is nil or empty.
type Item struct {
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	Kind      string        `json:"kind"`
	State     v1beta1.State `json:"state"`
	// Reason and Message say what is wrong, if anything is.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`

	Hosts         []string `json:"hosts,omitempty"`
	Workload      string   `json:"workload,omitempty"`
	Replicas      *int     `json:"replicas"`
	ReadyReplicas *int     `json:"readyReplicas"`

	*Traffic

	Triggers []Reading `json:"triggers,omitempty"`
	Driver   string    `json:"driver,omitempty"`

	hostSummary string
}

// Traffic is a route's live demand.
type Traffic struct {
	Held            int     `json:"held"`
	InFlight        int     `json:"inFlight"`
	RatePerSecond   float64 `json:"ratePerSecond"`
	LastWakeSeconds float64 `json:"lastWakeSeconds,omitempty"`
}

const stateUnknown v1beta1.State = "Unknown"

// Status looks at a scope once.
func (c *Cluster) Status(ctx context.Context, scope Scope) (*Status, error) {
	var (
		routes                     []*storedRoute
		inv                        *inventory
		installations              []*installation
		routesErr, err, unreadable error
		group                      sync.WaitGroup
	)
	group.Go(func() { routes, routesErr = c.listRoutes(ctx, scope.filter()) })
	group.Go(func() { inv, err = c.inventory(ctx, scope) })
	group.Go(func() { installations, unreadable = c.installations(ctx, scope) })
	group.Wait()
	if err := cmp.Or(routesErr, err); err != nil {
		return nil, err
	}

	status := &Status{Items: []Item{}}
	var traffic map[keda.RouteRef]*Traffic
	if len(routes) > 0 {
		traffic, status.Warnings = c.traffic(ctx, scope, operators(scope, installations, unreadable, inv))
	}
	shown := map[*keda.ScaledObject]bool{}
	for _, r := range routes {
		item, so := inv.routeItem(ctx, r)
		item.Traffic, shown[so] = traffic[r.RouteRef], true
		status.Items = append(status.Items, item)
	}
	for _, so := range inv.scaledObjects {
		if !shown[so] {
			status.Items = append(status.Items, inv.scaledObjectItem(ctx, so))
		}
	}
	slices.SortStableFunc(status.Items, func(a, b Item) int { return cmp.Compare(a.Namespace, b.Namespace) })
	return status, nil
}

// operators returns the Services to ask for live numbers. A user who may not
// look for installations still finds them in the triggers.
func operators(scope Scope, installations []*installation, unreadable error, inv *inventory) []route.Key {
	var services []route.Key
	for _, in := range installations {
		if in.serves(scope) && !in.isAddOn() && in.scalerService.Name != "" {
			services = append(services, in.scalerService)
		}
	}
	if len(services) > 0 || unreadable == nil {
		return services
	}
	for _, so := range inv.scaledObjects {
		for _, trigger := range so.Triggers {
			service := serviceAt(trigger.Metadata[keda.ScalerAddressKey], kedaNamespace)
			_, ours := trigger.Route(so.Namespace)
			if ours && validation.IsDNS1123Label(service.Name) == nil && validation.IsDNS1123Label(service.Namespace) == nil && !slices.Contains(services, service) {
				services = append(services, service)
			}
		}
	}
	return services
}

func (c *Cluster) traffic(ctx context.Context, scope Scope, operators []route.Key) (map[keda.RouteRef]*Traffic, []string) {
	if len(operators) == 0 {
		return nil, []string{"no live numbers: found no rouse operator for " + scope.String()}
	}
	snapshots, errs := make([]scaling.Snapshot, len(operators)), make([]error, len(operators))
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for i, operator := range operators {
		group.Go(func() error { snapshots[i], errs[i] = c.demand(ctx, operator, scope.filter()); return nil })
	}
	_ = group.Wait()

	traffic := map[keda.RouteRef]*Traffic{}
	var warnings []string
	for i, snapshot := range snapshots {
		if errs[i] != nil {
			warnings = append(warnings, "no live numbers: "+errs[i].Error())
		}
		if len(snapshot.Silent) > 0 {
			warnings = append(warnings, fmt.Sprintf("live numbers may be low: %d of %d interceptors do not report to Service %s", len(snapshot.Silent), snapshot.Interceptors, operators[i]))
		}
		for _, d := range snapshot.Routes {
			ref := keda.RouteRef{Kind: d.Kind, Key: route.Key{Namespace: d.Namespace, Name: d.Name}}
			traffic[ref] = cmp.Or(traffic[ref], &Traffic{Held: d.Held, InFlight: d.InFlight, RatePerSecond: d.RatePerSecond, LastWakeSeconds: d.LastWakeSeconds})
		}
	}
	return traffic, warnings
}

// scaler returns the ScaledObject of a route's own workload, or nil. The Service helps to choose, and may be nil.
func (inv *inventory) scaler(ctx context.Context, r *storedRoute, service *diagnose.Service) *keda.ScaledObject {
	return diagnose.Scaler(r.route, service, inv.naming[r.RouteRef], func(target keda.Target) *diagnose.Workload {
		return inv.workload(ctx, r.Key.Namespace, target).Workload
	})
}

// routeItem also returns the ScaledObject that the item stands for, if there is one.
func (inv *inventory) routeItem(ctx context.Context, r *storedRoute) (Item, *keda.ScaledObject) {
	item := Item{State: stateUnknown}
	var so *keda.ScaledObject
	if r.route != nil {
		if so = inv.scaler(ctx, r, nil); so != nil {
			item = inv.scaledObjectItem(ctx, so)
		} else if target, ok := (diagnose.Chain{Route: r.route}).Target(); ok {
			item = inv.workloadItem(ctx, inv.workload(ctx, r.Key.Namespace, target))
		}
		item.Hosts, item.hostSummary = r.route.Hosts(), r.route.HostSummary()
	}
	item.Namespace, item.Name, item.Kind = r.Key.Namespace, r.Key.Name, string(r.Kind)

	// The operator knows more than can be seen from here, such as requests that wait in vain. But
	// its word for a healthy route outlives it, so the workload has the say on those.
	switch {
	case r.ready.Status == metav1.ConditionFalse:
		item.Reason, item.Message = r.ready.Reason, r.ready.Message
	case len(r.problems) > 0:
		item.Reason, item.Message = r.problems[0].Reason, r.problems[0].String()
	}
	if r.status.State == v1beta1.StateStuck || r.status.State != "" && item.State == stateUnknown {
		item.State = r.status.State
	}
	return item, so
}

func (inv *inventory) scaledObjectItem(ctx context.Context, so *keda.ScaledObject) Item {
	item := inv.workloadItem(ctx, inv.workload(ctx, so.Namespace, so.Target))
	item.Namespace, item.Name, item.Kind = so.Namespace, so.Name, keda.Kind
	item.Triggers = readings(so, inv.hpa(so))
	if item.Replicas != nil {
		item.Driver = driver(so, item.Triggers, *item.Replicas)
	}
	if pause := diagnose.Pause(so); pause != nil {
		item.blame(pause)
	} else if so.Ready.Status == metav1.ConditionFalse {
		if item.blame(diagnose.Readiness(so)); item.State == v1beta1.StateAsleep {
			item.State = v1beta1.StateStuck
		}
	}
	return item
}

func (inv *inventory) workloadItem(ctx context.Context, w workload) Item {
	item := Item{State: stateUnknown, Workload: w.target.Kind + "/" + w.target.Name}
	if w.Workload == nil {
		if w.err == nil {
			item.State, item.Reason, item.Message = v1beta1.StateStuck, string(diagnose.WorkloadNotFound), w.target.String()+" does not exist"
		}
		return item
	}
	item.Replicas, item.ReadyReplicas = &w.Replicas, &w.Running
	// Without the right to list pods, a stuck wake shows as one that lasts.
	stuck, _ := inv.stuck(ctx, w, w.Running > 0)
	item.blame(stuck)
	switch {
	case w.Replicas == 0:
		item.State = v1beta1.StateAsleep
	case w.Running > 0:
		item.State = v1beta1.StateAwake
	case stuck != nil:
		item.State = v1beta1.StateStuck
	default:
		item.State = v1beta1.StateWaking
	}
	return item
}

// blame keeps the first finding.
func (i *Item) blame(finding *diagnose.Finding) {
	if finding != nil && i.Reason == "" {
		i.Reason, i.Message = string(finding.Reason), finding.Message()
	}
}
