package route_test

import (
	"cmp"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"

	"rouse.example/rouse/internal/route"
)

// TestMain seeds the property tests; -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if err := cmp.Or(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// referenceMatch scores every rule against a request, as the documentation words it.
func referenceMatch(routes []*route.Route, host, escapedPath string, lines headers) *route.Route {
	host, _, _ = strings.Cut(strings.ToLower(host), ":")
	host = strings.TrimSuffix(host, ".")
	decoded, _ := url.PathUnescape(escapedPath)
	requestPath := path.Clean("/"+decoded) + "/"

	var best *route.Route
	var bestScore []int
	for _, r := range routes {
		for _, rule := range r.Rules {
			for s := range rule.Selectors() {
				hostScore, values, matches := len(s.Host), 0, s.Path == "/" || strings.HasPrefix(requestPath, s.Path+"/")
				if s.Host == host {
					hostScore = 1000
				} else if s.Host != "*" && (s.Host[0] != '*' || !strings.HasSuffix(host, s.Host[1:])) {
					matches = false
				}
				for _, h := range s.Headers {
					matches = matches && len(lines[h.Name]) > 0 && (h.Value == nil || slices.Contains(lines[h.Name], *h.Value))
					if h.Value != nil {
						values++
					}
				}
				score := []int{hostScore, len(s.Path), len(s.Headers), values, -int(r.Created.Unix())}
				if matches && (best == nil || cmp.Or(slices.Compare(score, bestScore), strings.Compare(r.Key.String(), best.Key.String())) > 0) {
					best, bestScore = r, score
				}
			}
		}
	}
	return best
}

var (
	ruleHosts   = []string{"*", "h", "*.h", "a.h", "b.h", "*.a.h", "b.a.h"}
	rulePaths   = []string{"/", "/a", "/ab", "/a/a", "/a/b", "/b"}
	ruleHeaders = []string{"", "", " T", " T=1", " T=2", " T=3", " U", " U=1", " U=2", " T U", " T=1 U", " T=2 U=1", " T=1 U=2", " T U=1"}
)

// drawRoutes sometimes crowds all rules onto a few hosts and paths, where they get an index.
func drawRoutes(t *rapid.T, created func(i int) int) []*route.Route {
	hosts := rapid.SliceOfN(rapid.SampledFrom(ruleHosts), 1, 7).Draw(t, "hosts")
	paths := rapid.SliceOfN(rapid.SampledFrom(rulePaths), 1, 6).Draw(t, "paths")
	selector := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom(hosts).Draw(t, "host") + rapid.SampledFrom(paths).Draw(t, "path") + rapid.SampledFrom(ruleHeaders).Draw(t, "headers")
	})
	routes := make([]*route.Route, rapid.IntRange(1, 30).Draw(t, "routes"))
	for i := range routes {
		key := fmt.Sprintf("n%d/r%d", rapid.IntRange(0, 2).Draw(t, "namespace"), i)
		routes[i] = newRoute(key, created(i), rapid.SliceOfN(selector, 1, 3).Draw(t, "selectors")...)
	}
	return routes
}

// everyRequest covers each way of matching the rules above, with one line for each header.
func everyRequest(yield func(string) bool) {
	for _, host := range []string{"h", "a.h", "b.h", "c.h", "b.a.h", "c.a.h", "g"} {
		for _, path := range rulePaths {
			for _, lines := range []string{"", " T=1", " T=2", " T=3", " U=1", " T=1 U=1", " T=1 U=2", " T=2 U=1"} {
				if !yield(host + path + lines) {
					return
				}
			}
		}
	}
}

func TestMatchAgreesWithTheReference(t *testing.T) {
	request := rapid.StringMatching(`([abcAB]\.){0,2}[hHg]\.?(:80)?(/(a|a|b|ab|%61|\.|\.\.|%2e%2E|a%2Fb|)){1,5}( [TU]=[123]){0,4}`)
	rapid.Check(t, func(t *rapid.T) {
		routes := drawRoutes(t, func(i int) int { return i % 3 })
		table, _ := route.Compile(routes, route.Options{ShareHosts: true})
		for _, request := range rapid.SliceOfN(request, 50, 50).Draw(t, "requests") {
			host, path, lines := parseRequest(request)
			require.Same(t, referenceMatch(routes, host, path, lines), table.Match(host, path, lines), request)
			for _, r := range routes {
				static := route.Route{Static: []route.Static{{Rules: r.Rules}}}
				require.Equal(t, referenceMatch([]*route.Route{r}, host, path, lines) != nil, static.MatchStatic(host, path, lines) != nil, request)
			}
		}
	})
}

func TestNewRouteNeverTakesFromAnotherNamespace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		routes := drawRoutes(t, func(i int) int { return i })
		last := routes[len(routes)-1]
		before, _ := route.Compile(routes[:len(routes)-1], route.Options{})
		after, _ := route.Compile(routes, route.Options{})
		for request := range everyRequest {
			was, selector := before.Explain(parseRequest(request))
			if now := after.Match(parseRequest(request)); now != was {
				require.Same(t, last, now, request)
				require.True(t, was == nil || selector.Host == route.AnyHost || was.Key.Namespace == last.Key.Namespace, request)
			}
		}
	})
}

func TestOrderOfRoutesChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		routes := drawRoutes(t, func(i int) int { return i % 2 })
		table, problems := route.Compile(routes, route.Options{})
		shuffled, shuffledProblems := route.Compile(rapid.Permutation(routes).Draw(t, "order"), route.Options{})
		require.Equal(t, problems, shuffledProblems)
		for request := range everyRequest {
			require.Equal(t, winner(table, request), winner(shuffled, request), request)
		}
	})
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"", "*", "/a/../b", "/%2e%2E/a%2fb//", "/%", "/a/%zz", "/a/" + strings.Repeat("b/", 600) + strings.Repeat("../", 600) + "b"} {
		f.Add(seed)
	}
	var routes []*route.Route
	for i, prefix := range rulePaths {
		routes = append(routes, newRoute(fmt.Sprint("n/r", i), 0, "h"+prefix))
	}
	table, _ := route.Compile(routes, route.Options{})
	f.Fuzz(func(t *testing.T, escaped string) {
		clean, got := route.CleanPath(escaped), table.Match("h", escaped, headers{})
		if decoded, err := url.PathUnescape(escaped); err == nil {
			require.Equal(t, path.Clean("/"+decoded), clean)
			require.Same(t, referenceMatch(routes, "h", escaped, nil), got)
		}
	})
}

// FuzzCompile checks that whatever is stored gives a route or a problem, and leaves another namespace's route alone.
func FuzzCompile(f *testing.F) {
	f.Add(false, `spec: {hosts: ["*.h", "A.h:80"], pathPrefixes: [/a/.., "%2f"], headers: [{name: t}], scaleTargetRef: {name: a, service: a, port: 1}}`, "a.h")
	f.Add(true, `{spec: {rules: [{hosts: [h], paths: [{value: /x}]}], target: {service: a, portName: b}, coldStart: {fallback: {}, placeholder: {}},
staticRoutes: [{rules: [{}]}], timeouts: {request: "30"}}, status: {observedGeneration: 1, claims: [{hosts: ["", "*."], paths: [x], since: "2030-01-01T00:00:00Z"}]}}`, "[::1")
	owner := newRoute("other/owner", 0, "h/")
	owner.Claims[0].Since = owner.Claims[0].Since.AddDate(-3000, 0, 0)
	f.Fuzz(func(t *testing.T, interceptorRoute bool, text, host string) {
		u := &unstructured.Unstructured{}
		if yaml.Unmarshal([]byte(text), &u.Object) != nil {
			t.Skip()
		}
		u.SetKind(string(map[bool]route.Kind{false: hso, true: ir}[interceptorRoute]))
		delete(u.Object, "metadata")
		r, problems := route.FromUnstructured(u)
		if r == nil {
			require.NotEmpty(t, problems)
			return
		}
		r.RecordClaims(epoch)
		r.MatchStatic(host, text, headers{})
		table, _ := route.Compile([]*route.Route{r, owner}, route.Options{})
		table.Match(host, text, headers{})
		require.Same(t, owner, table.Match("h", "/x", headers{"T": {""}}))
	})
}
