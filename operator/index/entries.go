package index

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/kube"
	"rouse.example/rouse/internal/route"
)

// Resource is one stored HTTPScaledObject or InterceptorRoute. It is immutable.
type Resource struct {
	Ref             keda.RouteRef
	UID             types.UID
	ResourceVersion string
	Generation      int64
	Deleting        bool
	Finalizers      []string

	// Route is nil if the object cannot be made sense of.
	Route *route.Route
	// Problems are those of the object alone.
	Problems []route.Problem

	// JSON is several times smaller than the structs, and only the leader decodes it.
	// Written is the labels, annotations and spec of an HTTPScaledObject.
	Written, Status json.RawMessage
}

// Counted reports whether the interceptors can count requests for the route.
// If they cannot, hearing of none says nothing about its app.
func (r *Resource) Counted() bool {
	return r.Route != nil && (len(r.Route.Rules) > 0 || len(r.Problems) == 0)
}

func compactRoute(obj *unstructured.Unstructured) Resource {
	r := Resource{
		Ref:             keda.RouteRef{Kind: route.Kind(obj.GetKind()), Key: route.Key{Namespace: obj.GetNamespace(), Name: obj.GetName()}},
		UID:             obj.GetUID(),
		ResourceVersion: obj.GetResourceVersion(),
		Generation:      obj.GetGeneration(),
		Deleting:        obj.GetDeletionTimestamp() != nil,
		Finalizers:      obj.GetFinalizers(),
		Status:          encode(obj.Object["status"]),
	}
	r.Route, r.Problems = route.FromUnstructured(obj)
	if obj.GetKind() == v1alpha1.HTTPScaledObjectKind.Kind {
		r.Written = written(obj)
	}
	return r
}

// ScaledObject is one stored ScaledObject. It is immutable.
type ScaledObject struct {
	*keda.ScaledObject

	UID             types.UID
	ResourceVersion string
	// Written is its labels, annotations, owners and spec.
	Written json.RawMessage
}

func compactScaledObject(obj *unstructured.Unstructured) ScaledObject {
	view, err := keda.FromUnstructured(obj)
	if err != nil {
		// It must still be seen to exist, so that no route takes its name.
		view = &keda.ScaledObject{
			Namespace: obj.GetNamespace(), Name: obj.GetName(),
			Ready: keda.Condition{Status: "False", Reason: "Undecodable", Message: err.Error()},
		}
	}
	return ScaledObject{ScaledObject: view, UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(), Written: written(obj)}
}

func written(obj *unstructured.Unstructured) json.RawMessage {
	annotations := obj.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	var kept unstructured.Unstructured
	kept.SetLabels(obj.GetLabels())
	kept.SetAnnotations(annotations)
	kept.SetOwnerReferences(obj.GetOwnerReferences())
	return encode(map[string]any{"metadata": kept.Object["metadata"], "spec": obj.Object["spec"]})
}

// encode cannot fail on values that came from JSON.
func encode(value any) json.RawMessage {
	text, _ := json.Marshal(value)
	return slices.Clip(text)
}

// Endpoints counts the endpoints of a Service. A dual-stack pod counts twice.
type Endpoints struct {
	// Listed leaves out pods that are being stopped.
	Listed, Ready int
}

type endpointSlice struct {
	Endpoints

	service string
}

func compactSlice(slice *discoveryv1.EndpointSlice) endpointSlice {
	s := endpointSlice{service: slice.Labels[discoveryv1.LabelServiceName]}
	for _, endpoint := range slice.Endpoints {
		if !kube.Terminating(endpoint) {
			s.Listed++
		}
		if kube.Serves(endpoint) {
			s.Ready++
		}
	}
	return s
}
