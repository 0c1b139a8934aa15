package route_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"rouse.example/rouse/internal/route"
)

var epoch = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return epoch.Add(time.Duration(n) * time.Minute) }

type headers http.Header

func (h headers) Header(name string, index int) (string, bool) {
	if index < len(h[name]) {
		return h[name][index], true
	}
	return "", false
}

// parseSelector reads "host/path Name=value Name".
func parseSelector(text string) (host, path string, matches []route.HeaderMatch) {
	words := strings.Fields(text)
	host, path, _ = strings.Cut(words[0], "/")
	for _, word := range words[1:] {
		match := route.HeaderMatch{Name: word}
		if name, value, ok := strings.Cut(word, "="); ok {
			match = route.HeaderMatch{Name: name, Value: &value}
		}
		matches = append(matches, match)
	}
	return host, "/" + path, matches
}

func ruleFor(selector string) route.Rule {
	host, path, matches := parseSelector(selector)
	return route.Rule{Hosts: []string{host}, Paths: []string{path}, Headers: matches}
}

// newRoute makes the route "namespace/name", created at a minute, with one rule for each selector.
func newRoute(key string, created int, selectors ...string) *route.Route {
	namespace, name, _ := strings.Cut(key, "/")
	r := &route.Route{Key: route.Key{Namespace: namespace, Name: name}, Kind: route.InterceptorRoute, Created: minute(created)}
	for _, selector := range selectors {
		r.Rules = append(r.Rules, ruleFor(selector))
		r.Claims = append(r.Claims, route.Claim{Rule: ruleFor(selector), Since: r.Created})
	}
	return r
}

func parseRequest(request string) (host, path string, lines headers) {
	host, path, matches := parseSelector(request)
	lines = headers{}
	for _, match := range matches {
		lines[match.Name] = append(lines[match.Name], *match.Value)
	}
	return host, path, lines
}

// winner returns the name of the route that gets a request, or "".
func winner(table *route.Table, request string) string {
	if r := table.Match(parseRequest(request)); r != nil {
		return r.Key.Name
	}
	return ""
}

func object(tb testing.TB, kind route.Kind, body string) *unstructured.Unstructured {
	tb.Helper()
	u := &unstructured.Unstructured{Object: map[string]any{}}
	require.NoError(tb, yaml.Unmarshal([]byte(body), &u.Object))
	u.SetKind(string(kind))
	u.SetNamespace("shop")
	u.SetName("cart")
	return u
}

// withSpec returns a valid object of a kind, with some fields of its spec replaced.
func withSpec(tb testing.TB, kind route.Kind, fields string) *unstructured.Unstructured {
	tb.Helper()
	base := "scaleTargetRef: {name: cart, service: cart, port: 80}"
	if kind == route.InterceptorRoute {
		base = "target: {service: cart, port: 80}, scalingMetric: {concurrency: {targetValue: 5}}"
	}
	u := object(tb, kind, "spec: {"+base+"}")
	for name, value := range object(tb, kind, "spec: {"+fields+"}").Object["spec"].(map[string]any) {
		require.NoError(tb, unstructured.SetNestedField(u.Object, value, "spec", name))
	}
	return u
}

func valid(tb testing.TB, u *unstructured.Unstructured) *route.Route {
	tb.Helper()
	r, problems := route.FromUnstructured(u)
	require.Empty(tb, problems)
	require.NotNil(tb, r)
	return r
}
