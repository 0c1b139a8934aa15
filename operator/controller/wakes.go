package controller

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/operator/index"
)

const (
	// A wake's pods are listed at a tenth of its age, within these bounds. Most wakes are over before the first look.
	firstLook, lastLook = 2 * time.Second, 15 * time.Second
	// kedaPatience is how long requests may wait before KEDA is blamed for not raising the replicas.
	kedaPatience = 5 * time.Second
	// refusalPatience lets an app with no readiness probe open its port.
	refusalPatience = 5 * time.Second
)

// phase is what a route is waiting for.
type phase int

const (
	notWaiting phase = iota
	forResume
	forReplicas
	forPod
	forPort
)

// wake is a wait in progress.
type wake struct {
	phase       phase
	since, next time.Time
	finding     *diagnose.Finding
}

// wakes remembers the waits between reconciles. The queue lets one worker at a time have a route.
type wakes struct {
	mu     sync.Mutex
	byName map[keda.RouteRef]*wake
}

func newWakes() *wakes { return &wakes{byName: map[keda.RouteRef]*wake{}} }

func (w *wakes) forget(ref keda.RouteRef) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byName, ref)
}

// in returns the route's wait, which begins now if it was in another phase.
func (w *wakes) in(p phase, resource *index.Resource, now time.Time) *wake {
	w.mu.Lock()
	defer w.mu.Unlock()
	current, known := w.byName[resource.Ref]
	if known && current.phase == p {
		return current
	}
	current = &wake{phase: p, since: now, next: now.Add(firstLook)}
	if !known && wasStuckIn(p, storedStatus(resource)) {
		// An earlier leader has done the waiting; its finding must not flicker.
		current.since, current.next = now.Add(-max(kedaPatience, refusalPatience)), now
	}
	w.byName[resource.Ref] = current
	return current
}

// wasStuckIn reports whether a status may be about a wait in this phase.
func wasStuckIn(p phase, status routeStatus) bool {
	active := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionActive)
	if status.State != v1beta1.StateStuck || active == nil {
		return false
	}
	switch diagnose.Reason(active.Reason) {
	case diagnose.WakeNotStarted:
		return p == forReplicas
	case diagnose.ConnectionRefused:
		return p == forPort
	default:
		return p == forPod
	}
}

func (o *observation) phase() phase {
	replicas, _ := o.replicas()
	switch {
	case o.awake() && o.refused:
		return forPort
	case !o.waking():
		return notWaiting
	case replicas == 0 && o.chain.ScaledObject != nil && o.chain.ScaledObject.WakePausedBy != "":
		return forResume
	case replicas == 0:
		return forReplicas
	default:
		return forPod
	}
}

// diagnoseWake sets seen.stuck, and returns when to look again, or 0.
func (c *Controller) diagnoseWake(ctx context.Context, resource *index.Resource, seen *observation) time.Duration {
	p, now := seen.phase(), time.Now()
	if p == notWaiting {
		c.wakes.forget(resource.Ref)
		return 0
	}
	w, chain := c.wakes.in(p, resource, now), seen.chain
	age := now.Sub(w.since)
	if !now.Before(w.next) {
		w.next = now.Add(min(max(age/10, firstLook), lastLook))
		if p == forPod {
			c.lookAtPods(ctx, chain, w)
		}
	}
	switch {
	case p == forPod:
		seen.stuck = w.finding
	case p == forPort && age >= refusalPatience:
		seen.stuck = new(diagnose.Refused(chain.Route.Target, chain.Service))
	case p == forReplicas && age >= kedaPatience && chain.ScaledObject != nil && chain.Workload != nil:
		seen.stuck = new(diagnose.NotStarted(chain.ScaledObject))
	}
	return w.next.Sub(now)
}

// lookAtPods renews the wake's finding, unless the API server does not answer.
func (c *Controller) lookAtPods(ctx context.Context, chain diagnose.Chain, w *wake) {
	namespace, workload := chain.Route.Key.Namespace, *chain.Workload
	if workload.Selector == "" && chain.Service != nil {
		workload.Selector = labels.Set(chain.Service.Selector).String()
	}
	if workload.Selector == "" {
		return
	}
	// Resource version 0 is answered from the server's cache.
	pods, err := c.Client.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: workload.Selector, ResourceVersion: "0"})
	var finding *diagnose.Finding
	if err == nil {
		target, _ := chain.Target()
		finding = diagnose.Wake{
			Target: target, Workload: &workload, Pods: pods.Items, Now: time.Now(),
			Events: func(name string) []corev1.Event {
				about := fields.Set{"involvedObject.name": name, "type": corev1.EventTypeWarning}
				events, listErr := c.Client.Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: about.String()})
				if listErr != nil {
					err = listErr
					return nil
				}
				return events.Items
			},
		}.Finding()
	}
	if err != nil {
		c.Log.Warn("Cannot see why a wake takes long", "route", chain.Route.Key, "error", err)
		return
	}
	w.finding = finding
}
