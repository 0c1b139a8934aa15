//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"rouse.example/rouse/e2e/harness"
)

func faultConnectPod(env *harness.Env, pod corev1.Pod, port string) *harness.Client {
	env.T.Helper()
	env.NeedsNode("it dials one interceptor")
	return env.ConnectTo(net.JoinHostPort(pod.Status.PodIP, port))
}

// faultWaitOpen waits until an interceptor has at least n open requests for a route.
func faultWaitOpen(env *harness.Env, admin *harness.Client, name string, n int) {
	env.T.Helper()
	env.Eventually(fmt.Sprint(n, " open requests for ", name), func() error {
		var queue map[string]struct{ Concurrency int }
		if err := json.Unmarshal([]byte(admin.Get("admin", "/queue").Body), &queue); err != nil {
			return err
		}
		if got := queue[env.Namespace+"/"+name].Concurrency; got < n {
			return fmt.Errorf("there are %d", got)
		}
		return nil
	})
}

// faultSleeper deploys an app that KEDA has put to sleep.
func faultSleeper(env *harness.Env, name string) {
	env.T.Helper()
	env.Deploy(harness.App{Name: name})
	env.Route(name, "")
	env.WaitCondition("HTTPScaledObject", name, "Ready", "True", "")
}

// The held request's wake is put off until the interceptor is draining.
func TestDrainingInterceptorFinishesEverything(t *testing.T) {
	env := harness.New(t)
	env.Install("interceptor.replicas.min=2")
	faultApp(env, harness.App{Name: "busy", Replicas: 1})
	faultSleeper(env, "sleeper")
	pause := func(value string) {
		env.Patch("HTTPScaledObject", "sleeper", "metadata: {annotations: {autoscaling.keda.sh/paused: "+value+"}}")
	}
	pause(`"true"`)
	env.WaitField("ScaledObject", "sleeper", `.status.conditions[?(@.type=="Paused")].status`, "True")

	pod := env.Pods(harness.InterceptorPods)[0]
	client, admin := faultConnectPod(env, pod, "8080"), faultConnectPod(env, pod, "9090")
	client.WaitOK("busy.test", "/")
	// The finalizer keeps the pod's exit code readable.
	env.Patch("Pod", pod.Name, "metadata: {finalizers: [e2e.test/keep]}")
	defer env.Patch("Pod", pod.Name, "metadata: {finalizers: null}")

	slow, stream := client.GetLater("busy.test", "/?delay=10s"), client.GetLater("busy.test", "/?stream=12s")
	held := client.GetLater("sleeper.test", "/")
	faultWaitOpen(env, admin, "busy", 2)
	faultWaitOpen(env, admin, "sleeper", 1)
	env.Delete("Pod", pod.Name)
	env.Eventually("the interceptor to turn unready", func() error {
		if got := admin.Get("admin", "/readyz"); got.Status != 503 {
			return fmt.Errorf("status %d, error %w", got.Status, got.Err)
		}
		return nil
	})

	require.NoError(t, (<-slow).Check())
	streamed := <-stream
	require.NoError(t, streamed.Check())
	assert.True(t, strings.HasSuffix(streamed.Body, "done\n"))
	assert.Empty(t, held)
	pause("null")
	require.NoError(t, (<-held).Check())
	env.WaitField("Pod", pod.Name, ".status.containerStatuses[0].state.terminated.exitCode", "0")
}

// A new interceptor that took traffic too soon would answer 404.
func TestInterceptorRolloutAndScaleInLoseNothing(t *testing.T) {
	env := harness.New(t)
	env.NeedsNode("a port forward ends with its pod")
	rouse := env.Install("interceptor.replicas.min=2")
	faultApp(env, harness.App{Name: "busy", Replicas: 1})
	load := startFaultLoad(env, rouse.Client, "busy")

	env.Patch("Deployment", harness.Interceptor, "spec: {template: {metadata: {annotations: {version: two}}}}")
	env.WaitRollout(harness.Interceptor)
	faultWaitPods(env, harness.InterceptorPods, 2)
	load.flows()
	env.Patch("Deployment", harness.Interceptor, "spec: {replicas: 1}")
	faultWaitPods(env, harness.InterceptorPods, 1)
	load.verify(0)
}

func TestFrozenOrKilledInterceptorHarmsOnlyItsConnections(t *testing.T) {
	env := harness.New(t)
	env.Install("interceptor.replicas.min=2")
	faultApp(env, harness.App{Name: "busy", Replicas: 1})
	faultSleeper(env, "download")
	faultSleeper(env, "sleeper")
	pods := env.Pods(harness.InterceptorPods)
	victim := faultConnectPod(env, pods[0], "8080")
	load := startFaultLoad(env, faultConnectPod(env, pods[1], "8080"), "busy")

	victim.WaitOK("download.test", "/")
	download := victim.GetLater("download.test", "/?stream=10m")
	faultWaitOpen(env, faultConnectPod(env, pods[0], "9090"), "download", 1)
	asleep := env.FieldIs("Deployment", "sleeper", ".spec.replicas", "0")
	awake := env.FieldIs("Deployment", "download", ".spec.replicas", "1")

	env.Signal(pods[0], "STOP")
	env.Consistently(15*time.Second, "no sleep and no wake, for twice the cooldown", func() error { return errors.Join(asleep(), awake()) })
	env.Signal(pods[0], "KILL")
	require.Error(t, (<-download).Err, "a stream that is cut must not look complete")

	env.WaitAsleep("download")
	require.NoError(t, asleep())
	load.verify(0)
}

func TestServiceAddressMode(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install("interceptor.directPodRouting=false")
	faultSleeper(env, "meshed")
	load := startFaultLoad(env, rouse.Client, "meshed")
	load.verify(0)
}
