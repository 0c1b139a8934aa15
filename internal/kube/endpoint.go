package kube

import (
	"cmp"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
)

// Serves reports whether an endpoint should get new requests. publishNotReadyAddresses forces Ready, but not Serving.
func Serves(e discoveryv1.Endpoint) bool {
	return ptr.Deref(e.Conditions.Ready, true) && ptr.Deref(e.Conditions.Serving, true) && !Terminating(e)
}

// Terminating reports whether an endpoint's pod is being stopped.
func Terminating(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Terminating, false) }

// PodOf identifies an endpoint's pod across slices and address families. The endpoint must have an address.
func PodOf(e discoveryv1.Endpoint) string {
	if e.TargetRef == nil {
		return e.Addresses[0]
	}
	return cmp.Or(string(e.TargetRef.UID), e.TargetRef.Name, e.Addresses[0])
}
