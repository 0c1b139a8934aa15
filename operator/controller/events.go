package controller

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/operator/index"
)

// Reasons of events that are not those of a condition.
const (
	eventCreated  = "ScaledObjectCreated"
	eventAdopted  = "ScaledObjectAdopted"
	eventOrphaned = "ScaledObjectOrphaned"
	eventDeleted  = "ScaledObjectDeleted"
)

func reference(resource *index.Resource) *corev1.ObjectReference {
	version := v1alpha1.GroupVersion
	if resource.Ref.Kind == route.InterceptorRoute {
		version = v1beta1.GroupVersion
	}
	key := resource.Ref.Key
	return &corev1.ObjectReference{APIVersion: version.String(), Kind: string(resource.Ref.Kind), Namespace: key.Namespace, Name: key.Name, UID: resource.UID}
}

// announce tells of a status's transitions, as events and, for faults and recoveries, in the log.
func (c *Controller) announce(resource *index.Resource, before, after routeStatus) {
	find := func(status routeStatus, kind string) *metav1.Condition {
		return cmp.Or(meta.FindStatusCondition(status.Conditions, kind), &metav1.Condition{})
	}
	tell := func(eventType string, condition *metav1.Condition) {
		c.events.record(reference(resource), eventType, condition.Reason, condition.Message)
	}
	log := c.Log.With("kind", resource.Ref.Kind, "route", resource.Ref.Key)
	wasReady, ready, active := find(before, v1beta1.ConditionReady), find(after, v1beta1.ConditionReady), find(after, v1beta1.ConditionActive)

	switch {
	case ready.Status == metav1.ConditionFalse && (wasReady.Status != ready.Status || wasReady.Reason != ready.Reason):
		tell(corev1.EventTypeWarning, ready)
		log.Warn("Route is not ready", "reason", ready.Reason, "message", ready.Message)
	case ready.Status == metav1.ConditionTrue && wasReady.Status != ready.Status:
		tell(corev1.EventTypeNormal, ready)
		if wasReady.Status == metav1.ConditionFalse {
			log.Info("Route is ready again")
		}
	}
	switch {
	case before.State == after.State || before.State == "" || after.State == v1beta1.StateWaking:
	case after.State != v1beta1.StateStuck:
		tell(corev1.EventTypeNormal, active)
	case active.Reason != ready.Reason:
		tell(corev1.EventTypeWarning, active)
		log.Warn("Route is stuck", "reason", active.Reason, "message", active.Message)
	}
}
