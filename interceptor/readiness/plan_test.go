package readiness

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func httpProbe(path string) *corev1.Probe {
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("web")}}}
}

func execProbe() *corev1.Probe {
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}}
}

func running(name string) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		Name: name, ContainerID: "containerd://" + name,
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}},
	}
}

// startingPod runs one container that has not passed its readiness probe yet.
func startingPod() *corev1.Pod {
	return &corev1.Pod{
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "app", Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: 8080}}, ReadinessProbe: httpProbe("/ready"),
		}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "127.0.0.1", ContainerStatuses: []corev1.ContainerStatus{running("app")}},
	}
}

func addSidecar(pod *corev1.Pod, probe *corev1.Probe, ready bool) {
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{
		Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways), ReadinessProbe: probe,
		Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: 9090}},
	})
	status := running("sidecar")
	status.Ready = ready
	pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, status)
}

func setReady(pod *corev1.Pod) {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
}

func TestPlanLeavesToTheKubelet(t *testing.T) {
	for name, edit := range map[string]func(*corev1.Pod, *corev1.Container, *corev1.ContainerStatus){
		"exec readiness probe": func(_ *corev1.Pod, c *corev1.Container, _ *corev1.ContainerStatus) { c.ReadinessProbe = execProbe() },
		"exec startup probe":   func(_ *corev1.Pod, c *corev1.Container, _ *corev1.ContainerStatus) { c.StartupProbe = execProbe() },
		"HTTP probe with a host": func(_ *corev1.Pod, c *corev1.Container, _ *corev1.ContainerStatus) {
			c.ReadinessProbe.HTTPGet.Host = "localhost"
		},
		"TCP probe with a host": func(_ *corev1.Pod, c *corev1.Container, _ *corev1.ContainerStatus) {
			c.ReadinessProbe.ProbeHandler = corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Host: "localhost", Port: intstr.FromInt32(80)}}
		},
		"unknown port name": func(_ *corev1.Pod, c *corev1.Container, _ *corev1.ContainerStatus) { c.Ports = nil },
		"no probe":          func(_ *corev1.Pod, c *corev1.Container, _ *corev1.ContainerStatus) { c.ReadinessProbe = nil },
		"readiness gate": func(p *corev1.Pod, _ *corev1.Container, _ *corev1.ContainerStatus) {
			p.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/gate"}}
		},
		"host network": func(p *corev1.Pod, _ *corev1.Container, _ *corev1.ContainerStatus) { p.Spec.HostNetwork = true },
		"no IP":        func(p *corev1.Pod, _ *corev1.Container, _ *corev1.ContainerStatus) { p.Status.PodIP = "" },
		"not running":  func(_ *corev1.Pod, _ *corev1.Container, s *corev1.ContainerStatus) { s.State.Running = nil },
		"lost node":    func(_ *corev1.Pod, _ *corev1.Container, s *corev1.ContainerStatus) { s.Ready = true },
		"failed":       func(p *corev1.Pod, _ *corev1.Container, _ *corev1.ContainerStatus) { p.Status.Phase = corev1.PodFailed },
		"exec sidecar": func(p *corev1.Pod, _ *corev1.Container, _ *corev1.ContainerStatus) { addSidecar(p, execProbe(), false) },
		"second container without a status": func(p *corev1.Pod, _ *corev1.Container, _ *corev1.ContainerStatus) {
			p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: "late"})
		},
		"ready but terminating": func(p *corev1.Pod, _ *corev1.Container, _ *corev1.ContainerStatus) {
			setReady(p)
			p.DeletionTimestamp = new(metav1.Now())
		},
	} {
		t.Run(name, func(t *testing.T) {
			pod := startingPod()
			edit(pod, &pod.Spec.Containers[0], &pod.Status.ContainerStatuses[0])
			plan := PlanFor(pod)
			assert.False(t, plan.Ready)
			assert.False(t, plan.HasProbes())
		})
	}
}

func TestPlanTakesTheKubeletsWord(t *testing.T) {
	pod := startingPod()
	pod.Spec.Containers[0].StartupProbe = execProbe()
	pod.Status.ContainerStatuses[0].Started = new(true)
	addSidecar(pod, execProbe(), true)
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{Name: "migration"})

	plan := PlanFor(pod)
	require.Len(t, plan.containers, 1)
	assert.Nil(t, plan.containers[0].startup)
	assert.Equal(t, "127.0.0.1:8080", plan.containers[0].readiness.address.String())

	setReady(pod)
	assert.Equal(t, Plan{Ready: true}, PlanFor(pod))
}

func TestPlanContinuesOnlyInTheSameContainers(t *testing.T) {
	pod := startingPod()
	addSidecar(pod, httpProbe("/"), false)
	both := PlanFor(pod)
	assert.True(t, both.Equal(PlanFor(pod.DeepCopy())))

	pod.Status.InitContainerStatuses[0].Ready = true
	one := PlanFor(pod)
	assert.False(t, one.Equal(both))
	assert.True(t, one.Continues(both))
	assert.False(t, both.Continues(one), "the kubelet has withdrawn the sidecar")
	assert.False(t, one.Continues(Plan{Ready: true}), "the kubelet has withdrawn the pod")

	pod.Status.ContainerStatuses[0].ContainerID = "containerd://restarted"
	assert.False(t, PlanFor(pod).Continues(one))
}
