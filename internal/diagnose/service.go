package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rouse.example/rouse/internal/route"
)

// Service is what the diagnoses need of a Service.
type Service struct {
	ExternalName bool
	Selector     map[string]string
	Ports        []corev1.ServicePort
}

// FromService keeps what the diagnoses need of a Service.
func FromService(s *corev1.Service) *Service {
	return &Service{
		ExternalName: s.Spec.Type == corev1.ServiceTypeExternalName,
		Selector:     s.Spec.Selector,
		Ports:        s.Spec.Ports,
	}
}

// Reach says why requests cannot get to that port of the Service, which is nil if it does not exist.
func Reach(target route.ServicePort, service *Service) *Finding {
	name := target.Namespace + "/" + target.Service
	if service == nil {
		return &Finding{ServiceNotFound, fmt.Sprintf("Service %s does not exist", name), "create it, or correct the name in the route"}
	}
	if service.ExternalName {
		return &Finding{ServiceExternalName, fmt.Sprintf("Service %s is of type ExternalName, so it has no pods", name),
			"name the Service that selects the app's pods"}
	}
	if _, ok := service.port(target); ok {
		return nil
	}
	return &Finding{PortNotFound, fmt.Sprintf("Service %s has no port %s", name, portText(target.Port, target.PortName)), service.portChoices()}
}

func (s *Service) port(target route.ServicePort) (corev1.ServicePort, bool) {
	for _, p := range s.Ports {
		if p.Name == target.PortName && p.Name != "" || p.Port == target.Port {
			return p, true
		}
	}
	return corev1.ServicePort{}, false
}

func (s *Service) portChoices() string {
	var choices []string
	for _, port := range s.Ports {
		if port.Protocol != "" && port.Protocol != corev1.ProtocolTCP {
			continue
		}
		choice := fmt.Sprint(port.Port)
		if port.Name != "" {
			choice += fmt.Sprintf(" (%q)", port.Name)
		}
		choices = append(choices, choice)
	}
	if len(choices) == 0 {
		return "add a TCP port to the Service"
	}
	return "choose " + quote(strings.Join(choices, " or "))
}

// controllerLabels are put on pods by their controller, so no template has them.
var controllerLabels = []string{
	appsv1.DefaultDeploymentUniqueLabelKey, appsv1.ControllerRevisionHashLabelKey, appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel,
}

// unselected returns a label of the selector that the template's pods lack. With
// endpoints in the Service, one that is merely absent may come from a webhook.
func (s *Service) unselected(template *Template, hasEndpoints bool) (label string, found bool) {
	for _, key := range slices.Sorted(maps.Keys(s.Selector)) {
		value, present := template.Labels[key]
		if present && value != s.Selector[key] || !present && !hasEndpoints && !slices.Contains(controllerLabels, key) {
			return key + "=" + s.Selector[key], true
		}
	}
	return "", false
}

// unknownTargetPort returns the port's named targetPort if no container of the template has it.
func (s *Service) unknownTargetPort(target route.ServicePort, template *Template) (name string, found bool) {
	port, ok := s.port(target)
	if !ok || len(s.Selector) == 0 || port.TargetPort.Type != intstr.String || slices.Contains(template.PortNames, port.TargetPort.StrVal) {
		return "", false
	}
	return port.TargetPort.StrVal, true
}
