//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/e2e/harness"
	"rouse.example/rouse/internal/inspect"
)

// doctorSays is a result to expect: its object's last word, its level, and some of "reason: message; fix".
type doctorSays struct {
	object string
	level  inspect.Level
	text   string
}

// doctorWait runs doctor until it has given each result, and checks its exit code every time. It returns the last report.
func doctorWait(env *harness.Env, wanted []doctorSays, args ...string) inspect.Report {
	env.T.Helper()
	var report inspect.Report
	said := map[doctorSays]bool{}
	env.Eventually("doctor's results", func() error {
		out, code := env.CLI(append([]string{"doctor", "-n", env.Namespace, "-o", "json"}, args...)...)
		report = inspect.Report{}
		if err := json.NewDecoder(strings.NewReader(out)).Decode(&report); err != nil {
			return errors.New(out)
		}
		require.Equal(env.T, report.Err() != nil, code == 1, out)
		var missing []doctorSays
		for _, want := range wanted {
			for _, r := range report.Results {
				said[want] = said[want] || strings.HasSuffix(r.Object, want.object) && r.Level == want.level &&
					strings.Contains(fmt.Sprintf("%s: %s; %s", r.Reason, r.Message, r.Fix), want.text)
			}
			if !said[want] {
				missing = append(missing, want)
			}
		}
		if missing == nil {
			return nil
		}
		time.Sleep(time.Second) // Each run is a process and a dozen lists.
		var text strings.Builder
		_ = report.Print(&text, "")
		return fmt.Errorf("missing %q in\n%s", missing, &text)
	})
	return report
}

func doctorScaledObject(name, spec string) string {
	return fmt.Sprintf("{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: %s}, spec: {scaleTargetRef: {name: %[1]s}, pollingInterval: 5, %s}}", name, spec)
}

func doctorRoute(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: http.keda.sh/v1beta1, kind: InterceptorRoute, metadata: {name: %s},
  spec: {target: {service: %[1]s, port: 8080}, scalingMetric: {concurrency: {targetValue: 10}}, %s}}`, name, spec)
}

func doctorIngress(name, host, service string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s}, spec: {rules: [{host: %s,
  http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: %s, port: {number: 8080}}}}]}}]}}`, name, host, service)
}

func doctorHTTPRoute(name, host, service string) string {
	return fmt.Sprintf(`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: %s},
  spec: {hostnames: [%s], rules: [{backendRefs: [{name: %s, port: 8080}]}]}}`, name, host, service)
}

const doctorAlwaysCron = `{type: cron, name: always, metadata: {timezone: Etc/UTC, start: "0 0 1 1 *", end: "59 23 31 12 *", desiredReplicas: "%d"}}`

func TestDoctorNamesBrokenRoutes(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install()
	for _, name := range []string{"sound", "port", "twin", "lonely", "ingress", "gateway", "paused", "mesh", "unscaled", "polled", "astray"} {
		env.Deploy(harness.App{Name: name})
	}
	env.Deploy(harness.App{Name: "refused"})
	env.Patch("Service", "refused", "spec: {ports: [{name: http, port: 8080, targetPort: 8099}]}")
	env.Deploy(harness.App{Name: "image", Edit: func(pod *corev1.PodSpec) {
		pod.Containers[0].Image, pod.Containers[0].ImagePullPolicy = "localhost/no-such-image:1", corev1.PullNever
	}})
	for _, name := range []string{"sound", "ingress", "gateway", "paused", "mesh"} {
		env.Route(name, "")
	}
	env.Route("service", "scaleTargetRef: {name: nothing, service: misspelt, port: 8080}")
	env.Route("port", "scaleTargetRef: {name: port, service: port, portName: web}")
	env.Route("twin", "hosts: [twin.test]")
	env.Apply(doctorRoute("copy", "rules: [{hosts: [twin.test]}]"))
	env.Route("lonely", "dependsOn: [{name: nobody}]")
	env.Route("image", "replicas: {min: 1}")
	env.Route("refused", "replicas: {min: 1}")
	env.Patch("HTTPScaledObject", "paused", `metadata: {annotations: {autoscaling.keda.sh/paused-replicas: "0"}}`)
	env.Patch("Deployment", "mesh", `spec: {template: {metadata: {labels: {sidecar.istio.io/inject: "true"}}}}`)
	for _, name := range []string{"unscaled", "polled", "astray"} {
		env.Apply(doctorRoute(name, "rules: [{hosts: ["+name+".test]}]"))
	}
	env.Apply(doctorScaledObject("polled", fmt.Sprintf(`triggers: [{type: external, metadata: {scalerAddress: %q, interceptorRoute: polled}},
  {type: external-push, metadata: {scalerAddress: %[1]q, interceptorRoute: gone}}]`, rouse.ScalerAddress)))
	env.Apply(doctorScaledObject("astray", `triggers: [{type: external-push, metadata: {scalerAddress: "localhost:1", interceptorRoute: astray}}]`))
	env.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: %s.$NAMESPACE.svc.cluster.local}}`, harness.ProxyService))
	env.Apply(doctorIngress("right", "sound.test", "alias"))
	env.Apply(doctorIngress("direct", "ingress.test", "ingress"))
	env.Apply(doctorIngress("stray", "misspelt.test", harness.ProxyService))
	env.Apply(doctorHTTPRoute("direct", "gateway.test", "gateway"))
	env.Apply(doctorHTTPRoute("ungranted", "paused.test", harness.ProxyService))
	// No gateway runs here. TestWiringRecipes has one write this refusal.
	env.Kubectl("patch", "httproute", "ungranted", "--subresource=status", "--type=merge", "--patch", `status: {parents: [{
  parentRef: {name: public}, controllerName: e2e.test/gateway,
  conditions: [{type: ResolvedRefs, status: "False", reason: RefNotPermitted, message: "", lastTransitionTime: "2024-01-01T00:00:00Z"}]}]}`)
	env.WaitReplicas("refused", 1)
	rouse.GetLater("refused.test", "/")

	doctorWait(env, []doctorSays{
		{"/service", inspect.Fail, "ServiceNotFound: Service " + env.Namespace + "/misspelt"},
		{"/service", inspect.Fail, "WorkloadNotFound: Deployment nothing"},
		{"/port", inspect.Fail, `choose 8080 ("http")`},
		{"/copy", inspect.Fail, "DuplicateRule"},
		{"/lonely", inspect.Fail, "DependencyNotFound"},
		{"/image", inspect.Fail, "ImagePull"},
		{"/refused", inspect.Fail, "ConnectionRefused"},
		{"/paused", inspect.Fail, "Paused"},
		{"/mesh", inspect.Fail, "interceptor.directPodRouting"},
		{"/unscaled", inspect.Fail, "ScaledObjectNotFound"},
		{"/polled", inspect.Warn, "TriggerNotPush"},
		{"/polled", inspect.Fail, "RouteNotFound"},
		{"/astray", inspect.Fail, "set it to " + rouse.ScalerAddress},
		{"/ingress", inspect.Fail, "InterceptorBypassed: Ingress " + env.Namespace + "/direct sends ingress.test/ straight"},
		{"/gateway", inspect.Fail, "InterceptorBypassed: HTTPRoute " + env.Namespace + "/direct"},
		{"/ungranted", inspect.Fail, "BackendNotResolved: The gateway does not use a backend of HTTPRoute " + env.Namespace + "/ungranted"},
		{"/stray", inspect.Warn, "NoRoute"},
	})

	env.WaitCondition("HTTPScaledObject", "sound", "Ready", "True", "")
	report := doctorWait(env, []doctorSays{
		{"/a/../b", inspect.OK, "The path is matched as /b"},
		{"/a/../b", inspect.OK, "/sound gets it, by its rule sound.test/"},
		{"/sound", inspect.OK, "/right sends sound.test/ to the interceptor"},
		{"/sound", inspect.OK, "Deployment sound is asleep"},
		{"/rouse", inspect.OK, "The operator hears from 1 interceptor"},
	}, "https://SOUND.test:8443/a/../b")
	assert.NoError(t, report.Err(), "the broken routes are not on this request's way")
	doctorWait(env, []doctorSays{{"nowhere.test/", inspect.Fail, "NoRoute"}}, "nowhere.test")

	out, code := env.CLI("doctor", "-n", env.Namespace, "nothing")
	assert.Equal(t, 1, code)
	assert.Equal(t, "rouse: no route or ScaledObject is named \"nothing\" in namespace "+env.Namespace+"\n", out)
}

func TestDoctorNamesBrokenScaledObjects(t *testing.T) {
	env := harness.New(t)
	withRequests := func(pod *corev1.PodSpec) {
		pod.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m")}
	}
	cron := fmt.Sprintf(doctorAlwaysCron, 1)

	env.Deploy(harness.App{Name: "cron"})
	env.Apply(doctorScaledObject("cron", "triggers: ["+cron+"]"))

	env.Deploy(harness.App{Name: "old", Edit: withRequests})
	env.Apply(doctorScaledObject("old", `triggers: [{type: cpu, metadata: {type: Utilization, value: "50"}}, `+cron+"]"))

	// KEDA's webhook looks at the requests only when the ScaledObject is written.
	env.Deploy(harness.App{Name: "requests", Edit: withRequests})
	env.Apply(doctorScaledObject("requests", `triggers: [{type: cpu, metricType: Utilization, metadata: {value: "50"}}, `+cron+"]"))
	env.Kubectl("patch", "deployment", "requests", "--type=json", `-p=[{"op":"remove","path":"/spec/template/spec/containers/0/resources"}]`)

	env.Deploy(harness.App{Name: "unknown", Replicas: 1})
	env.Apply(doctorScaledObject("unknown", `minReplicaCount: 1, triggers: [`+cron+`,
  {type: prometheus, name: queue, metadata: {serverAddress: "http://127.0.0.1:1", query: up, threshold: "1"}}]`))

	env.Deploy(harness.App{Name: "full", Replicas: 2, Edit: func(pod *corev1.PodSpec) {
		pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelOSStable, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "full"}},
		}}}}
	}})
	env.Apply(doctorScaledObject("full", "minReplicaCount: 2, triggers: ["+cron+"]"))

	doctorWait(env, []doctorSays{
		{"/cron", inspect.OK, "kept awake by trigger always"},
		{"/old", inspect.Fail, "ScaledObjectNotReady"},
		{"/old", inspect.Fail, "TriggerFieldRemoved: Trigger 1 (cpu) of ScaledObject old has metadata.type"},
		{"/requests", inspect.Fail, "set resources.requests.cpu"},
		{"/unknown", inspect.Fail, "shows <unknown> for trigger queue"},
		{"/unknown", inspect.Fail, "connection refused"},
		{"/full", inspect.Fail, "scaled to 2 and has 1 ready, so this is capacity, not scaling"},
	})
}

func TestDoctorNamesABrokenInstallation(t *testing.T) {
	env := harness.New(t)
	env.Deploy(harness.App{Name: "shop"})
	env.Route("shop", "")
	doctorWait(env, []doctorSays{{"rouse", inspect.Fail, "NotInstalled"}})

	env.Install()
	env.Eventually("a clean report", func() error {
		report := doctorWait(env, []doctorSays{{"/rouse", inspect.OK, "hears from 1 interceptor"}, {"/shop", inspect.OK, "asleep"}})
		return report.Err()
	})
	env.Patch("Service", "rouse-interceptor-admin", "spec: {ports: [{name: admin, port: 9090, targetPort: admin}], selector: {wrong: label}}")
	env.Kubectl("rollout", "restart", "deployment", harness.Operator)
	doctorWait(env, []doctorSays{{"/rouse", inspect.Fail, "InterceptorSilent"}})

	env.Kubectl("scale", "deployment", harness.Interceptor, harness.Operator, "--replicas=0")
	doctorWait(env, []doctorSays{{"/rouse", inspect.Fail, "InterceptorNotRunning"}, {"/rouse", inspect.Fail, "OperatorNotRunning"}})
}

// With no operator to write conditions, as before a migration.
func TestDoctorFindsConflictsBetweenNamespaces(t *testing.T) {
	owner := harness.New(t)
	later := harness.Serial(t)
	host := owner.Namespace + ".test"
	owner.Apply(doctorRoute("site", "rules: [{hosts: ["+host+"]}]"))
	later.Apply(doctorRoute("login", "rules: [{hosts: ["+host+"], paths: [{value: /login}]}]"))

	doctorWait(later, []doctorSays{{"/login", inspect.Fail, "HostConflict: spec.rules: " + host + "/login gets no requests, since InterceptorRoute " + owner.Namespace + "/site"}})
	doctorWait(later, []doctorSays{
		{"/login", inspect.OK, "/site gets it"},
		{"/login", inspect.OK, "another namespace claimed these requests first"},
	}, host+"/login")

	owner.Patch("InterceptorRoute", "site", "metadata: {annotations: {http.keda.sh/share-hosts-with: "+later.Namespace+"}}")
	doctorWait(later, []doctorSays{{"/login", inspect.OK, "/login gets it"}, {"/login", inspect.OK, "the longer path wins"}}, host+"/login")
}

func TestDoctorNamesABrokenCluster(t *testing.T) {
	env := harness.Serial(t)
	env.NeedsNode("it breaks KEDA and the metrics APIs")
	// breakFor replaces a value of an object outside the namespace while doctor looks.
	breakFor := func(object, namespace, pointer, jsonPath, value string, wanted ...doctorSays) {
		t.Helper()
		before := env.Kubectl("get", object, "-n", namespace, "-o", "jsonpath={"+jsonPath+"}")
		if before != "true" {
			before = fmt.Sprintf("%q", before)
		}
		replace := func(value string) {
			patch := fmt.Sprintf(`[{"op":"replace","path":%q,"value":%s}]`, pointer, value)
			env.Kubectl("patch", object, "-n", namespace, "--type=json", "-p", patch)
		}
		replace(value)
		defer replace(before)
		doctorWait(env, wanted)
	}
	env.Deploy(harness.App{Name: "cpu", Edit: func(pod *corev1.PodSpec) {
		pod.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m")}
	}})
	env.Apply(doctorScaledObject("cpu", `minReplicaCount: 1, triggers: [{type: cpu, metricType: Utilization, metadata: {value: "50"}}]`))

	breakFor("deployment/keda-operator", "keda", "/metadata/labels/app.kubernetes.io~1version", `.metadata.labels.app\.kubernetes\.io/version`, `"2.16.1"`,
		doctorSays{"Cluster", inspect.Fail, "KEDATooOld: KEDA 2.16.1"})
	breakFor("apiservice/v1beta1.external.metrics.k8s.io", "keda", "/spec/service/name", ".spec.service.name", `"keda-gone"`,
		doctorSays{"Cluster", inspect.Fail, "ExternalMetricsUnavailable"})
	breakFor("apiservice/v1beta1.metrics.k8s.io", "keda", "/spec/service/name", ".spec.service.name", `"gone"`,
		doctorSays{"/cpu", inspect.Fail, "ResourceMetricsUnavailable"})

	restart := env.StopKEDA()
	doctorWait(env, []doctorSays{{"Cluster", inspect.Fail, "KEDANotRunning"}})
	breakFor("crd/scaledobjects.keda.sh", "keda", "/spec/versions/0/served", ".spec.versions[0].served", "false",
		doctorSays{"Cluster", inspect.Fail, "KEDANotInstalled"})
	restart()
	doctorWait(env, []doctorSays{
		{"Cluster", inspect.OK, "Deployment keda/keda-operator"},
		{"Cluster", inspect.OK, "external metrics API answers"},
		{"Cluster", inspect.OK, "resource metrics API answers"},
	})
}
