package inspect_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"

	"rouse.example/rouse/internal/inspect"
)

// fakeAPI lists objects as an API server does. It has what a real cluster cannot easily be made to: other versions, meshes, and size.
type fakeAPI struct {
	objects map[string][]*unstructured.Unstructured
	// documents are the answers at other paths.
	documents map[string]string
	// onlyIn is the one namespace that the user has rights in, if it is set.
	onlyIn string
	down   atomic.Bool
	lists  sync.Map
}

// installed is KEDA and rouse, running.
const installed = `
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: keda, name: keda-operator, labels: {app.kubernetes.io/name: keda-operator}},
  spec: {template: {spec: {containers: [{image: "registry.test:5000/keda:2.17.2@sha256:00"}]}}}, status: {readyReplicas: 1}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: keda, name: interceptor, labels: {app.kubernetes.io/instance: rouse, app.kubernetes.io/name: rouse, app.kubernetes.io/component: interceptor}},
  spec: {template: {spec: {containers: [{args: [interceptor], env: [{name: UNUSED, value: "false"}]}]}}}, status: {readyReplicas: 1}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: keda, name: scaler, labels: {app.kubernetes.io/instance: rouse, app.kubernetes.io/name: rouse, app.kubernetes.io/component: scaler}},
  spec: {template: {spec: {containers: [{args: [operator]}]}}}, status: {readyReplicas: 1}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: keda, name: scaler, labels: {app.kubernetes.io/instance: rouse, app.kubernetes.io/name: rouse, app.kubernetes.io/component: scaler}},
  spec: {ports: [{name: grpc, port: 9090}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: keda, name: proxy, labels: {app.kubernetes.io/instance: rouse, app.kubernetes.io/name: rouse, app.kubernetes.io/component: interceptor}},
  spec: {ports: [{name: proxy, port: 8080}]}}
---
`

// app is a sound route in namespace shop, awake with two pods.
func app(name string) string {
	return strings.ReplaceAll(`
{apiVersion: http.keda.sh/v1alpha1, kind: HTTPScaledObject, metadata: {namespace: shop, name: NAME},
  spec: {hosts: [NAME.test], scaleTargetRef: {name: NAME, service: NAME, port: 80}}}
---
{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {namespace: shop, name: NAME},
  spec: {scaleTargetRef: {name: NAME}, triggers: [{type: external-push, metadata: {scalerAddress: "scaler.keda:9090", httpScaledObject: NAME}},
    {type: kafka}, {type: cpu, metricType: Utilization}]},
  status: {hpaName: NAME, conditions: [{type: Ready, status: "True"}, {type: Active, status: "True"}]}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {namespace: shop, name: NAME},
  spec: {metrics: [{external: {metric: {name: s0-http}, target: {type: AverageValue, averageValue: 100}}},
    {external: {metric: {name: s1-kafka}, target: {type: AverageValue, averageValue: 1k}}},
    {resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]},
  status: {conditions: [{type: ScalingActive, status: "True"}], currentMetrics: [{external: {metric: {name: s0-http}, current: {averageValue: 39500m}}},
    {external: {metric: {name: s1-kafka}, current: {averageValue: 900}}}, {resource: {name: cpu, current: {averageUtilization: 35}}}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: NAME}, status: {readyReplicas: 2},
  spec: {replicas: 2, template: {metadata: {}, spec: {containers: [{name: app, resources: {requests: {cpu: 1}}}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: NAME}, spec: {ports: [{port: 80}]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {namespace: shop, name: NAME, labels: {kubernetes.io/service-name: NAME}}, endpoints: [{}, {}]}
---
`, "NAME", name)
}

const demandPath = "/api/v1/namespaces/keda/services/scaler:metrics/proxy/routes"

func newFakeAPI(tb testing.TB, manifests string) *fakeAPI {
	tb.Helper()
	f := &fakeAPI{objects: map[string][]*unstructured.Unstructured{}, documents: map[string]string{
		"/version":                              `{"gitVersion": "v1.34.1"}`,
		"/apis/external.metrics.k8s.io/v1beta1": "{}",
		"/apis/metrics.k8s.io/v1beta1":          "{}",
		"/apis/gateway.networking.k8s.io/v1":    "{}",
		demandPath: `{"interceptors": 1, "routes": [{"namespace": "shop", "name": "cart", "kind": "HTTPScaledObject",
			"held": 1, "inFlight": 78, "ratePerSecond": 12.345, "lastWakeSeconds": 1.234}]}`,
	}}
	for document := range strings.SplitSeq(manifests, "---") {
		object := &unstructured.Unstructured{}
		require.NoError(tb, yaml.Unmarshal([]byte(document), &object.Object), document)
		if object.Object != nil {
			resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
			f.objects[resource.Resource] = append(f.objects[resource.Resource], object)
		}
	}
	return f
}

// serveRollout adds the Rollout shop/web. Its kind has two versions, of which only the preferred v2 has a scale subresource.
func (f *fakeAPI) serveRollout(scale string) {
	const resources = `{"kind": "APIResourceList", "apiVersion": "v1", "resources": [{"name": "rollouts/status", "kind": "Rollout"}, {"name": "rollouts", "kind": "Rollout"}]}`
	f.documents["/apis"] = `{"kind": "APIGroupList", "apiVersion": "v1", "groups": [{"name": "example.test", "versions": [{"version": "v2"}, {"version": "v1"}]}]}`
	f.documents["/apis/example.test/v1"], f.documents["/apis/example.test/v2"] = resources, resources
	f.documents["/apis/example.test/v2/namespaces/shop/rollouts/web/scale"] = scale
}

var listKinds = map[string]string{
	"httpscaledobjects": "HTTPScaledObject", "interceptorroutes": "InterceptorRoute", "scaledobjects": "ScaledObject",
	"horizontalpodautoscalers": "HorizontalPodAutoscaler", "deployments": "Deployment", "statefulsets": "StatefulSet",
	"services": "Service", "endpointslices": "EndpointSlice", "ingresses": "Ingress", "httproutes": "HTTPRoute",
	"namespaces": "Namespace", "pods": "Pod", "events": "Event", "limitranges": "LimitRange",
}

func (f *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.Method != http.MethodGet {
		panic("a command that only looks has sent " + r.Method)
	}
	if f.down.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	if document, ok := f.documents[r.URL.Path]; ok {
		_, _ = io.WriteString(w, document)
		return
	}
	if listKinds[path.Base(r.URL.Path)] == "" {
		http.NotFound(w, r)
		return
	}
	if f.onlyIn != "" && !strings.Contains(r.URL.Path, "/namespaces/"+f.onlyIn+"/") {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	list, _ := f.lists.LoadOrStore(r.RequestURI, sync.OnceValue(func() []byte { return f.list(r) }))
	_, _ = w.Write(list.(func() []byte)())
}

func (f *fakeAPI) list(r *http.Request) []byte {
	prefix, resource := path.Split(r.URL.Path)
	prefix, namespace, _ := strings.Cut(prefix, "namespaces/")
	_, apiVersion, _ := strings.Cut(strings.Trim(prefix, "/"), "/")
	selector, _ := labels.Parse(r.URL.Query().Get("labelSelector"))
	items := []*unstructured.Unstructured{}
	for _, object := range f.objects[resource] {
		if (namespace == "" || namespace == object.GetNamespace()+"/") && selector.Matches(labels.Set(object.GetLabels())) {
			items = append(items, object)
		}
	}
	text, _ := json.Marshal(items)
	return fmt.Appendf(nil, `{"apiVersion": %q, "kind": "%sList", "items": %s}`, apiVersion, listKinds[resource], text)
}

func (f *fakeAPI) connect(tb testing.TB) *inspect.Cluster {
	tb.Helper()
	server := httptest.NewServer(f)
	tb.Cleanup(server.Close)
	cluster, err := inspect.Connect(tb.Context(), &rest.Config{Host: server.URL})
	require.NoError(tb, err)
	return cluster
}

var shop = inspect.Scope{Namespace: "shop", Explicit: true}

// replace makes replacements that must each find something.
func replace(tb testing.TB, text string, pairs ...string) string {
	tb.Helper()
	for i := 0; i < len(pairs); i += 2 {
		require.Contains(tb, text, pairs[i])
		text = strings.ReplaceAll(text, pairs[i], pairs[i+1])
	}
	return text
}
