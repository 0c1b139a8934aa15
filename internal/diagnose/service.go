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

// reach says why requests cannot get to that port of the Service, which is nil if it does not exist.
func reach(target route.ServicePort, service *Service, allowExternalNames bool) *Finding {
	name := target.ServiceKey()
	switch {
	case service == nil:
		return &Finding{ServiceNotFound, fmt.Sprintf("Service %s does not exist", name), "create it, or correct the name in the route"}
	case service.ExternalName && !allowExternalNames:
		return &Finding{ServiceExternalName, fmt.Sprintf("Service %s is an ExternalName, which leads out of the namespace", name),
			"name the Service that selects the app's pods"}
	case len(service.Ports) == 0 && target.Port != 0:
		return nil // It is a mere DNS name, and the number is the pods' own.
	}
	if _, err := target.Resolve(service.Ports); err != nil {
		cause, fix, _ := strings.Cut(err.Error(), "; ")
		return &Finding{PortNotFound, cause, fix}
	}
	return nil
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
	port, err := target.Resolve(s.Ports)
	if err != nil || len(s.Selector) == 0 || port.TargetPort.Type != intstr.String || slices.Contains(template.PortNames, port.TargetPort.StrVal) {
		return "", false
	}
	return port.TargetPort.StrVal, true
}
