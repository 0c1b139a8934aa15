// Package v1alpha1 holds the HTTPScaledObject kind.
//
// +kubebuilder:object:generate=true
// +groupName=http.keda.sh
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The names of HTTPScaledObject in the Kubernetes API.
var (
	GroupVersion             = schema.GroupVersion{Group: "http.keda.sh", Version: "v1alpha1"}
	HTTPScaledObjectKind     = GroupVersion.WithKind("HTTPScaledObject")
	HTTPScaledObjectResource = GroupVersion.WithResource("httpscaledobjects")
)

// AddToScheme registers HTTPScaledObject and its list.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &HTTPScaledObject{}, &HTTPScaledObjectList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
