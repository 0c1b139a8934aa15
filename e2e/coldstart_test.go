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

	"rouse.example/rouse/e2e/harness"
)

// coldStartRoute applies an InterceptorRoute for the app NAME, and the ScaledObject that its user would write.
func coldStartRoute(env *harness.Env, rouse *harness.Rouse, name, spec string) {
	env.Apply(fmt.Sprintf(`
apiVersion: http.keda.sh/v1beta1
kind: InterceptorRoute
metadata: {name: %[1]s}
spec:
  target: {service: %[1]s, portName: http}
  rules: [{hosts: [%[1]s.test]}]
  scalingMetric: {concurrency: {targetValue: 100}}
  staticRoutes:
    - {rules: [{paths: [{value: /known}]}], response: {body: known}, responseMode: Always}
    - {rules: [{paths: [{value: /check}]}], response: {body: asleep}}
  %[3]s
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: %[1]s}
spec:
  scaleTargetRef: {name: %[1]s}
  pollingInterval: 2
  cooldownPeriod: 5
  triggers:
    - type: external-push
      metadata: {scalerAddress: %[2]q, interceptorRoute: %[1]s}
`, name, rouse.ScalerAddress, spec))
	rouse.WaitOK(name+".test", "/known")
	env.WaitCondition("ScaledObject", name, "Ready", "True", "")
}

func TestColdStartFeatures(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install()
	env.Deploy(harness.App{Name: "standby", Replicas: 2})
	env.Route("standby", "replicas: {min: 2, max: 2}\nsessionPersistence: {type: Cookie}")

	subtest(t, env, "one placeholder wakes the app and health checks do not keep it awake", func(t *testing.T, env *harness.Env) {
		env.Deploy(harness.App{Name: "gallery"})
		env.Apply(`
apiVersion: v1
kind: ConfigMap
metadata: {name: pages, labels: {http.keda.sh/response-body: "true"}}
data: {wait.html: "<p>One moment</p>"}`)
		coldStartRoute(env, rouse, "gallery", `coldStart: {placeholder: {response: {headers: {Refresh: "5"}, bodyFromConfigMap: {name: pages, key: wait.html}}}}`)
		checks := rouse.Send(harness.Load{Host: "gallery.test", Target: "/check", Clients: 1, Pause: 200 * time.Millisecond})
		assert.Equal(t, "asleep", rouse.Get("gallery.test", "/check").Body)
		env.Consistently(3*time.Second, "health checks wake nothing", env.FieldIs("Deployment", "gallery", ".spec.replicas", "0"))

		placeholder := rouse.Get("gallery.test", "/")
		assert.Equal(t, http.StatusServiceUnavailable, placeholder.Status)
		assert.Equal(t, "<p>One moment</p>", placeholder.Body)
		assert.Equal(t, "5", placeholder.Header.Get("Refresh"))
		assert.Equal(t, "text/html; charset=utf-8", placeholder.Header.Get("Content-Type"))
		env.WaitField("Deployment", "gallery", ".spec.replicas", "1")
		assert.NotEmpty(t, rouse.WaitOK("gallery.test", "/").Pod)
		assert.NotEmpty(t, rouse.Get("gallery.test", "/check").Pod, "the app answers its health check")
		env.WaitAsleep("gallery")
		assert.Empty(t, checks.Stop().Failed)
	})

	subtest(t, env, "the fallback is reached past a placeholder", func(t *testing.T, env *harness.Env) {
		env.Deploy(harness.App{Name: "broken", ReadyDelay: time.Hour})
		coldStartRoute(env, rouse, "broken", `coldStart: {placeholder: {response: {body: wait}}, fallback: {service: {name: standby, port: 8080}}}
  timeouts: {readiness: 3s}`)
		assert.Equal(t, "wait", rouse.Get("broken.test", "/").Body)
		response := rouse.WaitOK("broken.test", "/")
		assert.Contains(t, response.Pod, "standby")
		assert.Empty(t, response.Header.Get("X-KEDA-HTTP-Cold-Start"))
	})

	subtest(t, env, "the overflow gets the placeholder and the rest the app", func(t *testing.T, env *harness.Env) {
		env.Deploy(harness.App{Name: "busy", Edit: func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{"no": "node"} }})
		coldStartRoute(env, rouse, "busy", `coldStart: {maxPendingRequests: 3, overflow: Placeholder, placeholder: {response: {statusCode: 429}}}`)
		responses := make(chan harness.Response, 10)
		for range cap(responses) {
			go func() { responses <- rouse.Get("busy.test", "/") }()
		}
		for range 7 {
			require.Equal(t, http.StatusTooManyRequests, (<-responses).Status)
		}
		env.Patch("Deployment", "busy", "spec: {template: {spec: {nodeSelector: null}}}")
		for range 3 {
			response := <-responses
			require.NoError(t, response.Check())
			assert.True(t, response.Cold)
		}
		assert.False(t, rouse.Get("busy.test", "/").Cold)
	})

	subtest(t, env, "a session stays with its pod", func(t *testing.T, env *harness.Env) {
		cookies := map[string]*http.Cookie{}
		env.Eventually("both pods serve", func() error {
			response := rouse.Get("standby.test", "/")
			if cookie, err := http.ParseSetCookie(response.Header.Get("Set-Cookie")); err == nil {
				cookies[response.Pod] = cookie
			}
			if len(cookies) < 2 {
				return fmt.Errorf("cookies so far: %v", cookies)
			}
			return nil
		})
		for pod, cookie := range cookies {
			for range 20 {
				request := rouse.Request(http.MethodGet, "standby.test", "/", nil)
				request.AddCookie(cookie)
				require.Equal(t, pod, rouse.Do(request).Pod)
			}
		}
	})
}
