package discovery

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"rouse.example/rouse/internal/kube"
)

// slice is what matters of an EndpointSlice.
type slice struct {
	service string
	ports   []slicePort
	ready   []endpoint
	// terminating lists pods that must get no new request, whatever else is known of them.
	terminating []string
	// starting says that it has pods which are neither.
	starting bool
}

// slicePort has the name of the Service's port, and the number on this slice's pods or 0.
type slicePort struct {
	name   string
	number int32
}

type endpoint struct {
	ip netip.Addr
	// pod is the pod's UID or, in a slice written by hand, whatever identifies the endpoint.
	pod string
}

func readSlice(from *discoveryv1.EndpointSlice) slice {
	s := slice{service: from.Labels[discoveryv1.LabelServiceName]}
	if from.AddressType == discoveryv1.AddressTypeFQDN {
		return s
	}
	for _, port := range from.Ports {
		if ptr.Deref(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			s.ports = append(s.ports, slicePort{ptr.Deref(port.Name, ""), ptr.Deref(port.Port, 0)})
		}
	}
	for _, e := range from.Endpoints {
		if len(e.Addresses) == 0 {
			continue
		}
		ip, ok := parseRoutable(e.Addresses[0])
		if !ok {
			continue
		}
		switch pod := kube.PodOf(e); {
		case kube.Terminating(e):
			s.terminating = append(s.terminating, pod)
		case kube.Serves(e):
			s.ready = append(s.ready, endpoint{ip, pod})
		default:
			s.starting = true
		}
	}
	return s
}

// parseRoutable refuses loopback, link-local, multicast and unspecified
// addresses, which lead to the interceptor itself or to its node's services.
func parseRoutable(text string) (netip.Addr, bool) {
	ip, err := netip.ParseAddr(text)
	return ip.Unmap(), err == nil && ip.Zone() == "" && ip.Unmap().IsGlobalUnicast()
}

// portNumber returns where this slice's pods serve a Service's port, or 0 if they do not.
func (s *slice) portNumber(port servicePort) int32 {
	if port.undeclared {
		return port.number
	}
	i := slices.IndexFunc(s.ports, func(p slicePort) bool { return p.name == port.name })
	if i < 0 {
		return 0
	}
	return cmp.Or(s.ports[i].number, port.target.IntVal)
}

// sliceSet is the slices of one Service.
type sliceSet []*slice

func (set sliceSet) with(s *slice) sliceSet {
	if s == nil {
		return set
	}
	return append(set, s)
}

func (set sliceSet) without(s *slice) sliceSet {
	return slices.DeleteFunc(set, func(member *slice) bool { return member == s })
}

// pods maps each pod that is ready to true, and each that is terminating to false.
func (set sliceSet) pods() map[string]bool {
	pods := map[string]bool{}
	for _, s := range set {
		for _, e := range s.ready {
			pods[e.pod] = true
		}
	}
	for _, s := range set {
		for _, pod := range s.terminating {
			pods[pod] = false
		}
	}
	return pods
}

func (set sliceSet) readyPods() (count int) {
	for _, ready := range set.pods() {
		if ready {
			count++
		}
	}
	return count
}
