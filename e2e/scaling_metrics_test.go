//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"

	"rouse.example/rouse/e2e/harness"
)

// scalingMetricIs checks a value as the HPA reads it, through KEDA's metrics API.
func scalingMetricIs(env *harness.Env, scaledObject, metric, want string) func() error {
	return func() error {
		body, err := env.Clientset.RESTClient().Get().
			AbsPath("/apis/external.metrics.k8s.io/v1beta1/namespaces", env.Namespace, metric).
			Param("labelSelector", "scaledobject.keda.sh/name="+scaledObject).DoRaw(env.T.Context())
		if err != nil {
			return fmt.Errorf("%w: %s", err, body)
		}
		var list struct {
			Items []struct{ Value resource.Quantity }
		}
		if err := json.Unmarshal(body, &list); err != nil {
			return err
		}
		if len(list.Items) != 1 || !list.Items[0].Value.Equal(resource.MustParse(want)) {
			return fmt.Errorf("want %s, got %s", want, body)
		}
		return nil
	}
}

func TestMetricsAreExactAcrossInterceptorRestarts(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install("interceptor.replicas.min=2")
	// With one bucket as long as the window, the rate is the number of requests.
	const count = "requestRate: {targetValue: 1000, window: 1h, granularity: 1h}"
	env.Deploy(harness.App{Name: "both"})
	env.Apply(scalingRoute("both", "concurrency: {targetValue: 6}, "+count))
	env.Apply(strings.Replace(scalingObject(rouse, "both", "{name: both}", "interceptorRoute: both"), "cooldownPeriod: 5", "cooldownPeriod: 300", 1))
	scalingWaitKnown(env, "both")
	scalingSleeper(env, "counted", "scaledownPeriod: 300\nscalingMetric: {"+count+"}")

	// The load goes on through a rollout, and each request is counted once.
	traffic := rouse.Send(harness.Load{Host: "counted.test", Pause: 200 * time.Millisecond})
	env.WaitAnswers(traffic, 10)
	old := env.Pods(harness.InterceptorPods)
	env.Kubectl("rollout", "restart", "deployment/"+harness.Interceptor)
	for _, pod := range old {
		env.WaitGone("Pod", pod.Name)
	}
	env.WaitAnswers(traffic, 10)
	report := traffic.Stop()
	require.Empty(t, report.Failed)
	env.Eventually("the rate", scalingMetricIs(env, "counted", "s0-http-"+env.Namespace+"_002Fcounted", fmt.Sprint(len(report.Answered))))

	for i := range 6 {
		scalingEachInterceptor(env)[i%2].GetLater("both.test", "/?delay=10m")
	}
	env.Eventually("the concurrency", scalingMetricIs(env, "both", "s0-http_both_concurrency", "6"))
	env.Eventually("the rate", scalingMetricIs(env, "both", "s0-http_both_rate", "6"))
	assert.Equal(t, 1, env.Replicas("both"))

	t.Run("an edited target reaches the HPA", func(t *testing.T) {
		env := env.For(t)
		env.Apply(scalingRoute("both", "concurrency: {targetValue: 2}, "+count))
		env.WaitField("HorizontalPodAutoscaler", "keda-hpa-both", `.spec.metrics[?(@.external.metric.name=="s0-http_both_concurrency")].external.target.averageValue`, "2")
		env.WaitField("HorizontalPodAutoscaler", "keda-hpa-both", ".status.desiredReplicas", "3")
	})
}
