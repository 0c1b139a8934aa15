package controller

import (
	"fmt"
	"slices"
	"strings"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/operator/index"
)

// adoptAnnotation, on a ScaledObject, names the HTTPScaledObject that may take it over.
const adoptAnnotation = "http.keda.sh/adopt-by"

// claim is how strong a right a route has to a ScaledObject.
type claim int

const (
	foreign claim = iota
	// offered has the adopt annotation.
	offered
	// left was generated for this route, but does not have it as its owner.
	left
	owned
)

// candidates returns the ScaledObjects that may be the route's, or in its way.
func (c *Controller) candidates(resource *index.Resource) []*index.ScaledObject {
	key := resource.Ref.Key
	found := c.Index.Related(resource.Ref)
	if target, ok := (diagnose.Chain{Route: resource.Route}).Target(); ok {
		found = append(found, c.Index.Scaling(key.Namespace, target)...)
	}
	if so := c.Index.Stored(key.Namespace, shorten(key.Name)); so != nil {
		found = append(found, so)
	}
	return found
}

// strongest returns the ScaledObject that the route has the best right to, if it has a right to any.
func strongest(resource *index.Resource, candidates []*index.ScaledObject) (best *index.ScaledObject, right claim) {
	for _, so := range candidates {
		if claim := claimTo(so, resource); claim > right {
			best, right = so, claim
		}
	}
	return best, right
}

func claimTo(so *index.ScaledObject, resource *index.Resource) claim {
	name := resource.Ref.Key.Name
	if owner := so.Owner; owner != nil {
		switch {
		case owner.UID == resource.UID:
			return owned
		case owner.Kind == string(route.HTTPScaledObject) && owner.Name == name:
			return left // The route was made anew, or restored from a backup.
		default:
			return foreign
		}
	}
	annotations := decode(so.Written).GetAnnotations()
	switch {
	case so.Name == shorten(name) && annotations[managedFieldsAnnotation] != "", fromEarlyAddOn(so.ScaledObject, resource.Route):
		return left
	case annotations[adoptAnnotation] == name:
		return offered
	default:
		return foreign
	}
}

// fromEarlyAddOn recognises what the add-on generated up to v0.7: no owner to
// rely on, and a trigger that names the route by its hosts.
func fromEarlyAddOn(so *keda.ScaledObject, r *route.Route) bool {
	target, ok := diagnose.Chain{Route: r}.Target()
	if !ok || !so.Target.Same(target) || so.Name != r.Key.Name && so.Name != target.Name+"-app" || len(so.Triggers) != 1 {
		return false
	}
	trigger := so.Triggers[0]
	if _, current := trigger.Route(so.Namespace); current || trigger.Type != keda.ExternalPush {
		return false
	}
	return slices.ContainsFunc(strings.Split(trigger.Metadata["host"]+","+trigger.Metadata["hosts"], ","), func(host string) bool {
		host, _, _ = strings.Cut(strings.ToLower(host), ":")
		return slices.Contains(r.Hosts(), host)
	})
}

// obstacle says which ScaledObject, other than the route's own, has its workload or the name that it needs.
func obstacle(resource *index.Resource, target keda.Target, own *index.ScaledObject, candidates []*index.ScaledObject) *diagnose.Finding {
	name := resource.Ref.Key.Name
	for _, so := range candidates {
		var cause string
		switch {
		case own != nil && (so.Name == own.Name || own.Target.Same(target)):
			continue // Whoever came second is at fault.
		case so.Target.Same(target):
			cause = fmt.Sprintf("ScaledObject %s already scales %s, and is not this route's", so.Name, target)
		case own == nil && so.Name == shorten(name):
			cause = fmt.Sprintf("ScaledObject %s already exists, and is not this route's", so.Name)
		default:
			continue
		}
		fix := fmt.Sprintf("to keep it, give it a trigger for this route and annotate the route with %s: \"true\"", v1alpha1.SkipScaledObjectAnnotation)
		if so.Owner != nil {
			cause += fmt.Sprintf(" but belongs to %s %s", so.Owner.Kind, so.Owner.Name)
			fix = fmt.Sprintf("scale another workload, or scale this one with one hand-written ScaledObject and annotate its routes with %s: \"true\"", v1alpha1.SkipScaledObjectAnnotation)
		} else if own == nil {
			fix += fmt.Sprintf(", or to hand it to rouse, annotate it with %s: %s", adoptAnnotation, name)
		}
		return &diagnose.Finding{Reason: diagnose.ScaledObjectConflict, Cause: cause, Fix: fix}
	}
	return nil
}
