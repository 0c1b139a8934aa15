package discovery

import (
	"fmt"
	"math"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/route"
)

// externalNameRefused is the reason given for an ExternalName Service that the installation does not allow.
const externalNameRefused = "external-name"

// service is what matters of a Service.
type service struct {
	ports []corev1.ServicePort
	// selector is empty if the Service's endpoints are written by hand.
	selector string
	// clusterIP is invalid for headless and ExternalName Services.
	clusterIP    netip.Addr
	externalName string
	// ipv6 is the family to use for a pod that has both.
	ipv6 bool
	// salt goes before the identity of an endpoint that has no pod's UID, to make its session cookie hard to guess.
	salt string
}

func readService(from *corev1.Service) service {
	s := service{ports: from.Spec.Ports}
	if len(from.Spec.Selector) == 0 {
		s.salt = string(from.UID)
	}
	if from.Spec.Type == corev1.ServiceTypeExternalName {
		s.externalName = from.Spec.ExternalName
		return s
	}
	if ip, ok := parseRoutable(from.Spec.ClusterIP); ok {
		s.clusterIP = ip
	}
	s.selector = labels.Set(from.Spec.Selector).String()
	s.ipv6 = len(from.Spec.IPFamilies) > 0 && from.Spec.IPFamilies[0] == corev1.IPv6Protocol
	return s
}

// servicePort is the port of a Service that a route names.
type servicePort struct {
	name   string
	number int32
	target intstr.IntOrString
	h2c    bool
	// undeclared says that the Service is a mere DNS name with no ports, where any number is the pods' own.
	undeclared bool
}

// resolve finds a route's port on a Service, which is nil if it does not exist.
func (s *service) resolve(target route.ServicePort, allowExternal bool) (servicePort, *gate.Failure) {
	name := target.Namespace + "/" + target.Service
	switch {
	case s == nil:
		return servicePort{}, &gate.Failure{Reason: gate.ServiceNotFound, Detail: fmt.Sprintf("Service %s does not exist", name)}
	case s.externalName != "" && !allowExternal:
		return servicePort{}, &gate.Failure{Reason: externalNameRefused, Detail: fmt.Sprintf(
			"Service %s is an ExternalName, which leads out of the namespace; name a Service with pods, or set ROUSE_ALLOW_EXTERNAL_NAMES", name)}
	case len(s.ports) == 0 && target.Port > 0 && target.Port <= math.MaxUint16:
		return servicePort{number: target.Port, target: intstr.FromInt32(target.Port), undeclared: true}, nil
	}
	port, err := target.Resolve(s.ports)
	if err != nil {
		return servicePort{}, &gate.Failure{Reason: gate.PortNotFound, Detail: err.Error()}
	}
	if port.TargetPort.IntVal == 0 && port.TargetPort.StrVal == "" {
		port.TargetPort = intstr.FromInt32(port.Port)
	}
	return servicePort{
		name: port.Name, number: port.Port, target: port.TargetPort,
		h2c: ptr.Deref(port.AppProtocol, "") == "kubernetes.io/h2c",
	}, nil
}

// backend is a pod's address on this port.
func (p servicePort) backend(ip netip.Addr, number int32, pod string) gate.Backend {
	return gate.Backend{Address: joinAddress(ip, number), Pod: pod, H2C: p.h2c}
}

func joinAddress(ip netip.Addr, port int32) string {
	return netip.AddrPortFrom(ip, uint16(port)).String() //nolint:gosec // the API server validates ports
}
