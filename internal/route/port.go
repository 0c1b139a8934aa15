package route

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Resolve finds the TCP port of a Service that p names. The error says which ports there are.
func (p ServicePort) Resolve(ports []corev1.ServicePort) (corev1.ServicePort, error) {
	var choices []string
	var hint string
	for _, port := range ports {
		if port.Protocol != "" && port.Protocol != corev1.ProtocolTCP {
			continue
		}
		if p.PortName != "" && port.Name == p.PortName || p.PortName == "" && port.Port == p.Port {
			return port, nil
		}
		choice := strconv.Itoa(int(port.Port))
		if port.Name != "" {
			choice += fmt.Sprintf(" (%q)", port.Name)
		}
		choices = append(choices, choice)
		if port.TargetPort.IntVal == p.Port && port.TargetPort.StrVal == p.PortName {
			hint = ", which is the container's"
		}
	}
	wanted := strconv.Itoa(int(p.Port))
	if p.PortName != "" {
		wanted = strconv.Quote(p.PortName)
	}
	remedy := "add a TCP port to it"
	if len(choices) > 0 {
		remedy = "choose " + strings.Join(choices, " or ")
	}
	return corev1.ServicePort{}, fmt.Errorf("Service %s has no port %s%s; %s", p.ServiceKey(), wanted, hint, remedy) //nolint:staticcheck // Service is a kind's name.
}
