package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

// Chain is a valid route and what it refers to. A nil object does not exist.
type Chain struct {
	Route             *route.Route
	Service, Fallback *Service
	// AllowExternalNames is the installation's setting of that name.
	AllowExternalNames bool
	// HasEndpoints says that the Service has a ready endpoint.
	HasEndpoints bool
	// KEDAMissing says that the cluster does not have the kind ScaledObject.
	KEDAMissing bool
	// ScaledObject is the one that scales the route's own workload: see [Scaler].
	ScaledObject *keda.ScaledObject
	// Workload is the one that Target names.
	Workload *Workload
	// WorkloadUnreadable says that the Workload is nil for lack of rights or an answer, and may exist.
	WorkloadUnreadable bool
}

// Target names the workload that the route scales, if anything says which.
func (c Chain) Target() (keda.Target, bool) {
	if w := c.Route.Scaling.Workload; w != nil {
		return keda.Target{APIVersion: w.APIVersion, Kind: w.Kind, Name: w.Name}, true
	}
	if c.ScaledObject != nil {
		return c.ScaledObject.Target, true
	}
	return keda.Target{}, false
}

// Serving reports whether the Service has somewhere to send a request.
func (c Chain) Serving() bool {
	if c.Service != nil && c.Service.ExternalName {
		return c.AllowExternalNames // It has no endpoints to go by.
	}
	return c.HasEndpoints
}

// Findings lists the broken links, in the order in which a request meets them.
func (c Chain) Findings() []Finding {
	var findings []Finding
	for _, finding := range []*Finding{c.Unreachable(), c.workload(), c.scaledObject(), c.fallback()} {
		if finding != nil {
			findings = append(findings, *finding)
		}
	}
	return findings
}

// Unreachable says why requests cannot get to the route's Service and port, if they cannot.
func (c Chain) Unreachable() *Finding { return reach(c.Route.Target, c.Service, c.AllowExternalNames) }

func (c Chain) workload() *Finding {
	target, ok := c.Target()
	if !ok || c.WorkloadUnreadable {
		return nil
	}
	if c.Workload == nil {
		return &Finding{WorkloadNotFound, fmt.Sprintf("%s (%s) does not exist in namespace %s, or cannot be scaled", target, target.APIVersion, c.Route.Key.Namespace),
			"create it, or correct scaleTargetRef"}
	}
	if c.Service == nil || c.Workload.Template == nil {
		return nil
	}
	if label, found := c.Service.unselected(c.Workload.Template, c.Serving()); found {
		return &Finding{SelectorMismatch, fmt.Sprintf("Service %s selects %s, which the pods of %s do not have", c.Route.Target.Service, label, target),
			"correct the Service's selector, or scale the workload that it selects"}
	}
	// A serving Service proves that something, such as an injected sidecar, has the port.
	if name, found := c.Service.unknownTargetPort(c.Route.Target, c.Workload.Template); found && !c.Serving() {
		return &Finding{TargetPortNotFound, fmt.Sprintf("Service %s sends to targetPort %q, which no container of %s has", c.Route.Target.Service, name, target),
			"give a container port that name, or use its number"}
	}
	return nil
}

func (c Chain) scaledObject() *Finding {
	switch {
	case c.KEDAMissing:
		return new(NoKEDA())
	case c.ScaledObject == nil && c.Route.Scaling.Workload != nil:
		return &Finding{ScaledObjectPending, "The route's ScaledObject has not been created yet", "if this lasts, check that rouse's operator runs"}
	case c.ScaledObject == nil:
		key := keda.HTTPScaledObjectKey
		if c.Route.Kind == route.InterceptorRoute {
			key = keda.InterceptorRouteKey
		}
		return &Finding{ScaledObjectNotFound, "No ScaledObject scales on this route, so nothing wakes it",
			fmt.Sprintf("create one in namespace %s with an external-push trigger that has %s: %s", c.Route.Key.Namespace, key, c.Route.Key.Name)}
	}
	return Readiness(c.ScaledObject)
}

func (c Chain) fallback() *Finding {
	if c.Route.Fallback == nil {
		return nil
	}
	finding := reach(*c.Route.Fallback, c.Fallback, c.AllowExternalNames)
	if finding != nil {
		finding.Cause = "The fallback " + finding.Cause
	}
	return finding
}

// Readiness says why KEDA does not call a ScaledObject ready. It serves for any ScaledObject.
func Readiness(so *keda.ScaledObject) *Finding {
	switch {
	case so.Ready.Status == metav1.ConditionTrue:
		return nil
	case so.Ready.Reason == "":
		return &Finding{ScaledObjectPending, fmt.Sprintf("KEDA has not yet taken up ScaledObject %s", so.Name),
			"if this lasts, check that KEDA's operator runs and watches this namespace"}
	}
	return &Finding{ScaledObjectNotReady, fmt.Sprintf("KEDA says of ScaledObject %s: %s (%s)", so.Name, quote(so.Ready.Message), so.Ready.Reason),
		fmt.Sprintf("see the events in kubectl describe scaledobject -n %s %s", so.Namespace, so.Name)}
}

// Scaler picks, from the ScaledObjects whose triggers name a route, the one that
// scales the route's own workload; the others are workers that follow the route.
// The workload function may return nil.
func Scaler(r *route.Route, service *Service, naming []*keda.ScaledObject, workload func(keda.Target) *Workload) *keda.ScaledObject {
	own, generated := Chain{Route: r}.Target()
	naming = slices.DeleteFunc(slices.Clone(naming), func(so *keda.ScaledObject) bool {
		return generated && !so.Target.Same(own)
	})
	if len(naming) == 0 {
		return nil
	}
	const (
		selected = iota
		namedAlike
		possible
		unselected
		follower
	)
	ref := keda.RouteRef{Kind: r.Kind, Key: r.Key}
	rank := func(so *keda.ScaledObject) int {
		if w := workload(so.Target); service != nil && len(service.Selector) > 0 && w != nil && w.Template != nil {
			if _, found := service.unselected(w.Template, false); !found {
				return selected
			}
			if so.ScalesOn(ref) {
				return unselected
			}
		}
		switch {
		case !so.ScalesOn(ref):
			return follower
		case so.Name == r.Key.Name || so.Target.Name == r.Target.Service:
			return namedAlike
		default:
			return possible
		}
	}
	best := slices.MinFunc(naming, func(a, b *keda.ScaledObject) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name))
	})
	if rank(best) == follower {
		return nil
	}
	return best
}

// OldestKEDA is the oldest version that rouse works with.
const OldestKEDA = "2.17"

// NoKEDA is the finding for a cluster that does not have the kind ScaledObject.
func NoKEDA() Finding {
	return Finding{KEDANotInstalled, "The cluster has no ScaledObject resource", "install KEDA " + OldestKEDA + " or later"}
}

// Rejected is the finding for a generated ScaledObject that the API server or KEDA's webhook refused.
func Rejected(err error) Finding {
	return Finding{ScaledObjectRejected, "The cluster refused to " + quote(err.Error()), "change the route, or remove what stands in the way"}
}

// Pause says that an annotation keeps KEDA from waking the ScaledObject's workload, if one does.
func Pause(so *keda.ScaledObject) *Finding {
	if so.WakePausedBy == "" {
		return nil
	}
	holder := keda.Kind + " " + so.Name
	if so.Owner != nil && so.Owner.Kind == string(route.HTTPScaledObject) {
		holder = fmt.Sprintf("%s %s, or from %s if it was set there", so.Owner.Kind, so.Owner.Name, holder)
	}
	return &Finding{Paused, fmt.Sprintf("Scaling is paused, so no request wakes %s", so.Target),
		fmt.Sprintf("remove the annotation %s from %s", so.WakePausedBy, holder)}
}

// NotStarted is the finding for requests that have waited a while for KEDA to raise the replicas from zero.
func NotStarted(so *keda.ScaledObject) Finding {
	return Finding{WakeNotStarted, fmt.Sprintf("Requests are waiting, but KEDA has not scaled %s up", so.Target),
		fmt.Sprintf("check that KEDA's operator runs, that the trigger in ScaledObject %s is of type external-push, and that KEDA can reach its scalerAddress", so.Name)}
}

// Refused is the finding for ready pods that refuse the interceptors' connections. The Service may be nil.
func Refused(target route.ServicePort, service *Service) Finding {
	podPort := "the Service's targetPort"
	if service != nil {
		if port, err := target.Resolve(service.Ports); err == nil {
			podPort = "port " + portText(port.TargetPort.IntVal, port.TargetPort.StrVal)
		}
	}
	return Finding{ConnectionRefused, fmt.Sprintf("The ready pods of Service %s refuse connections on %s", target.Service, podPort),
		"set the Service's targetPort to the port that the app listens on, and have the app listen on all addresses, not only localhost"}
}
