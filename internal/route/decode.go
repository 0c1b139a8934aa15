package route

import (
	"encoding/json"
	"errors"
	"reflect"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/api/v1beta1"
)

// FromUnstructured builds the route of a stored object of either kind.
//
// A wrong field is a problem, and the route does without it: a bad host matches
// nothing and a bad timeout is the installation's. The route is nil only if
// a field has the wrong type, or if it has more than MaxMatches.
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
			return FromHTTPScaledObject(&typed)
		}
	case InterceptorRoute:
		typed := v1beta1.InterceptorRoute{ObjectMeta: meta, Status: claimStatus(object)}
		if decodeSpec(b, object, &typed.Spec) {
			return FromInterceptorRoute(&typed)
		}
	default:
		b.invalid("kind", "%q is not %s or %s", b.route.Kind, HTTPScaledObject, InterceptorRoute)
	}
	return nil, b.problems
}

// embeddedStruct matches the Go names that encoding/json puts among the field names of a path.
var embeddedStruct = regexp.MustCompile(`\.[A-Z]\w*`)

func decodeSpec[Spec any](b *builder, object *unstructured.Unstructured, spec *Spec) bool {
	err := decodeField(object, "spec", spec)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := "spec"
		if mismatch.Field != "" {
			field = embeddedStruct.ReplaceAllString("spec."+mismatch.Field, "")
		}
		b.invalid(field, "must be %s, not %s", describeType(mismatch.Type), mismatch.Value)
	} else if err != nil {
		b.invalid("spec", "%v", err)
	}
	return err == nil
}

// claimStatus reads no more of the status than routing needs, so that nothing else in it can be in the way.
func claimStatus(object *unstructured.Unstructured) v1beta1.RouteStatus {
	var status struct {
		ObservedGeneration int64           `json:"observedGeneration"`
		Claims             []v1beta1.Claim `json:"claims"`
	}
	if err := decodeField(object, "status", &status); err != nil {
		status.Claims = nil
	}
	return v1beta1.RouteStatus{ObservedGeneration: status.ObservedGeneration, Claims: status.Claims}
}

// decodeField goes through JSON, whose errors name the field; those of the unstructured converter do not.
func decodeField[T any](object *unstructured.Unstructured, name string, into *T) error {
	text, err := json.Marshal(object.Object[name])
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a map of fields"
	default:
		return "a whole number"
	}
}
