package inspect_test

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/inspect"
)

func doctor(t *testing.T, api *fakeAPI, question inspect.Question) (*inspect.Report, string) {
	t.Helper()
	report, err := api.connect(t).Doctor(t.Context(), question)
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, report.Print(&text, ""))
	return report, text.String()
}

func faults(report *inspect.Report) []string {
	var found []string
	for _, result := range report.Results {
		if result.Level != inspect.OK {
			found = append(found, string(result.Level)+" "+string(result.Reason))
		}
	}
	return found
}

func TestDoctorWalksASoundChain(t *testing.T) {
	_, text := doctor(t, newFakeAPI(t, installed+app("cart")+app("other")), inspect.Question{Scope: inspect.Scope{Namespace: "default"}, Subject: "shop/cart"})
	assert.Equal(t, `Cluster
  ok       Kubernetes 1.34.1
  ok       KEDA 2.17.2 has 1 ready pod (Deployment keda/keda-operator)
  ok       The external metrics API answers
  ok       The resource metrics API answers
Release keda/rouse
  ok       The interceptor has 1 ready pod (Deployment keda/interceptor)
  ok       The operator has 1 ready pod (Deployment keda/scaler)
  ok       The operator hears from 1 interceptor
HTTPScaledObject shop/cart
  ok       Service cart:80 has that port and 2 ready endpoints
  ok       ScaledObject cart is ready
  ok       Deployment cart has 2 of 2 pods ready; kept awake by trigger http or kafka

No broken link found; 0 warnings, 0 checks skipped.
`, text)
}

func TestDoctorJudges(t *testing.T) {
	const (
		namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio-injection: enabled}}}"
		gateway   = `{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {namespace: shop, name: web},
  spec: {hostnames: [cart.test], rules: [{backendRefs: [{name: proxy, namespace: keda}, {name: cart, weight: 0}]}]},
  status: {parents: [{conditions: [{type: ResolvedRefs, status: "True"}]}]}}`
		ingress = `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: shop, name: web},
  spec: {rules: [{host: "*.test", http: {paths: [{path: "/api(/|$)(.*)", backend: {service: {name: cart}}}]}}]}}`
		noRequests = "resources: {requests: {cpu: 1}}"
	)
	oldCPU := []string{"metricType: Utilization", "metadata: {type: Utilization}"}
	tests := []struct {
		name, more string
		edits      []string
		want       []string
	}{
		{"a field that a later KEDA refuses", "", oldCPU, []string{"warning TriggerFieldRemoved"}},
		{"a field that this KEDA refuses", "", append(oldCPU, "2.17.2", "2.18.0"), []string{"FAILED TriggerFieldRemoved"}},
		{"no requests", "", []string{noRequests, ""}, []string{"FAILED ResourceRequestsMissing"}},
		{"a limit stands for a request", "", []string{"requests", "limits"}, nil},
		{"so does a default", "{apiVersion: v1, kind: LimitRange, metadata: {namespace: shop}, spec: {limits: [{defaultRequest: {cpu: 1}}]}}", []string{noRequests, ""}, nil},
		{"an unknown metric", "", []string{"{resource: {name: cpu, current: {averageUtilization: 35}}}", "{}"}, []string{"FAILED MetricUnknown"}},
		{"an HPA that has yet to look", "", []string{"current:", "was:", "currentMetrics", "were", `ScalingActive, status: "True"`, "ScalingActive, reason: ScalingDisabled"}, nil},
		{"a namespace in a mesh", namespace, nil, []string{"FAILED MeshNeedsServiceAddress"}},
		{"a pod that opts out", namespace, []string{"metadata: {}", `metadata: {labels: {sidecar.istio.io/inject: "false"}}`}, nil},
		{"a mesh and Service addresses", namespace, []string{"UNUSED", "KEDA_HTTP_DIRECT_POD_ROUTING"}, nil},
		{"a gateway through the interceptor", gateway, nil, nil},
		{"a gateway with no grant", gateway, []string{`ResolvedRefs, status: "True"`, `ResolvedRefs, status: "False"`}, []string{"FAILED BackendNotResolved"}},
		{"a bypass", ingress, nil, []string{"FAILED InterceptorBypassed"}},
		{"a bypass for other requests", ingress, []string{"*.test", "internal.example"}, []string{"warning InterceptorBypassed"}},
		{"a bypass beside the right way", ingress + "\n---\n" + gateway, nil, []string{"warning InterceptorBypassed"}},
		{"the add-on, with a route that rouse would mark", "", []string{"args: [interceptor],", "", "port: 80}}}", "port: 80}, replicas: {min: 200}}}"}, []string{"FAILED InvalidSpec"}},
		{"an installation for another namespace", "", []string{`UNUSED, value: "false"`, "KEDA_HTTP_WATCH_NAMESPACE, value: other"}, []string{"FAILED NotInstalled"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			api := newFakeAPI(t, replace(t, installed+app("cart")+test.more, test.edits...))
			report, text := doctor(t, api, inspect.Question{Scope: inspect.Scope{All: true}})
			assert.Equal(t, test.want, faults(report), text)
			assert.Equal(t, strings.Contains(text, "FAILED"), report.Err() != nil)
		})
	}
}

func TestDoctorJudgesAServiceAsTheOperatorDoes(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: cart, labels: {app: cart}}, status: {conditions: [{type: Ready, status: "True"}]}}`
	tests := []struct {
		name        string
		edits, want []string
	}{
		{"an allowed ExternalName needs no endpoints", []string{
			"[{}, {}]", "[]", "{ports: [{port: 80}]}", "{type: ExternalName}", `UNUSED, value: "false"`, `ROUSE_ALLOW_EXTERNAL_NAMES, value: "true"`,
		}, nil},
		{"an endpoint that is published though it does not serve", []string{"[{}, {}]", "[{conditions: {ready: true, serving: false}}]"}, []string{"FAILED NoEndpoints"}},
		{"an endpoint that is published while it stops", []string{"[{}, {}]", "[{conditions: {ready: true, terminating: true}}]"}, []string{"FAILED NoEndpoints"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			manifests := replace(t, installed+app("cart")+pod, "replicas: 2,", "replicas: 2, selector: {matchLabels: {app: cart}},")
			report, text := doctor(t, newFakeAPI(t, replace(t, manifests, test.edits...)), inspect.Question{Scope: shop})
			assert.Equal(t, test.want, faults(report), text)
		})
	}
}

func TestDoctorChecksTheCluster(t *testing.T) {
	api := newFakeAPI(t, installed)
	api.documents["/version"] = `{"gitVersion": "v1.29.9-eks-1"}`
	api.documents["/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.external.metrics.k8s.io"] = `{"spec": {"service": {"namespace": "monitoring", "name": "adapter"}}}`
	api.documents[demandPath] = `{"interceptors": 2, "silent": ["10.0.0.1:9090"]}`
	report, text := doctor(t, api, inspect.Question{Scope: shop})
	assert.Equal(t, []string{"warning KubernetesTooOld", "FAILED ExternalMetricsUnavailable", "warning InterceptorSilent"}, faults(report))
	assert.Contains(t, text, "served by Service monitoring/adapter")
}

func TestDoctorExplainsAURL(t *testing.T) {
	api := newFakeAPI(t, installed+app("cart")+replace(t, app("all"), "all.test", `"*.test"`)+
		replace(t, app("beta"), "[beta.test]", "[cart.test, beta.example], pathPrefixes: [/api], headers: [{name: beta}]"))
	explain := func(url string, header http.Header) string {
		_, text := doctor(t, api, inspect.Question{Scope: inspect.Scope{Namespace: "default"}, Subject: url, Header: header})
		explanation, _, _ := strings.Cut(text, "Cluster\n")
		return explanation
	}
	assert.Equal(t, `Request for cart.test:8080/api/
  ok       HTTPScaledObject shop/cart gets it, by its rule cart.test/
  ok       HTTPScaledObject shop/all also matches, by *.test/, but the more exact host wins
  ok       HTTPScaledObject shop/beta has this host, but only for /api [Beta]
`, explain("Cart.test:8080/api/?q=1", nil))
	assert.Contains(t, explain("http://localhost/api", http.Header{"Host": {"cart.test"}, "Beta": {"1"}}), "shop/beta gets it, by its rule cart.test/api [Beta]")
	assert.Regexp(t, `(?s)FAILED +NoRoute.*shop/beta has this host, but only for /api`, explain("https://beta.example", nil))
}

func TestEveryReasonIsDocumented(t *testing.T) {
	source, err := os.ReadFile("report.go")
	require.NoError(t, err)
	page, err := os.ReadFile("../../docs/cli.md")
	require.NoError(t, err)
	reasons := regexp.MustCompile(`diagnose.Reason = "(\w+)"`).FindAllSubmatch(source, -1)
	require.NotEmpty(t, reasons)
	for _, reason := range reasons {
		assert.Contains(t, string(page), "`"+string(reason[1])+"`")
	}
}

func TestDoctorNeedsRightsOnlyInTheNamespaceOfAName(t *testing.T) {
	api := newFakeAPI(t, installed+app("cart"))
	api.onlyIn = "shop"
	_, text := doctor(t, api, inspect.Question{Scope: inspect.Scope{Namespace: "default"}, Subject: "shop/cart"})
	assert.Contains(t, text, "HTTPScaledObject shop/cart\n")
}

func TestDoctorTakesAKindInLowerCase(t *testing.T) {
	manifests := replace(t, app("cart"), "scaleTargetRef: {name: cart", "scaleTargetRef: {kind: deployment, name: cart")
	report, text := doctor(t, newFakeAPI(t, installed+manifests), inspect.Question{Scope: shop})
	assert.Empty(t, faults(report), text)
}
