package discovery

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var early = []string{"192.0.2.1:8080"}

// startingPod is pod "a" of Service web. It runs, and has not passed its probe.
func startingPod() *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: named("a"),
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "app", Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: 8080, Protocol: corev1.ProtocolTCP}},
			ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("web")}}},
		}}},
		Status: corev1.PodStatus{
			PodIP: "192.0.2.1", PodIPs: []corev1.PodIP{{IP: "192.0.2.1"}},
			ContainerStatuses: []corev1.ContainerStatus{{
				Name: "app", ContainerID: "first", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
			}},
		},
	}
	p.UID, p.Labels = "a", map[string]string{"app": "web"}
	return p
}

func readyPod() *corev1.Pod {
	return edited(startingPod(), func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	})
}

// waking runs a test in which a request waits for Service web.
func waking(t *testing.T, test func(*testing.T, *cluster)) {
	t.Helper()
	inCluster(t, direct, func(t *testing.T, c *cluster) {
		c.apply(newRoute("web", "web", ""), newService("web"))
		c.start()
		require.Zero(t, c.openWatches("pods"), "pods are watched only while requests wait")
		c.setWaiting(true)
		test(t, c)
	})
}

func TestEarlyPodIsProbedUntilTheSlicesTakeOver(t *testing.T) {
	waking(t, func(t *testing.T, c *cluster) {
		c.apply(startingPod())
		assert.Empty(t, c.addresses(web))
		c.report(true)
		admitted, _ := c.gate(web)
		assert.Equal(t, early, c.addresses(web))

		c.setWaiting(false)
		c.apply(newSlice("1", "web", 8080, with(at("a", "192.0.2.1"), false, false, false)))
		pass(time.Minute)
		assert.Equal(t, 1, c.report(true), "the kubelet has not agreed yet")

		c.apply(readyPod())
		assert.Zero(t, c.report(true))
		assert.Equal(t, early, c.addresses(web), "the slice lags behind the pod")

		c.apply(newSlice("1", "web", 8080, at("a", "192.0.2.1")))
		listed, _ := c.gate(web)
		assert.Equal(t, admitted, listed, "the gate must know it as the same pod")
		assert.Zero(t, c.openWatches("pods"))
	})
}

func TestReadyPodNeedNotWaitForItsSlice(t *testing.T) {
	waking(t, func(t *testing.T, c *cluster) {
		c.apply(readyPod())
		assert.Equal(t, early, c.addresses(web))
		c.apply(startingPod())
		assert.Empty(t, c.addresses(web), "the kubelet has withdrawn it")
	})
}

func TestEarlyPodIsWithdrawn(t *testing.T) {
	editPod := func(edit func(*corev1.Pod)) func(*cluster) {
		return func(c *cluster) { c.apply(edited(startingPod(), edit)) }
	}
	for name, event := range map[string]func(*cluster){
		"probe fails":        func(c *cluster) { c.report(false) },
		"pod is gone":        func(c *cluster) { c.remove(startingPod()) },
		"pod terminates":     editPod(func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }),
		"container restarts": editPod(func(p *corev1.Pod) { p.Status.ContainerStatuses[0].ContainerID = "second" }),
		"pod is replaced":    editPod(func(p *corev1.Pod) { p.UID = "b" }),
		"slice says terminating": func(c *cluster) {
			c.apply(newSlice("1", "web", 8080, with(at("a", "192.0.2.1"), false, false, true)))
		},
		"selector changes": func(c *cluster) {
			c.apply(edited(newService("web"), func(s *corev1.Service) { s.Spec.Selector["app"] = "other" }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			waking(t, func(t *testing.T, c *cluster) {
				c.apply(startingPod())
				c.report(true)
				require.Equal(t, early, c.addresses(web))
				event(c)
				assert.Empty(t, c.addresses(web))
			})
		})
	}
}

func TestProbingEndsWhenNobodyWaits(t *testing.T) {
	waking(t, func(t *testing.T, c *cluster) {
		c.apply(startingPod())
		c.setWaiting(false)
		pass(linger - time.Second)
		assert.Equal(t, 1, c.report(false))
		pass(2 * time.Second)
		assert.Zero(t, c.report(false))
		assert.Zero(t, c.openWatches("pods"))
	})
}

func TestPodWithAnUnroutableAddressIsNeverProbed(t *testing.T) {
	waking(t, func(t *testing.T, c *cluster) {
		c.apply(edited(startingPod(), func(p *corev1.Pod) { p.Status.PodIP = "127.0.0.1" }))
		assert.Zero(t, c.report(true))
	})
}

func TestServiceWithoutSelectorWatchesNoPods(t *testing.T) {
	waking(t, func(t *testing.T, c *cluster) {
		c.apply(edited(newService("web"), func(s *corev1.Service) { s.Spec.Selector = nil }))
		assert.Zero(t, c.openWatches("pods"))
	})
}
