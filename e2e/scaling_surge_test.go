//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.example/rouse/e2e/harness"
	"rouse.example/rouse/internal/scaling"
)

const (
	// surgeSpec makes ten open requests want five replicas, which the HPA cannot reach from one in a step.
	surgeSpec = "scalingMetric: {concurrency: {targetValue: 2}}\nscaledownPeriod: 300\n"
	// surgeQuiet outlasts rouse's memory of a peak, after which only the HPA's window holds the replicas.
	surgeQuiet = 50 * time.Second
)

// surged reports whether an operator has logged a raise of the workload.
func surged(env *harness.Env, workload string) bool {
	env.T.Helper()
	return slices.ContainsFunc(strings.Split(env.Logs(harness.OperatorPods), "\n"), func(line string) bool {
		return strings.Contains(line, "surged") && strings.Contains(line, `workload="`+workload+`"`)
	})
}

// surgeBurst holds that a burst takes a workload to five replicas by surge, and that they stay.
func surgeBurst(t *testing.T, env *harness.Env, rouse *harness.Rouse, kind, name string, pods int) {
	t.Helper()
	scalingWaitKnown(env, name)
	history, start := env.WatchReplicas(kind, name), time.Now()
	traffic := rouse.Send(harness.Load{Host: name + ".test", Target: "/?delay=1s", Clients: 10, Pause: time.Nanosecond})
	history.Wait(5, start)
	env.Eventually("every pod to serve", func() error {
		if served := traffic.Report().Pods; len(served) < pods {
			return fmt.Errorf("so far: %v", served)
		}
		return nil
	})
	assert.Empty(t, traffic.Stop().Failed)
	assert.True(t, surged(env, path.Base(kind)+" "+name))
	// A step that the HPA had decided on just before may land on top of the surge. Its next look makes up for that.
	env.WaitField("HorizontalPodAutoscaler", "keda-hpa-"+name, ".status.desiredReplicas", "5")
	env.Consistently(surgeQuiet, "the replicas to stay", env.FieldIs(kind, name, ".spec.replicas", "5"))
	values, dips := history.Values(), 0
	for i := 1; i < len(values); i++ {
		if values[i] < values[i-1] {
			dips++
		}
	}
	assert.LessOrEqual(t, dips, 1, "the replicas flapped: %v", values)
}

func TestSurge(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install("interceptor.replicas.min=3", "scaler.replicas=2")
	scalingTogether(t, env, map[string]func(*testing.T, *harness.Env){
		"Deployment with a hand-written ScaledObject": func(t *testing.T, env *harness.Env) {
			env.Deploy(harness.App{Name: "own"})
			env.Apply(scalingRoute("own", "concurrency: {targetValue: 2}"))
			object := scalingObject(rouse, "own", "{name: own}", "interceptorRoute: own")
			env.Apply(strings.Replace(object, "cooldownPeriod: 5", "cooldownPeriod: 300", 1))
			surgeBurst(t, env, rouse, "Deployment", "own", 5)
		},
		"StatefulSet": func(t *testing.T, env *harness.Env) {
			app := harness.App{Name: "set"}
			env.Deploy(app) // for its Service
			template := env.PodTemplate(app)
			env.Delete("Deployment", "set")
			require.NoError(t, env.Client.Create(t.Context(), &appsv1.StatefulSet{
				ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: "set"},
				Spec: appsv1.StatefulSetSpec{
					Replicas: new(int32(0)), PodManagementPolicy: appsv1.ParallelPodManagement,
					Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
				},
			}))
			env.Route("set", surgeSpec+"scaleTargetRef: {kind: StatefulSet, name: set, service: set, port: 8080}")
			surgeBurst(t, env, rouse, "StatefulSet", "set", 5)
		},
		"custom kind": func(t *testing.T, env *harness.Env) {
			apiVersion := surgeCustomWorkload(t, env, "fleet")
			env.Route("fleet", surgeSpec+fmt.Sprintf("scaleTargetRef: {apiVersion: %s, kind: Fleet, name: fleet, service: fleet, port: 8080}", apiVersion))
			surgeBurst(t, env, rouse, apiVersion+"/Fleet", "fleet", 1)
		},
		"own scale-up behaviour": func(t *testing.T, env *harness.Env) {
			history := scalingSleeper(env, "manual", surgeSpec+"scaledObject: {behavior: {scaleUp: {selectPolicy: Disabled}}}")
			traffic := rouse.Send(harness.Load{Host: "manual.test", Target: "/?delay=1s", Clients: 10})
			env.WaitAnswers(traffic, 100)
			assert.Empty(t, traffic.Stop().Failed)
			assert.Equal(t, []int{0, 1}, history.Values())
		},
		"per-pod cap":            func(t *testing.T, env *harness.Env) { surgeCapped(t, env, rouse) },
		"backlog of a slow wake": func(t *testing.T, env *harness.Env) { surgeBacklog(t, env, rouse) },
	})
}

// surgeBacklog holds that neither surge nor the HPA starts a pod for requests that wait for the first.
// How soon that pod clears them depends on the machine, so the scaler's tests take it from there.
func surgeBacklog(t *testing.T, env *harness.Env, rouse *harness.Rouse) {
	t.Helper()
	const held = 100
	env.Deploy(harness.App{Name: "slow", StartDelay: time.Hour})
	env.Route("slow", "scalingMetric: {concurrency: {targetValue: 10}}")
	scalingWaitKnown(env, "slow")
	history := env.WatchReplicas("Deployment", "slow")
	for range held {
		rouse.GetLater("slow.test", "/")
	}
	scalingWaitDemand(env, "slow", "held for a whole period of the HPA", func(r scaling.RouteDemand) bool { return r.Concurrency >= held-1 })
	env.WaitField("HorizontalPodAutoscaler", "keda-hpa-slow", ".status.currentMetrics[0].external.current.averageValue", "10")
	assert.Equal(t, []int{0, 1}, history.Values())
}

// surgeCapped holds that what waits behind a cap is demand, and that new pods take it.
func surgeCapped(t *testing.T, env *harness.Env, rouse *harness.Rouse) {
	t.Helper()
	const perPod = 3
	history := scalingSleeper(env, "capped", "maxConcurrencyPerPod: 3\nscalingMetric: {concurrency: {targetValue: 6}}")
	var mu sync.Mutex
	pods, most := map[string]bool{}, 0
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for range 16 {
		clients.Go(func() {
			for ctx.Err() == nil {
				response := rouse.Get("capped.test", "/?delay=500ms")
				if !assert.NoError(t, response.Check()) {
					return
				}
				inFlight, _ := strconv.Atoi(response.Header.Get("X-In-Flight"))
				mu.Lock()
				pods[response.Pod], most = true, max(most, inFlight)
				mu.Unlock()
			}
		})
	}
	history.Wait(3, time.Time{})
	env.Eventually("three pods to serve", func() error {
		mu.Lock()
		defer mu.Unlock()
		if len(pods) < 3 {
			return errors.New("fewer do")
		}
		return nil
	})
	stop()
	clients.Wait()
	assert.Positive(t, most)
	assert.LessOrEqual(t, most, perPod)
}

// surgeCustomWorkload defines the kind Fleet, with /scale, and plays its controller, which runs one pod while it wants any.
func surgeCustomWorkload(t *testing.T, env *harness.Env, name string) (apiVersion string) {
	t.Helper()
	group := env.Namespace + ".rouse.example"
	kind := group + "/v1/Fleet"
	env.Apply(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: fleets.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Fleet, plural: fleets}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    subresources: {scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}}
`, group))
	definition := env.Get("CustomResourceDefinition", "fleets."+group)
	t.Cleanup(func() { assert.NoError(t, env.Client.Delete(context.Background(), definition)) })
	env.Eventually("the new kind", func() error {
		return env.TryApply(fmt.Sprintf(`{apiVersion: %s/v1, kind: Fleet, metadata: {name: %s}, spec: {replicas: 0}, status: {replicas: 0, selector: app=%[2]s}}`, group, name))
	})
	env.Deploy(harness.App{Name: name})

	history, custom, deployment := env.WatchReplicas(kind, name), env.Get(kind, name), env.Get("Deployment", name)
	var controller sync.WaitGroup
	t.Cleanup(controller.Wait)
	controller.Go(func() {
		for done := 0; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			values := history.Values()
			if wanted := values[len(values)-1]; wanted != done && errors.Join(
				env.Client.Patch(t.Context(), deployment, client.RawPatch(client.Merge.Type(), fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, min(wanted, 1)))),
				env.Client.Patch(t.Context(), custom, client.RawPatch(client.Merge.Type(), fmt.Appendf(nil, `{"status":{"replicas":%d}}`, wanted))),
			) == nil {
				done = wanted
			}
		}
	})
	return group + "/v1"
}
