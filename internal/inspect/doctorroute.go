package inspect

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

// operatorReasons are the faults that only the operator can see, since they show in traffic or in its own writes.
var operatorReasons = []diagnose.Reason{diagnose.ConnectionRefused, diagnose.WakeNotStarted, diagnose.ScaledObjectConflict, diagnose.ScaledObjectRejected, route.ReasonHostConflict}

// checkRoute also returns the route's own ScaledObject, which it has checked too. With detailed, it names the sound links as well.
func (d *doctor) checkRoute(ctx context.Context, r *storedRoute, detailed bool) (*section, *keda.ScaledObject) {
	s := &section{object: r.String()}
	in := d.installationFor(r.Key.Namespace)
	if in == nil && d.scope.All && d.installationsErr == nil && len(d.installations) > 0 {
		s.found(Fail, unserved(Scope{Namespace: r.Key.Namespace}))
	}
	for _, problem := range r.problems {
		s.add(Fail, diagnose.Reason(problem.Reason), problem.String(), "")
	}
	if r.route == nil {
		return s, nil
	}
	d.checkEntrances(s, r.route, in, detailed)

	chain, w := d.chain(ctx, r, in)
	// A host conflict is among them for the user who cannot see the other namespace.
	reason := diagnose.Reason(r.ready.Reason)
	reported := r.ready.Status == metav1.ConditionFalse && slices.Contains(operatorReasons, reason) && !s.has(reason)
	if detailed && chain.Unreachable() == nil {
		s.ok("Service %s has that port and %s", r.route.Target.Short(), plural(d.readyEndpoints[r.route.Target.ServiceKey()], "ready endpoint"))
	}
	for _, finding := range chain.Findings() {
		if explained := reported && finding.Reason == diagnose.ScaledObjectPending; !explained && finding.Reason != diagnose.KEDANotInstalled {
			s.found(Fail, d.notReady(ctx, chain.ScaledObject, &finding))
		}
	}
	if reported {
		message, _, _ := strings.Cut(r.ready.Message, ". Also: ")
		s.add(Fail, reason, message, "")
	}
	d.checkMesh(s, in, w)
	if chain.ScaledObject != nil {
		if detailed && diagnose.Readiness(chain.ScaledObject) == nil {
			s.ok("ScaledObject %s is ready", chain.ScaledObject.Name)
		}
		d.checkScaling(ctx, s, chain.ScaledObject, w)
	}
	// Pods that no Service leads to have been explained already.
	d.checkPods(ctx, s, chain.ScaledObject, w, chain.Serving() || chain.Unreachable() != nil && w.Workload != nil && w.Running > 0)
	if len(s.Results) == 0 {
		s.ok("Routes to Service %s", r.route.Target.Short())
	}
	return s, chain.ScaledObject
}

func (d *doctor) chain(ctx context.Context, r *storedRoute, in *installation) (diagnose.Chain, workload) {
	chain := diagnose.Chain{
		Route:              r.route,
		Service:            d.service(r.route.Target),
		HasEndpoints:       d.readyEndpoints[r.route.Target.ServiceKey()] > 0,
		AllowExternalNames: in.enabled("ROUSE_ALLOW_EXTERNAL_NAMES", false),
		KEDAMissing:        d.kedaMissing,
	}
	if r.route.Fallback != nil {
		chain.Fallback = d.service(*r.route.Fallback)
	}
	chain.ScaledObject = d.scaler(ctx, r, chain.Service)
	var w workload
	if target, ok := chain.Target(); ok {
		w = d.workload(ctx, r.Key.Namespace, target)
		chain.Workload, chain.WorkloadUnreadable = w.Workload, w.err != nil
	}
	return chain, w
}
