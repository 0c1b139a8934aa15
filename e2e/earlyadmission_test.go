//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rouse.example/rouse/e2e/harness"
)

const earlyReady = `.status.conditions[?(@.type=="Ready")].status`

// earlyApp is an app that the kubelet would find ready only after an hour: a
// startup probe runs on its timer alone. Any answer before then is early admission's.
func earlyApp(name string, edit func(*corev1.Container)) harness.App {
	return harness.App{Name: name, StartDelay: 500 * time.Millisecond, Edit: func(pod *corev1.PodSpec) {
		container := &pod.Containers[0]
		container.StartupProbe = &corev1.Probe{PeriodSeconds: 3600, TimeoutSeconds: 5, ProbeHandler: corev1.ProbeHandler{
			TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("http")},
		}}
		if edit != nil {
			edit(container)
		}
	}}
}

// earlyWake holds a request for a sleeping app, starts a pod, and waits until that runs.
func earlyWake(env *harness.Env, app harness.App) (held <-chan harness.Response, pod string) {
	env.T.Helper()
	client := env.Connect(harness.ProxyService, 8080)
	env.Deploy(app)
	env.Apply(faultRoute(app.Name, app.Name, "staticRoutes: [{rules: [{paths: [{value: /known}]}], response: {}, responseMode: Always}]"))
	client.WaitOK(app.Name+".test", "/known")
	held = client.GetLater(app.Name+".test", "/")
	env.Patch("Deployment", app.Name, "spec: {replicas: 1}")
	faultWaitPods(env, "app="+app.Name, 1)
	pod = env.Pods("app=" + app.Name)[0].Name
	env.WaitField("Pod", pod, ".status.phase", "Running")
	env.Eventually("the app to listen", func() error { _, err := env.PodGet(pod, 8080, "/"); return err })
	return held, pod
}

func earlyStaysHeld(env *harness.Env, held <-chan harness.Response) {
	env.T.Helper()
	select {
	case response := <-held:
		env.T.Fatalf("the request was not held: %+v", response)
	case <-time.After(3 * time.Second):
	}
}

func TestEarlyAdmission(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install()

	leftToKubelet := func(name string, edit func(*corev1.Probe)) func(*testing.T, *harness.Env) {
		return func(_ *testing.T, env *harness.Env) {
			held, _ := earlyWake(env, earlyApp(name, func(c *corev1.Container) { edit(c.ReadinessProbe) }))
			earlyStaysHeld(env, held)
		}
	}

	subtest(t, env, "admitted before the kubelet, and withdrawn when its probe fails", func(t *testing.T, env *harness.Env) {
		held, pod := earlyWake(env, earlyApp("quick", nil))
		require.NoError(t, (<-held).Check())
		assert.Equal(t, "False", env.Field("Pod", pod, earlyReady))

		env.Control(pod, "unready")
		env.Eventually("a request to be held", func() error {
			held = rouse.GetLater("quick.test", "/")
			select {
			case response := <-held:
				return fmt.Errorf("answered with %d", response.Status)
			case <-time.After(3 * time.Second):
				return nil
			}
		})
		env.Control(pod, "ready")
		response := <-held
		require.NoError(t, response.Check())
		assert.True(t, response.Cold)
	})

	subtest(t, env, "failing probe", func(t *testing.T, env *harness.Env) {
		held, pod := earlyWake(env, harness.App{Name: "failing", ReadyDelay: time.Hour})
		earlyStaysHeld(env, held)
		assert.Equal(t, "False", env.Field("Pod", pod, earlyReady), "the kubelet agrees")
	})

	subtest(t, env, "failing sidecar", func(_ *testing.T, env *harness.Env) {
		held, _ := earlyWake(env, harness.App{Name: "sidecar", Edit: func(pod *corev1.PodSpec) {
			sidecar := *pod.Containers[0].DeepCopy()
			sidecar.Name, sidecar.Ports, sidecar.RestartPolicy = "sidecar", nil, new(corev1.ContainerRestartPolicyAlways)
			sidecar.Args = []string{"-listen=:9080", "-admin=:9081", "-ready-delay=1h"}
			sidecar.ReadinessProbe.HTTPGet.Port = intstr.FromInt32(9080)
			pod.InitContainers = append(pod.InitContainers, sidecar)
		}})
		earlyStaysHeld(env, held)
	})

	subtest(t, env, "initial delay", func(t *testing.T, env *harness.Env) {
		held, _ := earlyWake(env, earlyApp("delayed", func(c *corev1.Container) { c.ReadinessProbe.InitialDelaySeconds = 8 }))
		require.NoError(t, (<-held).Check())
		started := env.Pods("app=delayed")[0].Status.ContainerStatuses[0].State.Running.StartedAt
		assert.GreaterOrEqual(t, time.Since(started.Time), 8*time.Second)
	})

	subtest(t, env, "exec probe", leftToKubelet("exec", func(p *corev1.Probe) {
		p.ProbeHandler = corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"/absent"}}}
	}))
	subtest(t, env, "probe with a host", leftToKubelet("host", func(p *corev1.Probe) { p.HTTPGet.Host = "127.0.0.1" }))

	subtest(t, env, "redirect is the kubelet's to judge", func(t *testing.T, env *harness.Env) {
		held, pod := earlyWake(env, harness.App{Name: "redirect", StartDelay: time.Second, ProbePeriod: 5, Edit: func(pod *corev1.PodSpec) {
			pod.Containers[0].ReadinessProbe.HTTPGet.Path = fmt.Sprint("/?status=", http.StatusMultipleChoices)
		}})
		require.NoError(t, (<-held).Check())
		assert.Equal(t, "True", env.Field("Pod", pod, earlyReady))
	})

	subtest(t, env, "readiness gate", func(t *testing.T, env *harness.Env) {
		held, pod := earlyWake(env, harness.App{Name: "gated", Edit: func(pod *corev1.PodSpec) {
			pod.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "e2e.test/gate"}}
		}})
		earlyStaysHeld(env, held)
		env.Kubectl("patch", "pod", pod, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "e2e.test/gate", "status": "True"}]}}`)
		require.NoError(t, (<-held).Check())
	})

	subtest(t, env, "no probe, and a port that opens late", func(t *testing.T, env *harness.Env) {
		held, _ := earlyWake(env, harness.App{Name: "bare", StartDelay: 2 * time.Second, Edit: func(pod *corev1.PodSpec) {
			pod.Containers[0].ReadinessProbe = nil
		}})
		require.NoError(t, (<-held).Check())
	})
}
