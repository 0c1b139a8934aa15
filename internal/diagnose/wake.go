package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rouse.example/rouse/internal/keda"
)

const (
	// probeGrace is how long past its initial delay a readiness probe may fail
	// before that counts as stuck. An app that needs longer has a startup probe.
	probeGrace = 10 * time.Second
	// scheduleGrace covers the scheduler's first refusal while a volume is being bound.
	scheduleGrace = 2 * time.Second
	// mountGrace covers a ConfigMap or Secret that is applied just after its workload.
	mountGrace = 5 * time.Second
	// endpointGrace covers the way from a ready pod to its EndpointSlice.
	endpointGrace = 10 * time.Second
)

// Wake is a workload that should have pods, none of which serves.
type Wake struct {
	Target   keda.Target
	Workload *Workload
	// Pods are the workload's.
	Pods []corev1.Pod
	// Events returns events of the namespace that include those about the named
	// object. It is called only when pods and workload do not tell enough.
	Events func(name string) []corev1.Event
	Now    time.Time
}

// Finding says why the wake is stuck. It is nil while the pods are just starting.
func (w Wake) Finding() *Finding {
	pods := slices.DeleteFunc(slices.Clone(w.Pods), func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	})
	if len(pods) == 0 {
		return w.notCreated()
	}
	// The newest pod shows what the latest edit did.
	slices.SortFunc(pods, func(a, b corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	var newest *Finding
	for i := range pods {
		finding := w.podFinding(&pods[i])
		if finding == nil {
			return nil // One pod is enough to wake.
		}
		newest = cmp.Or(newest, finding)
	}
	return newest
}

// refusedPod matches what a controller puts before the API server's reason.
var refusedPod = regexp.MustCompile(`^.*?pods "[^"]*" is forbidden: `)

func (w Wake) notCreated() *Finding {
	message := w.Workload.CreateFailure
	if kind := w.Target.GroupKind().Kind; message == "" && kind != "Deployment" {
		message = w.lastEvent(kind, w.Target.Name, "FailedCreate")
	}
	if message == "" {
		return nil
	}
	cause := fmt.Sprintf("%s cannot create a pod: %s", w.Target, quote(refusedPod.ReplaceAllString(message, "")))
	if strings.Contains(message, "exceeded quota") || strings.Contains(message, "failed quota") {
		// Usage moves with every other pod of the namespace.
		cause, _, _ = strings.Cut(cause, ", used: ")
		return &Finding{OverQuota, cause, "raise the ResourceQuota, or fit the pod's requests and limits to it"}
	}
	return &Finding{PodRejected, cause, "change the pod template, or create what it refers to"}
}

func (w Wake) podFinding(pod *corev1.Pod) *Finding {
	for _, condition := range pod.Status.Conditions {
		age := w.Now.Sub(condition.LastTransitionTime.Time)
		switch {
		case condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable && age >= scheduleGrace:
			why, _, _ := strings.Cut(condition.Message, " preemption: ")
			return &Finding{Unschedulable, fmt.Sprintf("No node takes the pod of %s: %s", w.Target, quote(why)),
				"add capacity, or relax the pod's requests, node selector or tolerations"}
		case condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue && age >= endpointGrace:
			return &Finding{NoEndpoints, fmt.Sprintf("%s has a ready pod, but the Service lists none", w.Target),
				"make the Service's selector and targetPort match the pod"}
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if finding := w.containerFinding(pod, status); finding != nil {
			return finding
		}
	}
	return nil
}

func (w Wake) containerFinding(pod *corev1.Pod, status corev1.ContainerStatus) *Finding {
	container := fmt.Sprintf("Container %s of %s", status.Name, w.Target)
	if waiting := status.State.Waiting; waiting != nil {
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable":
			return &Finding{ImagePull, fmt.Sprintf("%s cannot get its image %q", container, status.Image),
				"check the image's name and tag, and the pod's imagePullSecrets"}
		case "CreateContainerConfigError", "CreateContainerError":
			why := strings.ReplaceAll(waiting.Message, fmt.Sprintf("%s_%s(%s)", pod.Name, pod.Namespace, pod.UID), w.Target.Name)
			return &Finding{ContainerNotCreated, fmt.Sprintf("%s cannot be created: %s", container, quote(why)),
				"change the pod template, or create what it refers to"}
		case "ContainerCreating", "PodInitializing":
			if w.Now.Sub(pod.CreationTimestamp.Time) < mountGrace {
				return nil
			}
			if why := w.lastEvent("Pod", pod.Name, "FailedMount"); strings.Contains(why, "not found") {
				return &Finding{ContainerNotCreated, fmt.Sprintf("%s cannot be created: %s", container, quote(why)),
					"create what the volume refers to"}
			}
		}
	}
	if exit := crash(status); exit != nil {
		fix := fmt.Sprintf("read its output with kubectl logs -n %s -l '%s' -c %s --previous", pod.Namespace, w.Workload.Selector, status.Name)
		if exit.Reason == "OOMKilled" {
			fix = "raise its memory limit"
		}
		return &Finding{CrashLoop, fmt.Sprintf("%s keeps exiting with code %d (%s)", container, exit.ExitCode, exit.Reason), fix}
	}
	if w.probeFailing(pod, status) {
		cause := container + " runs but fails its readiness probe"
		if _, why, ok := strings.Cut(w.lastEvent("Pod", pod.Name, "Unhealthy"), "Readiness probe failed: "); ok {
			cause += ": " + quote(podAddress.ReplaceAllString(why, "POD:"))
		}
		return &Finding{ProbeFailing, cause, "check the probe's port and path, or add a startupProbe if the app is only slow to start"}
	}
	return nil
}

// podAddress matches the host of host:port, which differs from pod to pod.
var podAddress = regexp.MustCompile(`(\d+\.\d+\.\d+\.\d+|\[[0-9a-f:]+\]):`)

// crash returns the last exit of a container that has been restarted and is not ready.
func crash(status corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	// One restart of a container that now runs may be the end of it.
	recovering := status.State.Running != nil && status.RestartCount < 2
	if status.Ready || recovering || status.LastTerminationState.Terminated == nil {
		return nil
	}
	return cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
}

func (w Wake) probeFailing(pod *corev1.Pod, status corev1.ContainerStatus) bool {
	if status.Ready || status.State.Running == nil || status.Started == nil || !*status.Started {
		return false
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		probe := container.ReadinessProbe
		if container.Name != status.Name || probe == nil {
			continue
		}
		due := time.Duration(probe.InitialDelaySeconds+probe.PeriodSeconds*(probe.SuccessThreshold-1))*time.Second + probeGrace
		// The event tells a probe that fails from one that has not run yet.
		return w.Now.Sub(status.State.Running.StartedAt.Time) >= due &&
			strings.HasPrefix(w.lastEvent("Pod", pod.Name, "Unhealthy"), "Readiness probe")
	}
	return false
}

func (w Wake) lastEvent(kind, name, reason string) string {
	return LastMessage(w.Events(name), func(event *corev1.Event) bool {
		return event.InvolvedObject.Kind == kind && event.InvolvedObject.Name == name && event.Reason == reason
	})
}
