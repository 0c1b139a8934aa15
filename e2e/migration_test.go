//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.example/rouse/e2e/harness"
	"rouse.example/rouse/internal/inspect"
)

const (
	addOnRelease = "http-add-on"
	addOnPrefix  = "keda-add-ons-http-"
)

// It follows docs/migration.md. It is serial because the release owns the CRDs and, once it is
// rouse's, watches every namespace.
func TestMigrationFromTheAddOnAndBack(t *testing.T) {
	env := harness.Serial(t)
	env.NeedsNode("it replaces the cluster's CRDs")
	proxy := installAddOn(env)

	// shop has a generated ScaledObject; api has a hand-written one that KEDA polls every second.
	deliveries, traffic := map[string]*harness.Deliveries{}, map[string]*harness.Traffic{}
	for _, name := range []string{"shop", "api"} {
		env.Deploy(harness.App{Name: name, Replicas: 1})
		deliveries[name] = env.CountDeliveries(name)
		traffic[name] = proxy.Send(harness.Load{Host: name + ".test", Target: "/?delay=200ms", Clients: 6, Posts: true})
	}
	for _, asleep := range []string{"blog", "docs", "wiki"} {
		env.Deploy(harness.App{Name: asleep})
	}
	flow := func() {
		for _, load := range traffic {
			env.WaitAnswers(load, 20)
		}
	}
	flow()
	for _, name := range []string{"shop", "blog", "docs", "wiki"} {
		storeAsAddOn(env, name)
	}
	env.Apply(addOnHandWritten)
	env.WaitCondition("ScaledObject", "api", "Active", "True", "")
	// A Deployment's generation rises with every change of its replicas.
	state := func() (state []string) {
		for _, object := range [][2]string{
			{"Deployment", "shop"}, {"Deployment", "api"}, {"Deployment", "wiki"},
			{"HTTPScaledObject", "shop"}, {"HTTPScaledObject", "wiki"}, {"InterceptorRoute", "api"},
		} {
			o := env.Get(object[0], object[1])
			state = append(state, fmt.Sprint(object, o.GetUID(), " generation ", o.GetGeneration()))
		}
		return append(state, string(env.Get("ScaledObject", "shop").GetUID()))
	}
	before := state()

	other := harness.Serial(t)
	other.Apply(migrationIntruder)
	doctorWait(env, []doctorSays{{other.Namespace + "/login", inspect.Fail, "HostConflict"}}, "-A")

	refusal, err := env.Command(t.Context(), "helm", "upgrade", addOnRelease, harness.Path("charts", "rouse"), "--namespace", env.Namespace).CombinedOutput()
	require.Error(t, err, "an upgrade that would rename the Services")
	assert.Contains(t, string(refusal), "set fullnameOverride=keda-add-ons-http")

	// Pausing the interceptors' rollout draws out the moment when only the scaler has been replaced.
	env.Patch("Deployment", addOnPrefix+"interceptor", "spec: {paused: true}")
	_, tag, _ := strings.Cut(env.Image("./cmd/rouse"), ":")
	upgraded := startMigrationStep(env, "Upgrade the release", "--set=image.tag="+tag)
	waitAddOnPodsGone(env, harness.OperatorPods+",!helm.sh/chart")
	require.NoError(t, proxy.Get("docs.test", "/").Check(), "a wake through the add-on's interceptor and rouse's scaler")
	env.Patch("Deployment", addOnPrefix+"interceptor", "spec: {paused: false}")
	upgraded()
	env.WaitGone("Deployment", addOnPrefix+"controller-manager")
	assert.JSONEq(t, `{"requests": {"cpu": "20m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}}`,
		env.Field("Deployment", addOnPrefix+"interceptor", ".spec.template.spec.containers[0].resources"),
		"the user's value, and otherwise rouse's defaults")
	for _, name := range []string{"shop", "blog", "docs", "wiki"} {
		env.WaitCondition("HTTPScaledObject", name, "Ready", "True", "")
		env.WaitField("HTTPScaledObject", name, ".metadata.finalizers", "")
	}
	env.WaitCondition("InterceptorRoute", "api", "Ready", "True", "")
	flow()
	assert.Equal(t, before, state(), "after the upgrade")
	status, code := env.CLI("status", "-A")
	assert.Zero(t, code, status)
	assert.Regexp(t, env.Namespace+` +shop +HTTPScaledObject +Awake `, status)
	assert.Regexp(t, env.Namespace+` +wiki +HTTPScaledObject +Asleep `, status)

	waitAddOnPodsGone(env, harness.InterceptorPods+",!helm.sh/chart")
	woken := proxy.Get("blog.test", "/")
	require.NoError(t, woken.Check())
	assert.True(t, woken.Cold)
	env.Delete("HTTPScaledObject", "blog")
	env.WaitGone("HTTPScaledObject", "blog")

	assert.Equal(t, "taken", proxy.Get("shop.test", "/login").Body, "hosts are still shared")
	startMigrationStep(env, "take another's traffic")()
	other.WaitCondition("InterceptorRoute", "login", "Ready", "False", "HostConflict")
	env.Eventually("shop to get its path back", func() error {
		if response := proxy.Get("shop.test", "/login"); response.Pod == "" {
			return fmt.Errorf("got %+v", response)
		}
		return nil
	})

	startMigrationStep(env, "## Going back")()
	waitAddOnRollout(env)
	waitAddOnPodsGone(env, harness.InterceptorPods+",helm.sh/chart")
	flow()
	assert.Equal(t, before, state(), "after the rollback")
	assert.Equal(t, 2, env.Replicas(addOnPrefix+"interceptor"), "rollouts are no reason for more interceptors")
	require.NoError(t, proxy.Get("wiki.test", "/").Check())

	for name, load := range traffic {
		report := load.Stop()
		assert.Empty(t, report.Failed, name)
		assert.Empty(t, deliveries[name].Doubled(report, ""), name)
		t.Logf("%s: %d requests answered", name, len(report.Answered))
	}

	// --reuse-values also carries over every default of the add-on's chart, which the API server must accept too.
	env.Helm("", "upgrade", addOnRelease, harness.Path("charts", "rouse"), "--reuse-values",
		"--set=fullnameOverride=keda-add-ons-http", "--set="+strings.Join(env.ImageSettings(), ","))
	assert.Equal(t, "64Mi", env.Field("Deployment", addOnPrefix+"interceptor", ".spec.template.spec.containers[0].resources.limits.memory"))
	env.Helm("", "uninstall", addOnRelease)
	assert.Nil(t, env.Get("CustomResourceDefinition", "httpscaledobjects.http.keda.sh").GetDeletionTimestamp())
	assert.Nil(t, env.Get("HTTPScaledObject", "shop").GetDeletionTimestamp(), "uninstalling rouse keeps the routes")
}

func installAddOn(env *harness.Env) *harness.Client {
	env.T.Helper()
	env.T.Cleanup(func() {
		// Not `helm uninstall`: if the test fails while the release is the add-on's, that deletes the CRDs.
		ctx := context.Background()
		assert.NoError(env.T, env.Command(ctx, "kubectl", "delete", "clusterroles,clusterrolebindings", "--selector=app.kubernetes.io/instance="+addOnRelease).Run())
		assert.NoError(env.T, env.ApplyCRDs(ctx))
	})
	env.ImageSettings() // built before any traffic flows
	// Client-side, as Helm 3 installed it. Small requests, to fit a small node.
	env.Helm(`
interceptor: {replicas: {min: 2}, resources: {requests: {cpu: 20m}}}
scaler: {replicas: 1, resources: {requests: {cpu: 20m}}}
operator: {resources: {requests: {cpu: 20m}}}`,
		"install", addOnRelease, "testdata/add-on", "--server-side=false", "--take-ownership", "--values=-",
		"--set", "standInImage="+env.Image("./e2e/addon"))
	env.Kubectl("scale", "deployment", addOnPrefix+"interceptor", "--replicas=2") // rather than wait for the HPA
	waitAddOnRollout(env)
	return env.Connect(addOnPrefix+"interceptor-proxy", 8080)
}

// startMigrationStep starts the commands that follow some text in docs/migration.md, with more
// arguments for the last. The returned function waits until they have succeeded.
func startMigrationStep(env *harness.Env, after string, more ...string) (wait func()) {
	env.T.Helper()
	script := strings.NewReplacer(
		"--namespace keda", "--namespace "+env.Namespace,
		"REGISTRY", "localhost",
		"REVISION", "1",
	).Replace(strings.TrimSpace(documented(env.T, "migration.md", after)))
	cmd := env.Command(env.T.Context(), "sh", "-ec", script+" "+strings.Join(more, " "))
	output := new(harness.Output)
	cmd.Dir, cmd.Stdout, cmd.Stderr = harness.Path(), output, output
	require.NoError(env.T, cmd.Start())
	return func() {
		env.T.Helper()
		require.NoError(env.T, cmd.Wait(), "%s\n%s", script, output)
	}
}

func waitAddOnRollout(env *harness.Env) {
	env.T.Helper()
	env.WaitRollout(addOnPrefix + "interceptor")
	env.WaitRollout(addOnPrefix + "external-scaler")
}

// waitAddOnPodsGone waits out one side's last pods. Only rouse's have the label helm.sh/chart.
func waitAddOnPodsGone(env *harness.Env, selector string) {
	env.T.Helper()
	env.Eventually("no pod with "+selector, func() error {
		if pods := env.Pods(selector); len(pods) > 0 {
			return fmt.Errorf("%d are left", len(pods))
		}
		return nil
	})
}

// storeAsAddOn stores an HTTPScaledObject with the add-on's finalizer, old-style conditions and ScaledObject.
func storeAsAddOn(env *harness.Env, name string) {
	env.T.Helper()
	env.Apply(fmt.Sprintf(`
apiVersion: http.keda.sh/v1alpha1
kind: HTTPScaledObject
metadata: {name: %[1]s, finalizers: [httpscaledobject.http.keda.sh]}
spec:
  hosts: [%[1]s.test]
  scaleTargetRef: {name: %[1]s, service: %[1]s, port: 8080}
  scaledownPeriod: 10`, name))
	stored := env.Get("HTTPScaledObject", name)
	require.NoError(env.T, env.Client.Status().Patch(env.T.Context(), stored, client.RawPatch(types.MergePatchType, []byte(`{"status": {"conditions": [
		{"type": "Ready", "status": "Unknown", "reason": "PendingCreation", "timestamp": "2024-01-01T00:00:00Z"},
		{"type": "Ready", "status": "True", "reason": "AppScaledObjectCreated", "timestamp": "2024-01-01T00:00:01Z"},
		{"type": "Ready", "status": "True", "reason": "HTTPScaledObjectIsReady", "timestamp": "2024-01-01T00:00:01Z"}]}}`))))
	env.Apply(fmt.Sprintf(`
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: %[1]s
  ownerReferences: [{apiVersion: http.keda.sh/v1alpha1, kind: HTTPScaledObject, name: %[1]s, uid: %[2]s, controller: true, blockOwnerDeletion: true}]
spec:
  scaleTargetRef: {name: %[1]s}
  pollingInterval: 15
  cooldownPeriod: 10
  advanced: {restoreToOriginalReplicaCount: true}
  triggers:
    - type: external-push
      metadata: {scalerAddress: "keda-add-ons-http-external-scaler.$NAMESPACE:9090", httpScaledObject: %[1]s}`, name, stored.GetUID()))
}

const addOnHandWritten = `
apiVersion: http.keda.sh/v1beta1
kind: InterceptorRoute
metadata: {name: api}
spec:
  target: {service: api, port: 8080}
  rules: [{hosts: [api.test]}]
  scalingMetric: {concurrency: {targetValue: 100}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: api}
spec:
  scaleTargetRef: {name: api}
  pollingInterval: 1
  cooldownPeriod: 10
  triggers:
    - type: external-push
      metadata: {scalerAddress: "keda-add-ons-http-external-scaler.$NAMESPACE:9090", interceptorRoute: api}`

// migrationIntruder takes a path of shop's host from another namespace, as the add-on allows.
const migrationIntruder = `
apiVersion: http.keda.sh/v1beta1
kind: InterceptorRoute
metadata: {name: login}
spec:
  target: {service: login, port: 8080}
  rules: [{hosts: [shop.test], paths: [{value: /login}]}]
  scalingMetric: {concurrency: {targetValue: 100}}
  staticRoutes: [{rules: [{}], responseMode: Always, response: {body: taken}}]`
