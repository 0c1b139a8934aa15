//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

// scalingOutage holds that warm traffic is untouched by an outage, that nothing sleeps or wakes
// wrongly, and that a held request wakes its app afterwards. busySpec is for the warm app's route.
func scalingOutage(t *testing.T, env *harness.Env, rouse *harness.Rouse, busySpec string, begin func() (end func())) {
	t.Helper()
	busy, woken, unused := scalingSleeper(env, "busy", busySpec), scalingSleeper(env, "woken", ""), scalingSleeper(env, "unused", "")
	rouse.WaitOK("busy.test", "/")
	deliveries := env.CountDeliveries("busy")
	traffic := rouse.Send(harness.Load{Host: "busy.test", Posts: true, Pause: 100 * time.Millisecond})

	end := begin()
	held := rouse.GetLater("woken.test", "/")
	env.WaitAnswers(traffic, 60)
	require.Equal(t, []int{0}, woken.Values(), "the outage must be real")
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
	// The cooldown outlasts the outage. Past it, KEDA 2.21 may stop the app by itself: it
	// takes a poll for idle if another failed call has just dropped its cache of scalers.
	scalingOutage(t, env, rouse, "scaledownPeriod: 90", func() func() {
		env.Patch("Deployment", harness.Operator, "spec: {replicas: 0}")
		env.WaitAsleep(harness.Operator)

		// KEDA meets this one, with its two triggers, before both the scaler and the route exist.
		env.Deploy(harness.App{Name: "early"})
		env.Apply(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: early}, spec: {
  scaleTargetRef: {name: early}, pollingInterval: 2, triggers: [
    {type: cron, metadata: {timezone: UTC, start: "0 0 29 2 *", end: "1 0 29 2 *", desiredReplicas: "1"}},
    {type: external-push, metadata: {scalerAddress: "` + rouse.ScalerAddress + `", interceptorRoute: early}}]}}`)
		return func() { env.Patch("Deployment", harness.Operator, "spec: {replicas: 1}") }
	})
	env.Apply(scalingRoute("early", "concurrency: {targetValue: 10}"))
	assert.True(t, rouse.WaitOK("early.test", "/").Cold)
	env.WaitAsleep("busy")
}

func TestKEDAAwayLosesNothing(t *testing.T) {
	env := harness.Serial(t)
	scalingOutage(t, env, env.Install(), "", env.StopKEDA)
}
