package diagnose

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// wakeOf describes pods that were created at second 0, by their statuses, as seen at the given second.
func wakeOf(t *testing.T, second int, event string, statuses ...string) Wake {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	w := Wake{Target: deployment("cart"), Workload: &Workload{Selector: "app=cart"}, Now: start.Add(time.Duration(second) * time.Second)}
	for i, status := range statuses {
		var pod corev1.Pod
		require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, `
metadata: {namespace: shop, name: cart-%d, creationTimestamp: &start "2026-01-01T00:00:00Z"}
spec: {containers: [{name: app, readinessProbe: {initialDelaySeconds: 20, periodSeconds: 10, successThreshold: 1}}]}
status: %s`, i, status), &pod))
		w.Pods = append(w.Pods, pod)
	}
	w.Events = func(name string) []corev1.Event {
		e := corev1.Event{InvolvedObject: corev1.ObjectReference{Kind: "Pod", Name: name}}
		require.NoError(t, yaml.Unmarshal([]byte(event), &e))
		return []corev1.Event{e}
	}
	return w
}

func TestWakeFindings(t *testing.T) {
	const (
		unschedulable = `{conditions: [{type: PodScheduled, reason: Unschedulable, lastTransitionTime: *start, message: "0/3 nodes are available: 3 Insufficient cpu. preemption: no"}]}`
		pulling       = `{containerStatuses: [{name: app, image: "cart:9", state: {waiting: {reason: ImagePullBackOff}}}]}`
		creating      = `{containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]}`
		unready       = `{containerStatuses: [{name: app, started: true, state: {running: {startedAt: *start}}}]}`
		starting      = `{containerStatuses: [{name: app, started: false, state: {running: {startedAt: *start}}}]}`
		ready         = `{conditions: [{type: Ready, status: "True", lastTransitionTime: *start}]}`
		probeFailed   = `{reason: Unhealthy, message: "Readiness probe failed: dial tcp 10.0.0.7:81: refused"}`
	)
	for name, c := range map[string]struct {
		wake  Wake
		want  Reason
		tells string
	}{
		"no pod yet":              {wakeOf(t, 60, ""), "", ""},
		"just refused by nodes":   {wakeOf(t, 1, "", unschedulable), "", ""},
		"unschedulable":           {wakeOf(t, 3, "", unschedulable), Unschedulable, "3 Insufficient cpu; add"},
		"image":                   {wakeOf(t, 1, "", pulling), ImagePull, `"cart:9"`},
		"one pod of two may work": {wakeOf(t, 60, "", pulling, creating), "", ""},
		"an evicted pod":          {wakeOf(t, 60, "", "{phase: Failed}", pulling), ImagePull, "cart:9"},
		"missing volume":          {wakeOf(t, 9, `{reason: FailedMount, message: secret "keys" not found}`, creating), ContainerNotCreated, `"keys"`},
		"slow volume":             {wakeOf(t, 9, `{reason: FailedMount, message: timed out}`, creating), "", ""},
		"within initial delay":    {wakeOf(t, 25, probeFailed, unready), "", ""},
		"probe":                   {wakeOf(t, 30, probeFailed, unready), ProbeFailing, "dial tcp POD:81: refused"},
		"probe has not run":       {wakeOf(t, 30, "", unready), "", ""},
		"startup probe":           {wakeOf(t, 300, probeFailed, starting), "", ""},
		"just ready":              {wakeOf(t, 1, "", ready), "", ""},
		"ready but not listed":    {wakeOf(t, 30, "", ready), NoEndpoints, "selector"},
		"init container crashes": {
			wakeOf(t, 5, "", `{initContainerStatuses: [{name: migrate, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 3, reason: Error}}}]}`),
			CrashLoop, "kubectl logs -n shop -l 'app=cart' -c migrate --previous",
		},
		"out of memory": {
			wakeOf(t, 5, "", `{containerStatuses: [{name: app, restartCount: 2, state: {running: {}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]}`),
			CrashLoop, "memory limit",
		},
		"restarted once": {wakeOf(t, 5, "", `{containerStatuses: [{name: app, restartCount: 1, state: {running: {}}, lastState: {terminated: {exitCode: 1}}}]}`), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			finding := c.wake.Finding()
			if c.want == "" {
				require.Nil(t, finding)
				return
			}
			require.NotNil(t, finding)
			require.Equal(t, c.want, finding.Reason)
			require.Contains(t, finding.Message(), c.tells)
		})
	}
}

func TestQuotaFindingDoesNotChangeWithPodOrUsage(t *testing.T) {
	finding := func(pod string, used int) *Finding {
		w := wakeOf(t, 5, "")
		w.Workload.CreateFailure = fmt.Sprintf(`pods %q is forbidden: exceeded quota: team, requested: cpu=2, used: cpu=%d, limited: cpu=9`, pod, used)
		return w.Finding()
	}
	require.Equal(t, OverQuota, finding("cart-a", 8).Reason)
	require.Equal(t, finding("cart-a", 8), finding("cart-b", 9))
}
