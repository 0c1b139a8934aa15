//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"

	"rouse.example/rouse/e2e/harness"
)

// outlastCooldown waits until an outage is older than a busy app's cooldown, and the
// app is still recorded as active. Meanwhile it asks KEDA for the app's metric, as the
// HPA does but more often: KEDA takes a failed poll for an idle one if such a call fails beside it.
func outlastCooldown(env *harness.Env, name string, cooldown time.Duration, replicas *harness.History) {
	env.T.Helper()
	past := time.Now().Add(cooldown)
	metric := env.Field("ScaledObject", name, ".status.externalMetricNames[0]")
	ctx, stop := context.WithCancel(env.T.Context())
	defer stop()
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		env.Clientset.RESTClient().Get().AbsPath("/apis/external.metrics.k8s.io/v1beta1/namespaces", env.Namespace, metric).
			Param("labelSelector", "scaledobject.keda.sh/name="+name).Do(ctx)
	}, 20*time.Millisecond)

	env.Eventually("the last activity of "+name+" to be renewed", func() error {
		require.Equal(env.T, []int{0, 1}, replicas.Values(), "a wrong sleep")
		recorded, err := time.Parse(time.RFC3339, env.Field("ScaledObject", name, ".status.lastActiveTime"))
		if err == nil && recorded.Before(past) {
			return fmt.Errorf("it is %v", recorded)
		}
		return err
	})
}

// outlastsConnecting is over twice the 20 s for which a poll may wait for a connection. KEDA judges it by what it read before.
const outlastsConnecting = 50 * time.Second

// outage keeps KEDA from hearing the demand.
type outage struct {
	begin func() (end func())
	// cooldown is that of the app which is busy meanwhile. The outage lasts longer.
	cooldown time.Duration
	// rescued says that the operator wakes an app before the end, in KEDA's place.
	rescued bool
}

// scalingOutage holds that warm traffic is untouched by an outage, that nothing
// sleeps or wakes wrongly, and that a held request wakes its app.
func scalingOutage(t *testing.T, env *harness.Env, rouse *harness.Rouse, o outage) {
	t.Helper()
	busy, woken, unused := scalingSleeper(env, "busy", fmt.Sprint("scaledownPeriod: ", o.cooldown.Seconds())), scalingSleeper(env, "woken", ""), scalingSleeper(env, "unused", "")
	rouse.WaitOK("busy.test", "/")
	deliveries := env.CountDeliveries("busy")
	traffic := rouse.Send(harness.Load{Host: "busy.test", Posts: true, Pause: 100 * time.Millisecond})

	end := o.begin()
	held := rouse.GetLater("woken.test", "/")
	outlastCooldown(env, "busy", o.cooldown, busy)
	if o.rescued {
		woken.Wait(1, time.Time{}) // It may have served its request and slept again by now.
		require.Contains(t, env.Logs(harness.OperatorPods), "since KEDA has not", "the outage must be real")
	} else {
		require.Equal(t, []int{0}, woken.Values(), "the outage must be real")
	}
	end()

	require.NoError(t, (<-held).Check())
	env.WaitAnswers(traffic, 30)
	assert.Equal(t, []int{0, 1}, busy.Values())
	assert.Equal(t, []int{0}, unused.Values())
	report := traffic.Stop()
	assert.Empty(t, report.Failed)
	assert.Zero(t, report.Cold)
	assert.Empty(t, deliveries.Doubled(report, ""))
}

func TestOperatorAwayLosesNothing(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install()
	scalingOutage(t, env, rouse, outage{cooldown: outlastsConnecting, begin: func() func() {
		env.Patch("Deployment", harness.Operator, "spec: {replicas: 0}")
		env.WaitAsleep(harness.Operator)

		// KEDA meets this one, with its two triggers, before both the scaler and the route exist.
		env.Deploy(harness.App{Name: "early"})
		env.Apply(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: early}, spec: {
  scaleTargetRef: {name: early}, pollingInterval: 2, triggers: [
    {type: cron, metadata: {timezone: UTC, start: "0 0 29 2 *", end: "1 0 29 2 *", desiredReplicas: "1"}},
    {type: external-push, metadata: {scalerAddress: "` + rouse.ScalerAddress + `", interceptorRoute: early}}]}}`)
		return func() { env.Patch("Deployment", harness.Operator, "spec: {replicas: 1}") }
	}})
	env.Route("busy", "")
	env.Apply(scalingRoute("early", "concurrency: {targetValue: 10}"))
	assert.True(t, rouse.WaitOK("early.test", "/").Cold)
	env.WaitAsleep("busy")
}

func TestKEDAAwayLosesNothing(t *testing.T) {
	env := harness.Serial(t)
	// Without surge, only KEDA can wake the app.
	scalingOutage(t, env, env.Install("operator.surge=false"), outage{cooldown: 5 * time.Second, begin: env.StopKEDA})
}

func TestOperatorOutOfKEDAsReachLosesNothing(t *testing.T) {
	env := harness.New(t)
	scalingOutage(t, env, env.Install(), outage{cooldown: outlastsConnecting, rescued: true, begin: func() func() {
		point := func(port int) {
			env.Kubectl("patch", "service", harness.Operator, "--patch", fmt.Sprintf(`{"spec": {"ports": [{"port": 9090, "targetPort": %d}]}}`, port))
		}
		point(1)
		// KEDA's open connection ends with the pod.
		old := env.Pods(harness.OperatorPods)[0].Name
		env.Kubectl("rollout", "restart", "deployment", harness.Operator)
		env.WaitGone("Pod", old)
		return func() { point(9090) }
	}})
}

// When an operator's node dies, nobody is told that its connections have ended, so KEDA's
// calls hang even after a successor has come. The test ends before the hang does.
func TestAppsRunAndWakeWhileKEDAHangsOnADeadOperator(t *testing.T) {
	env := harness.Serial(t)
	defer func() {
		restart := env.StopKEDA() // Later tests need the workers that hang.
		restart()
	}()
	scalingOutage(t, env, env.Install(), outage{cooldown: 20 * time.Second, begin: func() func() {
		address := env.Pods(harness.OperatorPods)[0].Status.PodIP
		env.Firewall("-d", address, "-j", "DROP")
		env.Firewall("-s", address, "-j", "DROP")
		env.Patch("Deployment", harness.Operator, "spec: {replicas: 0}")
		env.WaitAsleep(harness.Operator)
		return func() { env.Patch("Deployment", harness.Operator, "spec: {replicas: 1}") }
	}})
}
