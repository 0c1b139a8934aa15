package route

import (
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/api/v1beta1"
)

// FromUnstructured builds the route of a stored object of either kind.
//
// A wrong field is a problem, and the route does without it: a bad host matches
// nothing and a bad timeout is the installation's. The route is nil only if
// its spec cannot be read at all, or if it has more than MaxMatches.
func FromUnstructured(object *unstructured.Unstructured) (*Route, []Problem) {
	meta := metav1.ObjectMeta{
		Namespace:         object.GetNamespace(),
		Name:              object.GetName(),
		Annotations:       object.GetAnnotations(),
		CreationTimestamp: object.GetCreationTimestamp(),
	}
	b := newBuilder(Kind(object.GetKind()), &meta)
	switch b.route.Kind {
	case HTTPScaledObject:
		typed := v1alpha1.HTTPScaledObject{ObjectMeta: meta, Status: v1alpha1.HTTPScaledObjectStatus{RouteStatus: claimStatus(object)}}
		if decodeSpec(b, object, &typed.Spec) {
			return b.httpScaledObject(&typed)
		}
	case InterceptorRoute:
		typed := v1beta1.InterceptorRoute{ObjectMeta: meta, Status: claimStatus(object)}
		if decodeSpec(b, object, &typed.Spec) {
			return b.interceptorRoute(&typed)
		}
	default:
		b.invalid("kind", "%q is not %s or %s", b.route.Kind, HTTPScaledObject, InterceptorRoute)
	}
	return nil, b.problems
}

// decodeSpec skips the fields that have the wrong type, as an object stored under a laxer CRD may.
func decodeSpec[Spec any](b *builder, object *unstructured.Unstructured, spec *Spec) bool {
	err := decode(b.withoutMistyped("spec", object.Object["spec"], reflect.TypeFor[Spec]()), spec)
	if err != nil {
		b.report("spec", "%v", err)
	}
	return err == nil && !b.mistyped["spec"]
}

// claimStatus reads no more of the status than routing needs, so that nothing else in it can be in the way.
func claimStatus(object *unstructured.Unstructured) v1beta1.RouteStatus {
	var status struct {
		ObservedGeneration int64           `json:"observedGeneration"`
		Claims             []v1beta1.Claim `json:"claims"`
	}
	if err := decode(object.Object["status"], &status); err != nil {
		status.Claims = nil
	}
	return v1beta1.RouteStatus{ObservedGeneration: status.ObservedGeneration, Claims: status.Claims}
}

// decode goes through JSON, whose errors name the type found; those of the unstructured converter do not.
func decode(stored, into any) error {
	text, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
