package route_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/route"
)

const (
	hso = route.HTTPScaledObject
	ir  = route.InterceptorRoute
)

func TestOldFieldsMeanTheSameAsNew(t *testing.T) {
	old := valid(t, withSpec(t, hso, "host: a.example.com, targetPendingRequests: 10, scaleTargetRef: {deployment: web, service: cart, port: 80}"))
	current := valid(t, withSpec(t, hso, `hosts: [a.example.com], targetPendingRequests: 99, scalingMetric: {concurrency: {targetValue: 10}},
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web, deployment: "", service: cart, port: 80}`))
	assert.Equal(t, current, old)
	assert.Equal(t, route.Scaling{Concurrency: 10, Workload: &route.Workload{
		APIVersion: "apps/v1", Kind: "Deployment", Name: "web", MaxReplicas: 100, Cooldown: 5 * time.Minute, PollingInterval: 15 * time.Second,
	}}, old.Scaling)
}

func TestHTTPScaledObjectMetrics(t *testing.T) {
	for spec, want := range map[string]route.Scaling{
		"":                                 {Concurrency: 100},
		"scalingMetric: {concurrency: {}}": {Concurrency: 100},
		"scalingMetric: {}, targetPendingRequests: 7":                                {Concurrency: 7},
		"scalingMetric: {requestRate: {granularity: 5m}}":                            {Rate: 100, Window: 5 * time.Minute, Granularity: 5 * time.Minute},
		"scalingMetric: {requestRate: {}}, targetPendingRequests: 7":                 {Rate: 100, Window: time.Minute, Granularity: time.Second},
		"scalingMetric: {concurrency: {targetValue: 2}, requestRate: {window: 10s}}": {Concurrency: 2, Rate: 100, Window: 10 * time.Second, Granularity: time.Second},
	} {
		got := valid(t, withSpec(t, hso, spec)).Scaling
		got.Workload = nil
		assert.Equal(t, want, got, spec)
	}
}

func TestZeroTimeoutIsUnsetInOneKindAndOffInTheOther(t *testing.T) {
	assert.Equal(t, route.Timeouts{ResponseHeader: new(time.Second)}, valid(t, withSpec(t, hso, "timeouts: {conditionWait: 0s, responseHeader: 1s}")).Timeouts)
	assert.Equal(t, route.Timeouts{Readiness: new(time.Duration(0)), Request: new(90 * time.Second)}, valid(t, withSpec(t, ir, "timeouts: {readiness: 0s, request: 1m30s}")).Timeouts)
}

func TestFailoverTimeoutOverridesConditionWait(t *testing.T) {
	for timeout, want := range map[string]time.Duration{"": 30 * time.Second, "timeoutSeconds: 5": 5 * time.Second, "timeoutSeconds: 0": time.Minute} {
		r := valid(t, withSpec(t, hso, "timeouts: {conditionWait: 1m}, coldStartTimeoutFailoverRef: {service: spare, portName: web, "+timeout+"}"))
		assert.Equal(t, &route.ServicePort{Namespace: "shop", Service: "spare", PortName: "web"}, r.Fallback)
		assert.Equal(t, want, *r.Timeouts.Readiness)
	}
}

func TestAnnotationsLeaveTheScaledObjectToTheUser(t *testing.T) {
	for _, annotation := range []string{v1alpha1.SkipScaledObjectAnnotation, v1alpha1.OrphanScaledObjectAnnotation} {
		u := withSpec(t, hso, "scaleTargetRef: {service: cart, port: 80}")
		u.SetAnnotations(map[string]string{annotation: "true"})
		assert.Nil(t, valid(t, u).Scaling.Workload)
	}
}

func TestInterceptorRouteAnswersAndOptions(t *testing.T) {
	u := withSpec(t, ir, `
  coldStart: {maxPendingRequests: 3, overflow: Placeholder, placeholder: {response: {body: wait, headers: {refresh: "3\n", content-length: "9"}}}},
  staticRoutes: [{rules: [{paths: [{value: /healthz/}]}], responseMode: Always, response: {bodyFromConfigMap: {name: pages, key: ok}}}],
  sessionPersistence: {absoluteTimeout: 1h}, maxConcurrencyPerPod: 4, waitingPage: true, dependsOn: [{name: db, wait: true}]`)
	u.SetAnnotations(map[string]string{v1beta1.ShareHostsAnnotation: "a, b"})
	assert.Equal(t, &route.Route{
		Key: route.Key{Namespace: "shop", Name: "cart"}, Kind: ir,
		Target:      route.ServicePort{Namespace: "shop", Service: "cart", Port: 80},
		Scaling:     route.Scaling{Concurrency: 5},
		Placeholder: &route.Response{Status: 503, Body: "wait", Header: []route.Field{{Name: "Refresh", Value: "3"}}},
		MaxHeld:     new(3), PlaceholderOnOverflow: true,
		Static: []route.Static{{
			Rules: []route.Rule{{Paths: []string{"/healthz"}}}, Always: true,
			Response: route.Response{Status: 200, ConfigMap: "pages", ConfigMapKey: "ok"},
		}},
		Session:   &route.Session{Cookie: v1beta1.DefaultSessionCookie, Lifetime: time.Hour},
		MaxPerPod: 4, WaitingPage: true, DependsOn: []route.Dependency{{Name: "db", Wait: true}}, SharedWith: []string{"a", "b"},
	}, valid(t, u))
}

func TestRulesAsPeopleTypeThem(t *testing.T) {
	r := valid(t, withSpec(t, hso, `hosts: [" Shop.Example.com.:443", shop.example.com, "*.BÜCHER.example", "[0:0::1]:80", "::1", "*:8080"],
  pathPrefixes: [api/, "/api ", "/my%20app//x/", ""], headers: [{name: x-b}, {name: X-A, value: " v "}]`))
	assert.Equal(t, []route.Rule{{
		Hosts:   []string{"shop.example.com", "*.xn--bcher-kva.example", "::1", "*"},
		Paths:   []string{"/api", "/my app/x", "/"},
		Headers: []route.HeaderMatch{{Name: "X-A", Value: new("v")}, {Name: "X-B"}},
	}}, r.Rules)
	assert.Equal(t, "shop.example.com,*.xn--bcher-kva.example +2 more", r.HostSummary())
}

func list(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestWrongFieldIsNamed(t *testing.T) {
	type outcome int
	const (
		serves outcome = iota
		matchesNothing
		unusable
	)
	tests := []struct {
		kind                 route.Kind
		spec, field, message string
		outcome              outcome
	}{
		{hso, "hosts: [h, 'https://a.example.com']", "spec.hosts[1]", "leave out the scheme", serves},
		{hso, "hosts: ['a.com, b.com']", "spec.hosts[0]", "its own list item", matchesNothing},
		{hso, "host: 'api-*.example.com'", "spec.host", "misplaced *", matchesNothing},
		{hso, "hosts: [a..b]", "spec.hosts[0]", "not a host name", matchesNothing},
		{hso, "hosts: ['" + strings.Repeat("a", 254) + "']", "spec.hosts[0]", "253 at most", matchesNothing},
		{hso, "host: g, hosts: [h]", "spec.host", "not both", serves},
		{hso, "hosts: h", "spec.hosts", "must be a list, not string", matchesNothing},
		{hso, "hosts: " + list(200, "h%d") + ", pathPrefixes: " + list(101, "/p%d"), "spec", "more than 20000 pairs", unusable},
		{hso, "pathPrefixes: ['/api/*']", "spec.pathPrefixes[0]", "plain prefix", matchesNothing},
		{hso, "pathPrefixes: ['/a?b=1']", "spec.pathPrefixes[0]", "query", matchesNothing},
		{hso, "pathPrefixes: ['/" + strings.Repeat("a", 1023) + "']", "spec.pathPrefixes[0]", "too long", matchesNothing},
		{hso, "headers: [{name: 'X-A: b'}]", "spec.headers[0].name", "not a header's name", matchesNothing},
		{hso, "headers: [{name: host, value: h}]", "spec.headers[0].name", "matched by hosts", matchesNothing},
		{hso, "headers: " + list(33, "{name: H%d}"), "spec.headers", "the limit is 32", matchesNothing},
		{hso, "scaleTargetRef: {name: a, service: a, port: '80'}", "spec.scaleTargetRef.port", "must be a whole number", serves},
		{hso, "scaleTargetRef: cart", "spec.scaleTargetRef", "must be a map of fields", serves},
		{hso, "timeouts: {conditionWait: 30}", "spec.timeouts.conditionWait", "must be a string, not number", serves},
		{hso, "replicas: {max: 3000000000}", "spec.replicas.max", "must be a whole number", serves},
		{hso, "hosts: [7, h]", "spec.hosts[0]", "must be a string", serves},
		{hso, "hosts: [g, 7]", "spec.hosts[1]", "must be a string", matchesNothing},
		{hso, "hosts: [null]", "spec.hosts[0]", "not null", matchesNothing},
		{hso, "host: [h]", "spec.host", "must be a string", matchesNothing},
		{hso, "pathPrefixes: /a", "spec.pathPrefixes", "must be a list", matchesNothing},
		{hso, "headers: {name: a}", "spec.headers", "must be a list", matchesNothing},
		{ir, "rules: {hosts: [g]}", "spec.rules", "must be a list", matchesNothing},
		{ir, "rules: [g]", "spec.rules[0]", "must be a map of fields", matchesNothing},
		{ir, "rules: [{paths: [/a]}]", "spec.rules[0].paths[0]", "must be a map of fields", matchesNothing},
		{ir, "rules: [{paths: [{value: 7}]}]", "spec.rules[0].paths[0].value", "must be a string", matchesNothing},
		{ir, "rules: [{}], coldStart: {placeholder: {response: {headers: {Refresh: 3}}}}", "spec.coldStart.placeholder.response.headers[Refresh]", "must be a string", serves},
		{hso, "scaleTargetRef: {name: a, service: a.other, port: 80}", "spec.scaleTargetRef.service", "bare name", serves},
		{hso, "scaleTargetRef: {name: a, service: a}", "spec.scaleTargetRef", "exactly one of port and portName", serves},
		{hso, "scaleTargetRef: {name: a, service: a, port: 70000}", "spec.scaleTargetRef.port", "65535", serves},
		{hso, "scaleTargetRef: {service: a, port: 80}", "spec.scaleTargetRef.name", "is required", serves},
		{hso, "scaleTargetRef: {name: a, deployment: a, service: a, port: 80}", "spec.scaleTargetRef.deployment", "not both", serves},
		{hso, "scaleTargetRef: {name: deployment/Cart, service: a, port: 80}", "spec.scaleTargetRef.name", "bare name", serves},
		{hso, "scaleTargetRef: {name: a, service: a, portName: HTTP}", "spec.scaleTargetRef.portName", "lower-case", serves},
		{hso, "replicas: {min: 6, max: 2}", "spec.replicas", "min (6) is above max (2)", serves},
		{hso, "targetPendingRequests: 0", "spec.targetPendingRequests", "at least 1", serves},
		{hso, "timeouts: {conditionWait: '30'}", "spec.timeouts.conditionWait", "with a unit", serves},
		{hso, "scalingMetric: {requestRate: {granularity: 200h}}", "spec.scalingMetric.requestRate.granularity", "above the limit", serves},
		{hso, "scaledObject: {triggers: [{type: cpu, metadata: {type: Utilization}}]}", "spec.scaledObject.triggers[0].metadata.type", "metricType: Utilization", serves},
		{hso, "scaledObject: {triggers: [{type: cron, name: a}, {type: cron, name: a}]}", "spec.scaledObject.triggers[1].name", "earlier trigger", serves},
		{ir, "rules: [{}], timeouts: {request: -1s}", "spec.timeouts.request", "not a duration", serves},
		{ir, "rules: [{}, {paths: [{value: '/*'}]}]", "spec.rules[1].paths[0].value", "plain prefix", serves},
		{ir, "rules: [{}], scalingMetric: {}", "spec.scalingMetric", "set concurrency", serves},
		{ir, "rules: [{}], coldStart: {fallback: {service: {name: 'a/b', port: 1}}}", "spec.coldStart.fallback.service.name", "bare name", serves},
		{ir, "rules: [{}], coldStart: {placeholder: {response: {statusCode: 101}}}", "spec.coldStart.placeholder.response.statusCode", "200 to 599", serves},
		{ir, `rules: [{}], coldStart: {placeholder: {response: {headers: {A: "b\r\nC: d"}}}}`, "spec.coldStart.placeholder.response.headers[A]", "one line", serves},
		{ir, "rules: [{}], sessionPersistence: {cookie: {name: 'a;b'}}", "spec.sessionPersistence.cookie.name", "not a cookie's name", serves},
	}
	for _, test := range tests {
		t.Run(test.field+" "+test.message, func(t *testing.T) {
			r, problems := route.FromUnstructured(withSpec(t, test.kind, test.spec))
			require.Len(t, problems, 1)
			assert.Equal(t, route.Problem{
				Key: route.Key{Namespace: "shop", Name: "cart"}, Kind: test.kind,
				Field: test.field, Reason: route.ReasonInvalidSpec, Message: problems[0].Message,
			}, problems[0])
			assert.Contains(t, problems[0].Message, test.message)
			require.Equal(t, test.outcome == unusable, r == nil)
			if r != nil {
				table, _ := route.Compile([]*route.Route{r}, route.Options{})
				assert.Equal(t, test.outcome == serves, winner(table, "h/") == "cart")
			}
		})
	}
}

func TestMistypedServiceLosesNoRequestToAnotherRoute(t *testing.T) {
	owner, _ := route.FromUnstructured(withSpec(t, hso, "hosts: [h], scaleTargetRef: {name: cart, service: Cart, port: 80}"))
	table, _ := route.Compile([]*route.Route{owner, newRoute("other/squatter", 0, "h/login", "*")}, route.Options{})
	assert.Equal(t, "cart", winner(table, "h/login"))
}

func TestWronglyTypedFieldsCostOnlyThemselves(t *testing.T) {
	u := withSpec(t, ir, `target: {service: cart, port: "8080"}, timeouts: {request: 30, readiness: 1s}, coldStart: {maxPendingRequests: "3"},
  rules: [{hosts: [h, 7], paths: [{value: /a}], headers: [{name: T, value: x}]}, {hosts: g}, {hosts: [h], headers: [{name: V, value: 2}]}],
  staticRoutes: [{rules: [{paths: /healthz}], response: {}}]`)
	stored := u.DeepCopy()
	r, problems := route.FromUnstructured(u)
	require.NotNil(t, r)
	assert.Equal(t, stored, u)
	assert.Len(t, problems, 7)
	assert.Equal(t, route.Timeouts{Readiness: new(time.Second)}, r.Timeouts)
	assert.Nil(t, r.MatchStatic("h", "/a", headers{}))
	_, err := r.Target.Resolve([]corev1.ServicePort{{Port: 8080}})
	require.Error(t, err)

	table, _ := route.Compile([]*route.Route{r, newRoute("other/wide", 0, "*")}, route.Options{})
	for request, want := range map[string]string{"h/a T=x": "cart", "h/a": "wide", "f/a T=x": "wide", "h/ V=1": "wide", "h/ V=": "wide"} {
		assert.Equal(t, want, winner(table, request), request)
	}
}

func TestStatusOfAnyShapeIsNoObstacle(t *testing.T) {
	u := withSpec(t, hso, "hosts: [h]")
	u.Object["status"] = object(t, hso, `status: {claims: 7, state: [], conditions: [{type: Ready, timestamp: then}, {type: Ready}]}`).Object["status"]
	assert.Equal(t, []string{"h"}, valid(t, u).Hosts())
}

func TestResolveServicePort(t *testing.T) {
	ports := []corev1.ServicePort{
		{Name: "quic", Port: 80, Protocol: corev1.ProtocolUDP},
		{Name: "http", Port: 80, TargetPort: intstr.FromInt32(3000)},
		{Name: "admin", Port: 81, Protocol: corev1.ProtocolTCP},
	}
	resolve := func(number int32, name string) string {
		port, err := route.ServicePort{Namespace: "shop", Service: "cart", Port: number, PortName: name}.Resolve(ports)
		if err != nil {
			return err.Error()
		}
		return port.Name
	}
	assert.Equal(t, "http", resolve(80, ""))
	assert.Equal(t, "admin", resolve(0, "admin"))
	assert.Equal(t, `Service shop/cart has no port "quic"; choose 80 ("http") or 81 ("admin")`, resolve(0, "quic"))
	assert.Contains(t, resolve(3000, ""), "has no port 3000, which is the container's")
}

func TestOnlySomeMistakesBearOnScaling(t *testing.T) {
	for fields, bears := range map[string]bool{
		"hosts: [a.test, 'pr-*.a.test']":  false,
		"pathPrefixes: [/, '/*']":         false,
		"timeouts: {conditionWait: '30'}": false,
		"coldStartTimeoutFailoverRef: {service: spare, port: 80, timeoutSeconds: -1}": false,
		"replicas: {min: 3, max: 2}":                true,
		"targetPendingRequests: 0":                  true,
		"scaleTargetRef: {service: cart, port: 80}": true,
	} {
		_, problems := route.FromUnstructured(withSpec(t, route.HTTPScaledObject, fields))
		require.Len(t, problems, 1, fields)
		assert.Equal(t, bears, problems[0].BearsOnScaling(), fields)
	}
}

func TestKindThatNoClusterCanScaleIsAProblem(t *testing.T) {
	for ref, field := range map[string]string{
		"kind: deployment": "",
		"apiVersion: argoproj.io/v1alpha1, kind: Rollout":   "",
		"apiVersion: v1, kind: ReplicationController":       "",
		"kind: Deployment.":                                 "kind",
		"kind: DaemonSet":                                   "kind",
		"kind: Rollout":                                     "kind",
		"apiVersion: argoproj.io/v1alpha1, kind: Roll out":  "kind",
		"apiVersion: v1":                                    "apiVersion",
		"apiVersion: apps/v1/deployments, kind: Deployment": "apiVersion",
	} {
		_, problems := route.FromUnstructured(withSpec(t, route.HTTPScaledObject, "scaleTargetRef: {name: cart, service: cart, port: 80, "+ref+"}"))
		if field == "" {
			assert.Empty(t, problems, ref)
		} else if assert.Len(t, problems, 1, ref) {
			assert.Equal(t, "spec.scaleTargetRef."+field, problems[0].Field, ref)
		}
	}
}
