//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/e2e/harness"
)

const (
	kindHTTPScaledObject = "HTTPScaledObject"
	kindInterceptorRoute = "InterceptorRoute"
	kindScaledObject     = "ScaledObject"
)

func operatorWaitReady(env *harness.Env, name string) {
	env.T.Helper()
	env.WaitCondition(kindHTTPScaledObject, name, "Ready", "True", "Reconciled")
}

func operatorWaitEvent(env *harness.Env, name, eventType, reason string) {
	env.T.Helper()
	env.Eventually(fmt.Sprintf("%s has a %s event %s", name, eventType, reason), func() error {
		events, err := env.Clientset.CoreV1().Events(env.Namespace).List(env.T.Context(), metav1.ListOptions{
			FieldSelector: fmt.Sprintf("source=rouse-operator,involvedObject.name=%s,type=%s,reason=%s", name, eventType, reason),
		})
		if err == nil && len(events.Items) == 0 {
			return errors.New("none yet")
		}
		return err
	})
}

// operatorScaledObject is a hand-written ScaledObject with one trigger.
func operatorScaledObject(name, deployment, trigger string) string {
	return fmt.Sprintf(`
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: %s}
spec:
  scaleTargetRef: {name: %s}
  maxReplicaCount: 3
  cooldownPeriod: 600
  triggers: [%s]
`, name, deployment, trigger)
}

// operatorIdleTrigger is active for one minute in four years.
const operatorIdleTrigger = `{type: cron, metadata: {timezone: Etc/UTC, start: "0 3 29 2 *", end: "1 3 29 2 *", desiredReplicas: "1"}}`

func TestGeneratedScaledObject(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install()

	subtest(t, env, "status settles", func(t *testing.T, env *harness.Env) {
		env.Deploy(harness.App{Name: "settle"})
		env.Route("settle", "")
		for limit := range 3 {
			env.Route("settle", fmt.Sprintf(`
replicas: {max: %d}
scaledObject:
  triggers: [%s]
  fallback: {failureThreshold: 3, replicas: 1}
  behavior: {scaleDown: {stabilizationWindowSeconds: 60}}
  pollingInterval: 1`, 2+limit, operatorIdleTrigger))
		}
		operatorWaitReady(env, "settle")
		env.WaitField(kindHTTPScaledObject, "settle", ".status.state", "Asleep")
		require.Equal(t, "Ready Active", env.Field(kindHTTPScaledObject, "settle", ".status.conditions[*].type"))
		require.Equal(t, "4", env.Field(kindHTTPScaledObject, "settle", ".status.observedGeneration"))
		require.Equal(t, "settle.test", env.Field(kindHTTPScaledObject, "settle", ".status.claims[*].hosts[*]"))
		require.Regexp(t, `settle +settle.test +settle:8080 +Asleep +0 +True`, env.Kubectl("get", "httpso", "settle"))
		env.Kubectl("wait", "--for=condition=Ready", "httpso/settle")

		route := env.FieldIs(kindHTTPScaledObject, "settle", ".metadata.resourceVersion", env.Get(kindHTTPScaledObject, "settle").GetResourceVersion())
		spec := env.FieldIs(kindScaledObject, "settle", ".metadata.generation", env.Field(kindScaledObject, "settle", ".metadata.generation"))
		env.Consistently(20*time.Second, "nothing is written", func() error { return errors.Join(route(), spec()) })
	})

	subtest(t, env, "pause", func(t *testing.T, env *harness.Env) {
		const annotation = `.metadata.annotations.autoscaling\.keda\.sh/paused-replicas`
		env.Deploy(harness.App{Name: "pause"})
		env.Route("pause", "")
		operatorWaitReady(env, "pause")

		env.Patch(kindHTTPScaledObject, "pause", `metadata: {annotations: {autoscaling.keda.sh/paused-replicas: "0"}}`)
		env.WaitField(kindScaledObject, "pause", annotation, "0")
		env.WaitField(kindScaledObject, "pause", ".status.pausedReplicaCount", "0")
		held := rouse.GetLater("pause.test", "/")
		env.WaitField(kindHTTPScaledObject, "pause", ".status.state", "Stuck")
		require.Contains(t, env.WaitCondition(kindHTTPScaledObject, "pause", "Active", "False", "Paused").Message, "paused-replicas")
		operatorWaitEvent(env, "pause", "Warning", "Paused")

		env.Patch(kindHTTPScaledObject, "pause", `metadata: {annotations: {autoscaling.keda.sh/paused-replicas: null}}`)
		env.WaitField(kindScaledObject, "pause", annotation, "")
		require.NoError(t, (<-held).Check())
	})

	subtest(t, env, "live edit", func(t *testing.T, env *harness.Env) {
		env.Deploy(harness.App{Name: "edit"})
		env.Route("edit", "hosts: [old.test]")
		rouse.WaitOK("old.test", "/")
		slow := rouse.GetLater("old.test", "/?delay=10s")
		env.Eventually("the request is in flight", func() error { return operatorOpenIs(env, "edit", 1) })

		env.Route("edit", "hosts: [new.test]")
		rouse.WaitOK("new.test", "/")
		require.Equal(t, http.StatusNotFound, rouse.Get("old.test", "/").Status)
		require.NoError(t, (<-slow).Check())
		env.WaitField(kindHTTPScaledObject, "edit", ".status.hosts", "new.test")
		env.Eventually("no request is open", func() error { return operatorOpenIs(env, "edit", 0) })
		env.WaitField(kindHTTPScaledObject, "edit", ".status.state", "Asleep")
		operatorWaitEvent(env, "edit", "Normal", "Asleep")
	})

	subtest(t, env, "edits reach it and the user's fields survive", func(t *testing.T, env *harness.Env) {
		field := func(path, want string) { env.WaitField(kindScaledObject, "fields", path, want) }
		env.Deploy(harness.App{Name: "fields"})
		env.Route("fields", `
replicas: {min: 0, max: 7}
scaledObject:
  pollingInterval: 9
  triggers: [`+operatorIdleTrigger+`]
  fallback: {failureThreshold: 3, replicas: 2}
  behavior: {scaleDown: {stabilizationWindowSeconds: 42}}`)
		env.Patch(kindHTTPScaledObject, "fields", `metadata: {labels: {team: a, app.kubernetes.io/managed-by: Helm}, annotations: {argocd.argoproj.io/tracking-id: x}}`)
		field(".metadata.labels.team", "a")
		field(".spec.triggers[*].type", "external-push cron")
		field(".spec.triggers[0].metadata.scalerAddress", rouse.ScalerAddress)
		field(".spec.fallback.replicas", "2")
		generated := env.Get(kindScaledObject, "fields")
		require.NotContains(t, generated.GetLabels(), "app.kubernetes.io/managed-by")
		require.NotContains(t, generated.GetAnnotations(), "argocd.argoproj.io/tracking-id")
		env.WaitField("HorizontalPodAutoscaler", "keda-hpa-fields", ".spec.behavior.scaleDown.stabilizationWindowSeconds", "42")

		env.Patch(kindScaledObject, "fields", `
metadata: {labels: {team: b, mine: "yes"}}
spec: {maxReplicaCount: 50, pollingInterval: 1, advanced: {horizontalPodAutoscalerConfig: {name: my-hpa}}}`)
		field(".spec.maxReplicaCount", "7")
		field(".spec.pollingInterval", "9")
		field(".metadata.labels.team", "a")

		env.Route("fields", "{replicas: {min: 0}, scaledObject: {triggers: []}, scalingMetric: {concurrency: {targetValue: 3}}}")
		env.Patch(kindHTTPScaledObject, "fields", `metadata: {labels: {team: null}}`)
		field(".metadata.labels.team", "")
		field(".spec.triggers[*].type", "external-push")
		field(".spec.pollingInterval", "15")
		field(".spec.fallback", "")
		field(".spec.maxReplicaCount", "")
		field(".spec.advanced.horizontalPodAutoscalerConfig", `{"name":"my-hpa"}`)
		field(".metadata.labels.mine", "yes")
		env.WaitField("HorizontalPodAutoscaler", "my-hpa", ".spec.metrics[0].external.target.averageValue", "3")

		env.Delete(kindScaledObject, "fields")
		field(".metadata.labels.mine", "")
		operatorWaitReady(env, "fields")
		env.Delete(kindHTTPScaledObject, "fields")
		env.WaitGone(kindScaledObject, "fields")
	})

	subtest(t, env, "skip and orphan", func(t *testing.T, env *harness.Env) {
		env.Deploy(harness.App{Name: "own"})
		env.Route("own", "")
		operatorWaitReady(env, "own")
		env.Patch(kindHTTPScaledObject, "own", `metadata: {annotations: {httpscaledobject.keda.sh/skip-scaledobject-creation: "true"}}`)
		env.WaitGone(kindScaledObject, "own")
		env.WaitCondition(kindHTTPScaledObject, "own", "Ready", "False", "ScaledObjectNotFound")

		env.Patch(kindHTTPScaledObject, "own", `metadata: {annotations: null}`)
		operatorWaitReady(env, "own")
		env.Patch(kindHTTPScaledObject, "own", `metadata: {annotations: {httpscaledobject.keda.sh/skip-scaledobject-creation: "true", httpscaledobject.keda.sh/orphan-scaledobject: "true"}}`)
		env.WaitField(kindScaledObject, "own", ".metadata.ownerReferences", "")
		env.Route("own", "replicas: {max: 9}")
		operatorWaitReady(env, "own")
		env.Delete(kindHTTPScaledObject, "own")
		env.Consistently(3*time.Second, "the orphan stays as it was", env.FieldIs(kindScaledObject, "own", ".spec.maxReplicaCount", "5"))
	})

	subtest(t, env, "a foreign one is taken only when offered", func(t *testing.T, env *harness.Env) {
		env.Deploy(harness.App{Name: "foreign"})
		env.Apply(operatorScaledObject("foreign", "foreign", operatorIdleTrigger))
		env.Route("foreign", "")
		require.Contains(t, env.WaitCondition(kindHTTPScaledObject, "foreign", "Ready", "False", "ScaledObjectConflict").Message, "http.keda.sh/adopt-by: foreign")
		require.Equal(t, "cron", env.Field(kindScaledObject, "foreign", ".spec.triggers[*].type"))
		require.Empty(t, env.Get(kindScaledObject, "foreign").GetOwnerReferences())

		env.Patch(kindScaledObject, "foreign", `metadata: {annotations: {http.keda.sh/adopt-by: foreign}}`)
		operatorWaitReady(env, "foreign")
		operatorWaitEvent(env, "foreign", "Normal", "ScaledObjectAdopted")

		env.Route("rival", "scaleTargetRef: {name: foreign, service: foreign, port: 8080}")
		require.Contains(t, env.WaitCondition(kindHTTPScaledObject, "rival", "Ready", "False", "ScaledObjectConflict").Message, "belongs to HTTPScaledObject foreign")
		env.Delete(kindHTTPScaledObject, "foreign")
		operatorWaitReady(env, "rival")
	})

	for _, length := range []int{60, 200} {
		subtest(t, env, fmt.Sprintf("a name of %d characters", length), func(t *testing.T, env *harness.Env) {
			app, name := fmt.Sprint("long", length), strings.Repeat("n", length)
			env.Deploy(harness.App{Name: app})
			env.Route(name, fmt.Sprintf("{hosts: [%[1]s.test], scaleTargetRef: {name: %[1]s, service: %[1]s, port: 8080}}", app))
			operatorWaitReady(env, name)
			rouse.WaitOK(app+".test", "/")
		})
	}

	subtest(t, env, "a running app is not put to sleep by its new route", func(t *testing.T, env *harness.Env) {
		env.Deploy(harness.App{Name: "running", Replicas: 1})
		env.WaitReplicas("running", 1)
		env.Route("running", "scaledownPeriod: 25")
		operatorWaitReady(env, "running")
		require.Equal(t, "25", env.Field(kindScaledObject, "running", ".spec.initialCooldownPeriod"))
		env.WaitAsleep("running")
		asleep := env.WaitCondition(kindHTTPScaledObject, "running", "Active", "False", "Asleep").LastTransitionTime
		require.GreaterOrEqual(t, asleep.Sub(env.Get(kindScaledObject, "running").GetCreationTimestamp().Time), 24*time.Second)
	})

	subtest(t, env, "an app applied with its route gets no initial cooldown", func(_ *testing.T, env *harness.Env) {
		env.Deploy(harness.App{Name: "together", Replicas: 1, ReadyDelay: time.Hour})
		env.Route("together", "scaledownPeriod: 3600")
		env.WaitField(kindScaledObject, "together", ".spec.initialCooldownPeriod", "0")
	})

	subtest(t, env, "a route that becomes invalid leaves its app alone", func(t *testing.T, env *harness.Env) {
		env.Deploy(harness.App{Name: "typo"})
		env.Route("typo", "")
		rouse.WaitOK("typo.test", "/")
		traffic := rouse.Send(harness.Load{Host: "typo.test", Pause: 200 * time.Millisecond})
		env.Route("typo", `{hosts: ["not a host"], replicas: {min: 2}}`)
		require.Contains(t, env.WaitCondition(kindHTTPScaledObject, "typo", "Ready", "False", "InvalidSpec").Message, "spec.hosts[0]")
		traffic.Stop()
		env.Consistently(15*time.Second, "it neither sleeps nor grows", env.FieldIs("Deployment", "typo", ".spec.replicas", "1"))
		require.Equal(t, "typo.test", env.Field(kindHTTPScaledObject, "typo", ".status.claims[*].hosts[*]"))

		env.Route("typo", "")
		env.WaitAsleep("typo")
	})
}
