//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
	"rouse.example/rouse/internal/scaling"
)

// scalingNeverPolls leaves KEDA's first poll as its only one, so nothing but a push can wake the app.
const scalingNeverPolls = "scaledObject: {pollingInterval: 3600}\n"

// scalingTogether runs subtests at once, within the one place that their test has on the cluster.
func scalingTogether(t *testing.T, env *harness.Env, subtests map[string]func(*testing.T, *harness.Env)) {
	t.Helper()
	var running sync.WaitGroup
	for name, subtest := range subtests {
		running.Go(func() { t.Run(name, func(t *testing.T) { subtest(t, env.For(t)) }) })
	}
	running.Wait()
}

// scalingWaitKnown waits until KEDA has set a route up, and every operator finds it idle.
func scalingWaitKnown(env *harness.Env, name string) {
	env.T.Helper()
	// Not Active=False: KEDA's reconciler can overwrite what its first poll wrote.
	env.WaitCondition("ScaledObject", name, "Ready", "True", "")
	scalingWaitDemand(env, name, "idle", func(r scaling.RouteDemand) bool { return r.Verdict == scaling.Idle })
}

// scalingWaitDemand waits until every operator has a route's demand in some state.
func scalingWaitDemand(env *harness.Env, name, state string, is func(scaling.RouteDemand) bool) {
	env.T.Helper()
	env.Eventually(name+" to be "+state, func() error {
		for _, pod := range env.Pods(harness.OperatorPods) {
			body, err := env.PodGet(pod.Name, 2223, "routes")
			var snapshot scaling.Snapshot
			if err := errors.Join(err, json.Unmarshal([]byte(body), &snapshot)); err != nil {
				return err
			}
			if !slices.ContainsFunc(snapshot.Routes, func(r scaling.RouteDemand) bool { return r.Name == name && is(r) }) {
				return fmt.Errorf("%s says %s", pod.Name, body)
			}
		}
		return nil
	})
}

func scalingSleeper(env *harness.Env, name, spec string) *harness.History {
	env.T.Helper()
	env.Deploy(harness.App{Name: name})
	env.Route(name, spec)
	scalingWaitKnown(env, name)
	return env.WatchReplicas("Deployment", name)
}

// scalingEachInterceptor returns a client of each interceptor pod.
func scalingEachInterceptor(env *harness.Env) (clients []*harness.Client) {
	env.T.Helper()
	env.NeedsNode("it dials single interceptors")
	for _, pod := range env.Pods(harness.InterceptorPods) {
		clients = append(clients, env.ConnectTo(net.JoinHostPort(pod.Status.PodIP, "8080")))
	}
	return clients
}

func TestWakeAndSleepWithOneOfEach(t *testing.T) {
	env := harness.New(t)
	env.Install()
	scalingWakeAndSleep(t, env)
}

func TestWakeAndSleepWithThreeInterceptorsAndTwoOperators(t *testing.T) {
	env := harness.New(t)
	env.Install("interceptor.replicas.min=3", "scaler.replicas=2")
	scalingWakeAndSleep(t, env)

	t.Run("one interceptor is frozen", func(t *testing.T) {
		env := env.For(t)
		history := scalingSleeper(env, "thawed", "")
		others := env.WatchReplicas("Deployment", "race")
		frozen, client := env.Pods(harness.InterceptorPods)[0], scalingEachInterceptor(env)[1]
		env.Signal(frozen, "STOP")
		require.NoError(t, client.Get("thawed.test", "/").Check())
		env.Consistently(15*time.Second, "no sleep while demand is unknown", env.FieldIs("Deployment", "thawed", ".spec.replicas", "1"))
		env.Signal(frozen, "CONT")
		history.Wait(0, time.Now())
		assert.Equal(t, []int{0, 1, 0}, history.Values())
		assert.Equal(t, []int{0}, others.Values(), "unknown demand wakes nothing")
	})
}

func scalingWakeAndSleep(t *testing.T, env *harness.Env) {
	t.Helper()
	clients := scalingEachInterceptor(env)
	turn := func(i int) *harness.Client { return clients[i%len(clients)] }
	scalingTogether(t, env, map[string]func(*testing.T, *harness.Env){
		"a push wakes it through any interceptor": func(t *testing.T, env *harness.Env) {
			for i, client := range clients {
				name := fmt.Sprint("pushed-", i)
				scalingSleeper(env, name, scalingNeverPolls)
				response := client.WaitOK(name+".test", "/")
				assert.True(t, response.Cold)
			}
		},
		"right after the route was created": func(_ *testing.T, env *harness.Env) {
			env.Deploy(harness.App{Name: "new"})
			env.Route("new", scalingNeverPolls)
			turn(1).WaitOK("new.test", "/")
		},
		"just as it is put to sleep": func(t *testing.T, env *harness.Env) {
			history := scalingSleeper(env, "race", "scaledownPeriod: 2")
			turn(0).WaitOK("race.test", "/")
			for i := range 3 {
				asleep := history.Wait(0, time.Now())
				require.NoError(t, turn(i).Get("race.test", "/").Check())
				history.Wait(1, asleep.At)
			}
			env.WaitAsleep("race")
		},
		"short requests between polls keep it awake": func(t *testing.T, env *harness.Env) {
			const cooldown = 15 * time.Second
			history := scalingSleeper(env, "light", "scaledownPeriod: 15")
			turn(0).WaitOK("light.test", "/")
			var last time.Time
			for i := range 8 {
				time.Sleep(3 * time.Second)
				last = time.Now()
				require.NoError(t, turn(i).Get("light.test", "/?delay=5ms").Check())
			}
			asleep := history.Wait(0, last)
			assert.Equal(t, []int{0, 1, 0}, history.Values())
			assert.Greater(t, asleep.At.Sub(last), cooldown-time.Second, "KEDA counts whole seconds")
		},
		"a long response keeps it awake": func(t *testing.T, env *harness.Env) {
			history := scalingSleeper(env, "download", "")
			response := turn(2).WaitOK("download.test", "/?stream=25s")
			assert.Contains(t, response.Body, "done")
			assert.Equal(t, []int{0, 1}, history.Values())
			history.Wait(0, time.Now())
		},
	})
}

func TestRoutesAndWorkersWakeTogether(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install()
	histories := map[string]*harness.History{
		"front": scalingSleeper(env, "front", "dependsOn: [{name: api, wait: true}, {name: typo}]"),
		"store": scalingSleeper(env, "store", "dependsOn: [{name: api}]"),
	}
	env.Deploy(harness.App{Name: "api", ReadyDelay: 4 * time.Second})
	env.Route("api", "dependsOn: [{name: store}]")
	env.Deploy(harness.App{Name: "worker"})
	env.Apply(scalingObject(rouse, "worker", "{name: worker}", `httpScaledObject: front, wakeOnly: "true"`))
	scalingWaitKnown(env, "api")
	for _, name := range []string{"api", "worker"} {
		histories[name] = env.WatchReplicas("Deployment", name)
	}
	assert.Contains(t, env.WaitCondition("HTTPScaledObject", "front", "Ready", "False", "DependencyNotFound").Message, "typo")

	rouse.WaitOK("front.test", "/")
	response := rouse.Get("api.test", "/")
	require.NoError(t, response.Check())
	assert.False(t, response.Cold, "the request for front waited for api")

	traffic := rouse.Send(harness.Load{Host: "front.test", Pause: 200 * time.Millisecond})
	env.WaitAnswers(traffic, 75)
	for name, history := range histories {
		assert.Equal(t, []int{0, 1}, history.Values(), name)
	}
	assert.Empty(t, traffic.Stop().Failed)
	for name := range histories {
		env.WaitAsleep(name) // The cycle of api and store keeps neither awake.
	}
}

// scalingObject is a hand-written ScaledObject with one trigger.
func scalingObject(rouse *harness.Rouse, name, target, metadata string) string {
	return fmt.Sprintf(`
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: %s}
spec:
  scaleTargetRef: %s
  maxReplicaCount: 5
  pollingInterval: 2
  cooldownPeriod: 5
  triggers: [{type: external-push, metadata: {scalerAddress: "%s", %s}}]
`, name, target, rouse.ScalerAddress, metadata)
}

// scalingRoute is an InterceptorRoute that sends NAME.test to the app NAME.
func scalingRoute(name, metric string) string {
	return fmt.Sprintf(`
apiVersion: http.keda.sh/v1beta1
kind: InterceptorRoute
metadata: {name: %[1]s}
spec:
  target: {service: %[1]s, port: 8080}
  rules: [{hosts: [%[1]s.test]}]
  scalingMetric: {%[2]s}
`, name, metric)
}
