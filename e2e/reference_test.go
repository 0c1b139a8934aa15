//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

// The manifest uses the add-on's first field names and leaves the cooldown at KEDA's five minutes.
func TestReferenceManifestSleepsWakesScalesAndSleeps(t *testing.T) {
	const host, deployment, cooldown = "demo.example.com", "demoapplication", 5 * time.Minute
	t.Parallel() // not harness.New: it mostly waits, so it starts at once rather than queue
	app, system := harness.Named(t, "demoapplication"), harness.Serial(t)
	rouse := system.Install("operator.watchNamespace=" + app.Namespace)
	app.Deploy(harness.App{Name: deployment, Service: "frontend", Replicas: 1, StartDelay: time.Second})
	app.WaitReplicas(deployment, 1)
	app.Kubectl("apply", "-f", "testdata/reference.yaml")
	app.WaitCondition("HTTPScaledObject", "frontend-scaler", "Ready", "True", "")
	app.WaitAsleep(deployment)

	first := rouse.Get(host, "/hello")
	require.NoError(t, first.Check())
	assert.True(t, first.Cold)
	assert.Contains(t, first.Body, "answered GET demo.example.com/hello")

	traffic := rouse.Send(harness.Load{Host: host, Target: "/?delay=1s", Clients: 28, Posts: true})
	app.Eventually("three replicas, for 28 requests at 10 each, that all serve", func() error {
		pods, answers := app.Pods("app="+deployment), traffic.Report().Pods
		for _, pod := range pods {
			if answers[pod.Name] == 0 {
				return fmt.Errorf("%s has served nothing: %v", pod.Name, answers)
			}
		}
		if len(pods) != 3 {
			return fmt.Errorf("there are %d", len(pods))
		}
		return nil
	})
	assert.Empty(t, traffic.Stop().Failed)
	quiet := time.Now()

	metrics, err := system.PodGet(system.Pods(harness.InterceptorPods)[0].Name, 2223, "metrics")
	require.NoError(t, err)
	assert.Regexp(t, `interceptor_request_count_total\{.*route_name="frontend-scaler"`, metrics)
	assert.Empty(t, regexp.MustCompile(`(?m)^interceptor_handoffs_total.* [1-9].*`).FindAllString(metrics, -1), "the relay served every request")

	app.Within(cooldown+harness.Patience, "the cooldown", app.FieldIs("Deployment", deployment, ".spec.replicas", "0"))
	// KEDA keeps the time of the last activity in whole seconds.
	assert.Greater(t, time.Since(quiet), cooldown-2*time.Second)
	app.WaitAsleep(deployment)
}

func TestBadInputIsNamedAndHarmsNothing(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install()
	env.Deploy(harness.App{Name: "shop"})
	env.Route("shop", "")
	env.WaitCondition("HTTPScaledObject", "shop", "Ready", "True", "")

	t.Run("unknown host", func(t *testing.T) {
		env.For(t).Consistently(5*time.Second, "404 and no wake", func() error {
			if response := rouse.Get("other.test", "/"); response.Status != http.StatusNotFound {
				return fmt.Errorf("got %+v", response)
			}
			return env.FieldIs("Deployment", "shop", ".spec.replicas", "0")()
		})
	})

	traffic := rouse.Send(harness.Load{Host: "shop.test", Pause: 100 * time.Millisecond})
	env.WaitAnswers(traffic, 1)

	for _, test := range []struct{ name, kind, spec, field string }{
		{"port as a string", "HTTPScaledObject", `{scaleTargetRef: {name: shop, service: shop, port: "8080"}}`, "port"},
		{"min above max", "HTTPScaledObject", `{scaleTargetRef: {name: shop, service: shop, port: 8080}, replicas: {min: 6, max: 2}}`, "replicas"},
		{"host and hosts", "HTTPScaledObject", `{host: a.test, hosts: [b.test], scaleTargetRef: {name: shop, service: shop, port: 8080}}`, "host"},
		{"misspelt field", "HTTPScaledObject", `{scaleDownPeriod: 5, scaleTargetRef: {name: shop, service: shop, port: 8080}}`, "scaleDownPeriod"},
		{"port and portName", "InterceptorRoute", `{target: {service: shop, port: 8080, portName: http}, scalingMetric: {concurrency: {targetValue: 1}}}`, "portName"},
		{"no such port", "InterceptorRoute", `{target: {service: shop, portName: web}, rules: [{hosts: [c.test]}], scalingMetric: {concurrency: {targetValue: 1}}}`, "port"},
	} {
		t.Run(test.name, func(t *testing.T) {
			env := env.For(t)
			version := map[string]string{"HTTPScaledObject": "v1alpha1", "InterceptorRoute": "v1beta1"}[test.kind]
			manifest := fmt.Sprintf("apiVersion: http.keda.sh/%s\nkind: %s\nmetadata: {name: bad}\nspec: %s", version, test.kind, test.spec)
			if _, err := env.TryKubectl(manifest, "apply", "-f", "-"); err != nil {
				assert.ErrorContains(t, err, test.field)
				return
			}
			assert.Contains(t, env.WaitCondition(test.kind, "bad", "Ready", "False", "").Message, test.field)
			env.Delete(test.kind, "bad")
		})
	}

	for _, test := range []struct{ deployment, pods, variable string }{
		{harness.Interceptor, harness.InterceptorPods, "KEDA_HTTP_REQUEST_TIMEOUT"},
		{harness.Operator, harness.OperatorPods, "KEDA_HTTP_SCALER_PORT"},
	} {
		t.Run("wrong "+test.variable, func(t *testing.T) {
			env := env.For(t)
			env.Kubectl("set", "env", "deployment/"+test.deployment, test.variable+"=soon")
			env.Eventually("the new pod to stop and name the variable", func() error {
				for _, pod := range env.Pods(test.pods) {
					for _, container := range pod.Status.ContainerStatuses {
						if exit := container.LastTerminationState.Terminated; exit != nil && strings.Contains(exit.Message, test.variable) {
							return nil
						}
					}
				}
				return fmt.Errorf("the logs are %s", env.Logs(test.pods))
			})
		})
	}

	env.WaitAnswers(traffic, 5)
	assert.Empty(t, traffic.Stop().Failed)
	env.WaitCondition("HTTPScaledObject", "shop", "Ready", "True", "")
}
