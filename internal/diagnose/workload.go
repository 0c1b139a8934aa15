package diagnose

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Workload is what the diagnoses need of anything with a scale subresource.
type Workload struct {
	Created time.Time
	// Replicas is how many pods it should have.
	Replicas int
	// Running is how many are ready or, if the kind does not say, exist.
	Running int
	// Selector finds its pods; it is empty if the kind does not publish one.
	Selector string
	// Template is nil for kinds that are known only by their scale subresource.
	Template *Template
	// CreateFailure is why pods cannot be created, if the workload's status says.
	CreateFailure string
}

// Template is what a Service must agree with in a workload's pods.
type Template struct {
	Labels    map[string]string
	PortNames []string
}

// FromDeployment keeps what the diagnoses need of a Deployment.
func FromDeployment(d *appsv1.Deployment) *Workload {
	w := fromTemplate(&d.ObjectMeta, d.Spec.Replicas, d.Spec.Selector, &d.Spec.Template)
	w.Running = int(d.Status.ReadyReplicas)
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			w.CreateFailure = condition.Message
		}
	}
	return w
}

// FromStatefulSet keeps what the diagnoses need of a StatefulSet.
func FromStatefulSet(s *appsv1.StatefulSet) *Workload {
	w := fromTemplate(&s.ObjectMeta, s.Spec.Replicas, s.Spec.Selector, &s.Spec.Template)
	w.Running = int(s.Status.ReadyReplicas)
	return w
}

// FromScale describes a workload of any other kind.
func FromScale(s *autoscalingv1.Scale) *Workload {
	return &Workload{Created: s.CreationTimestamp.Time, Replicas: int(s.Spec.Replicas), Running: int(s.Status.Replicas), Selector: s.Status.Selector}
}

func fromTemplate(meta *metav1.ObjectMeta, replicas *int32, selector *metav1.LabelSelector, pod *corev1.PodTemplateSpec) *Workload {
	template := &Template{Labels: pod.Labels}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, port := range container.Ports {
			if port.Name != "" {
				template.PortNames = append(template.PortNames, port.Name)
			}
		}
	}
	return &Workload{
		Created:  meta.CreationTimestamp.Time,
		Replicas: int(ptr.Deref(replicas, 1)),
		Selector: metav1.FormatLabelSelector(selector),
		Template: template,
	}
}
