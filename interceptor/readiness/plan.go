// Package readiness finds out that a pod is ready before the kubelet does, by
// running the pod's own startup and readiness probes at a short interval.
//
// [PlanFor] reads from a pod what is left to prove, and [Prober.Follow] proves it.
// The rules are those of the kubelet's pkg/kubelet/prober and pkg/probe. Whatever
// cannot be reproduced from outside the node is left to the kubelet.
package readiness

import (
	"net/netip"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Plan is what stands between a pod and its first request. The zero Plan means that only the kubelet can tell.
type Plan struct {
	// Ready says that the kubelet has found the pod ready.
	Ready bool

	// instances are the IDs of the pod's containers, which change when one restarts.
	instances  []string
	containers []container
}

// container holds the probes of a container that the kubelet has not found ready yet. Either may be nil.
type container struct {
	started            time.Time
	startup, readiness *probe
}

// PlanFor reads a pod's spec and status.
func PlanFor(pod *corev1.Pod) Plan {
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		return Plan{}
	}
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	}) {
		return Plan{Ready: true}
	}
	ip, err := netip.ParseAddr(pod.Status.PodIP)
	// On the host's network the address is the node's, where anything may answer.
	if err != nil || pod.Spec.HostNetwork || len(pod.Spec.ReadinessGates) > 0 {
		return Plan{}
	}

	var plan Plan
	statuses := slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
	for _, spec := range LongRunning(pod) {
		i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name })
		if i < 0 || statuses[i].State.Running == nil {
			return Plan{}
		}
		plan.instances = append(plan.instances, statuses[i].ContainerID)
		if statuses[i].Ready {
			continue
		}
		pending, ok := pendingProbes(&spec, &statuses[i], ip)
		if !ok {
			return Plan{}
		}
		plan.containers = append(plan.containers, pending)
	}
	return plan
}

// pendingProbes reports false if the container has no probe left to pass, or one that only the kubelet can run.
func pendingProbes(spec *corev1.Container, status *corev1.ContainerStatus, ip netip.Addr) (c container, ok bool) {
	c.started = status.State.Running.StartedAt.Time
	if spec.StartupProbe != nil && (status.Started == nil || !*status.Started) {
		if c.startup = newProbe(spec.StartupProbe, spec, ip); c.startup == nil {
			return c, false
		}
	}
	if spec.ReadinessProbe != nil {
		if c.readiness = newProbe(spec.ReadinessProbe, spec, ip); c.readiness == nil {
			return c, false
		}
	}
	return c, c.startup != nil || c.readiness != nil
}

// LongRunning returns a pod's containers and sidecars.
func LongRunning(pod *corev1.Pod) []corev1.Container {
	containers := slices.Clone(pod.Spec.Containers)
	for _, c := range pod.Spec.InitContainers {
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			containers = append(containers, c)
		}
	}
	return containers
}

// HasProbes reports whether [Prober.Follow] can decide. A pod that is unready
// although all of its containers are ready, as on a lost node, has none.
func (p Plan) HasProbes() bool { return len(p.containers) > 0 }

// Equal reports whether both plans call for the same probes.
func (p Plan) Equal(other Plan) bool { return reflect.DeepEqual(p, other) }

// Continues reports whether the probes that passed under the earlier plan still count under this one.
func (p Plan) Continues(earlier Plan) bool {
	return p.HasProbes() && earlier.HasProbes() &&
		len(p.containers) <= len(earlier.containers) && slices.Equal(p.instances, earlier.instances)
}
