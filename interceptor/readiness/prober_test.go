package readiness

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// app stands in for a pod's answers to probes, by path.
type app struct {
	ready atomic.Bool

	mu      sync.Mutex
	passing map[string]bool
	probes  map[string]int
}

func follow(t *testing.T, pod *corev1.Pod, ready bool, passing ...string) *app {
	t.Helper()
	a := &app{passing: map[string]bool{}, probes: map[string]int{}}
	a.ready.Store(ready)
	for _, path := range passing {
		a.passing[path] = true
	}
	prober := NewProber()
	prober.passes = func(p *probe, _ context.Context) bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.probes[p.handler.HTTPGet.Path]++
		return a.passing[p.handler.HTTPGet.Path]
	}
	go prober.Follow(t.Context(), PlanFor(pod), ready, a.ready.Store)
	return a
}

func (a *app) set(path string, passing bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.passing[path] = passing
}

func (a *app) probed(path string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.probes[path]
}

func (a *app) readyAfter(d time.Duration) bool {
	time.Sleep(d)
	synctest.Wait()
	return a.ready.Load()
}

func TestPodIsAdmittedPromptlyAndWithdrawnOnOneFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := follow(t, startingPod(), false)
		assert.False(t, a.readyAfter(5*time.Second))
		a.set("/ready", true)
		assert.True(t, a.readyAfter(21*time.Millisecond))
		assert.True(t, a.readyAfter(time.Minute))
		a.set("/ready", false)
		assert.False(t, a.readyAfter(confirmInterval))
	})
}

func TestInitialDelayCountsFromTheContainersStart(t *testing.T) {
	for name, row := range map[string]struct{ started, wait time.Duration }{
		"started earlier":       {-2 * time.Second, 3 * time.Second},
		"node's clock is ahead": {time.Hour, 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pod := startingPod()
				pod.Spec.Containers[0].ReadinessProbe.InitialDelaySeconds = 5
				pod.Status.ContainerStatuses[0].State.Running.StartedAt = metav1.NewTime(time.Now().Add(row.started))
				a := follow(t, pod, false, "/ready")
				assert.False(t, a.readyAfter(row.wait-time.Millisecond))
				assert.Zero(t, a.probed("/ready"))
				assert.True(t, a.readyAfter(25*time.Millisecond))
			})
		})
	}
}

func TestSuccessThresholdNeedsAnUnbrokenRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod := startingPod()
		pod.Spec.Containers[0].ReadinessProbe.SuccessThreshold = 3
		a := follow(t, pod, false, "/ready")
		assert.False(t, a.readyAfter(confirmInterval))
		a.set("/ready", false)
		assert.False(t, a.readyAfter(confirmInterval))
		a.set("/ready", true)
		assert.False(t, a.readyAfter(2*confirmInterval))
		assert.True(t, a.readyAfter(confirmInterval/2))
		assert.Equal(t, 2+1+3, a.probed("/ready"))
	})
}

func TestStartupProbeComesFirstAndPassesOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod := startingPod()
		pod.Spec.Containers[0].StartupProbe = httpProbe("/started")
		a := follow(t, pod, false, "/ready")
		assert.False(t, a.readyAfter(time.Second))
		assert.Zero(t, a.probed("/ready"))
		a.set("/started", true)
		assert.True(t, a.readyAfter(15*time.Millisecond))
		a.set("/started", false)
		assert.True(t, a.readyAfter(time.Second))
	})
}

func TestEveryContainerMustPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod := startingPod()
		addSidecar(pod, httpProbe("/sidecar"), false)
		a := follow(t, pod, false, "/ready")
		assert.False(t, a.readyAfter(time.Second))
		a.set("/sidecar", true)
		assert.True(t, a.readyAfter(15*time.Millisecond))
	})
}

func TestAdmittedPodStaysAdmittedUnderANewPlan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod := startingPod()
		pod.Spec.Containers[0].StartupProbe = httpProbe("/started")
		pod.Spec.Containers[0].ReadinessProbe.SuccessThreshold = 3
		assert.True(t, follow(t, pod, true, "/ready").readyAfter(0))
	})
}

func TestProbingIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := follow(t, startingPod(), false)
		a.readyAfter(5 * time.Minute)
		before := a.probed("/ready")
		a.readyAfter(10 * time.Second)
		assert.Equal(t, 40, a.probed("/ready")-before, "a pod that never starts")

		var probes atomic.Int64
		prober := NewProber()
		prober.passes = func(*probe, context.Context) bool { probes.Add(1); return false }
		for range 500 {
			go prober.Follow(t.Context(), PlanFor(startingPod()), false, func(bool) {})
		}
		a.readyAfter(2 * time.Second)
		assert.InDelta(t, 2*maxRate, probes.Load(), maxRate/5, "500 pods at once")
	})
}
