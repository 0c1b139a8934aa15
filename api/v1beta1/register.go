// Package v1beta1 holds the InterceptorRoute kind, and the types that it shares with HTTPScaledObject.
//
// +kubebuilder:object:generate=true
// +groupName=http.keda.sh
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The names of InterceptorRoute in the Kubernetes API.
var (
	GroupVersion             = schema.GroupVersion{Group: "http.keda.sh", Version: "v1beta1"}
	InterceptorRouteKind     = GroupVersion.WithKind("InterceptorRoute")
	InterceptorRouteResource = GroupVersion.WithResource("interceptorroutes")
)

// AddToScheme registers InterceptorRoute and its list.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &InterceptorRoute{}, &InterceptorRouteList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
