package route_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/route"
)

func TestMatch(t *testing.T) {
	type routes = []*route.Route
	long := strings.Repeat("x", 3*route.MaxPathLength)
	tests := []struct {
		name   string
		routes routes
		want   map[string]string
	}{
		{"hosts compare as DNS names, without the port", routes{newRoute("n/shop", 0, "shop.example.com"), newRoute("n/ip", 0, "::1", "10.0.0.1")}, map[string]string{
			"shop.example.com:8080": "shop", "SHOP.Example.com": "shop", "shop.example.com.": "shop", "shop.example.com.:80": "shop",
			"[::1]:8080": "ip", "[::1]": "ip", "10.0.0.1:80": "ip", "shop.example.org": "", "/": "", long: "",
		}},
		{"a catch-all takes the other hosts", routes{newRoute("n/a", 0, "*"), newRoute("n/b", 1, "b.example.com")}, map[string]string{
			"b.example.com": "b", "c.example.com": "a", "/": "a", strings.ToUpper(long): "a",
		}},
		{"the longest wildcard wins, at any depth", routes{
			newRoute("n/all", 0, "*.example.com"), newRoute("n/eu", 1, "*.eu.example.com"), newRoute("n/api", 2, "api.eu.example.com"),
		}, map[string]string{
			"a.example.com": "all", "a.b.example.com": "all", "eu.example.com": "all", "a.eu.example.com": "eu", "api.eu.example.com": "api",
			"example.com": "", ".example.com": "", "badexample.com": "",
		}},
		{"prefixes are whole segments", routes{newRoute("n/a", 0, "h/"), newRoute("n/b", 1, "h/media")}, map[string]string{
			"h/media": "b", "h/media/": "b", "h/media/1": "b", "h//media": "b", "h/m%65dia": "b", "h/media%2F1": "b",
			"h/mediakit": "a", "h/": "a", "h/Media": "a", "h/m%2565dia": "a", "h/media%": "a", "h/media/" + long + "%20": "b",
		}},
		{"a route cannot be left through dot segments", routes{newRoute("n/public", 0, "h/public"), newRoute("n/admin", 0, "h/admin")}, map[string]string{
			"h/public/../admin": "admin", "h/public/%2e%2E/admin": "admin", "h/public/.%2e/admin": "admin", "h/public/..%2Fadmin": "admin",
			"h/public//../admin": "admin", "h/../../admin": "admin", "h/./public/./x": "public", "h/public/.../admin": "public",
			"h/public/..": "", "h/public/../secret": "", "h/public/..x": "public", "h/public/%252e%252e/admin": "public",
			"h/public/" + long + "/../../admin": "admin", "h/public/" + long + "/../admin": "public", "h/" + long + "/admin/.": "",
		}},
		{"a more exact host wins over a longer path", routes{newRoute("n/wild", 0, "*.h/api/v1"), newRoute("n/exact", 1, "a.h/api")}, map[string]string{
			"a.h/api/v1": "exact", "b.h/api/v1": "wild",
		}},
		{"shorter prefixes and then wider hosts are tried when headers fail", routes{
			newRoute("n/canary", 0, "a.h/api/v2 Canary"), newRoute("n/api", 0, "a.h/api"), newRoute("n/beta", 0, "a.h/web Beta"), newRoute("n/wild", 0, "*.h"),
		}, map[string]string{"a.h/api/v2 Canary=": "canary", "a.h/api/v2": "api", "a.h/web": "wild"}},
		{"more headers, then more values, win", routes{
			newRoute("n/none", 0, "h"), newRoute("n/present", 1, "h T"), newRoute("n/value", 2, "h T=blue"), newRoute("n/two", 3, "h T U"),
		}, map[string]string{"h": "none", "h T=red": "present", "h T=blue": "value", "h T=Blue": "present", "h T=red T=blue": "value", "h T=blue U=1": "two"}},
		{"the older route, then the greater name, wins", routes{
			newRoute("n/old", 0, "h T"), newRoute("n/young", 1, "h U"), newRoute("n/a", 0, "g T"), newRoute("n/b", 0, "g U"),
		}, map[string]string{"h T=1 U=1": "old", "g T=1 U=1": "b"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			table, problems := route.Compile(test.routes, route.Options{})
			require.Empty(t, problems)
			for request, want := range test.want {
				assert.Equal(t, want, winner(table, request), "%.80s", request)
			}
		})
	}
}

func TestEveryWayToOmitHostsMatchesAnyHost(t *testing.T) {
	for _, hosts := range []string{"", "hosts: []", `hosts: ["*"]`, `hosts: [""]`} {
		table, _ := route.Compile([]*route.Route{valid(t, withSpec(t, route.HTTPScaledObject, hosts))}, route.Options{})
		assert.Equal(t, "cart", winner(table, "anything.example.com/x"), hosts)
	}
}

func TestNoRulesMatchNothingAndAnEmptyRuleEverything(t *testing.T) {
	for rules, want := range map[string]string{"": "", "rules: [{}]": "cart"} {
		table, _ := route.Compile([]*route.Route{valid(t, withSpec(t, route.InterceptorRoute, rules))}, route.Options{})
		assert.Equal(t, want, winner(table, "h/x"), rules)
	}
	assert.Empty(t, winner(&route.Table{}, "h/x"))
}

func TestInterceptorRouteHidesHTTPScaledObject(t *testing.T) {
	old, current := newRoute("n/a", 0, "old"), newRoute("n/a", 1, "new")
	old.Kind = route.HTTPScaledObject
	for _, routes := range [][]*route.Route{{old, current}, {current, old}} {
		table, problems := route.Compile(routes, route.Options{})
		assert.Equal(t, []*route.Route{current}, table.Routes())
		assert.Same(t, current, table.Lookup(old.Key))
		assert.Empty(t, winner(table, "old"))
		require.Len(t, problems, 1)
		assert.Equal(t, route.HTTPScaledObject, problems[0].Kind)
		assert.Equal(t, route.ReasonHidden, problems[0].Reason)
	}
}

func TestRuleThatCanNeverWinIsAProblem(t *testing.T) {
	table, problems := route.Compile([]*route.Route{newRoute("n/copy", 1, "h/a", "h/b"), newRoute("n/first", 0, "h/a", "h/a")}, route.Options{})
	require.Len(t, problems, 1)
	assert.Equal(t, "copy", problems[0].Key.Name)
	assert.Equal(t, route.ReasonDuplicateRule, problems[0].Reason)
	assert.Contains(t, problems[0].Message, "h/a gets no requests, since InterceptorRoute n/first")
	assert.Equal(t, "copy", winner(table, "h/b"))
}

func TestDependenciesResolveInTheirOwnNamespace(t *testing.T) {
	a, b := newRoute("n/a", 0), newRoute("n/b", 0)
	a.DependsOn = []route.Dependency{{Name: "b"}, {Name: "elsewhere"}}
	b.DependsOn = []route.Dependency{{Name: "a"}, {Name: "b"}}
	_, problems := route.Compile([]*route.Route{a, b, newRoute("m/elsewhere", 0)}, route.Options{})
	require.Len(t, problems, 1)
	assert.Equal(t, route.ReasonDependencyNotFound, problems[0].Reason)
	assert.Equal(t, "spec.dependsOn[1].name", problems[0].Field)
}

func TestFirstStaticRouteWins(t *testing.T) {
	r := &route.Route{Static: []route.Static{
		{Rules: []route.Rule{{Paths: []string{"/healthz"}}}, Response: route.Response{Body: "health"}},
		{Rules: []route.Rule{ruleFor("*.h/healthz/deep"), ruleFor("*.h/ Probe")}, Response: route.Response{Body: "probe"}},
	}}
	for request, want := range map[string]string{
		"a.h/healthz/deep": "health", "a.h/x/../healthz": "health", "A.H:80/ Probe=1": "probe",
		"h/ Probe=1": "", "a.h/healthzz": "", "a.h/healthz/../x": "",
	} {
		got := ""
		if static := r.MatchStatic(parseRequest(request)); static != nil {
			got = static.Response.Body
		}
		assert.Equal(t, want, got, request)
	}
}

func TestMatchingDoesNotAllocate(t *testing.T) {
	routes := []*route.Route{newRoute("n/wild", 0, "*.h/api")}
	for i := range 50 {
		routes = append(routes, newRoute(fmt.Sprint("n/t", i), 0, fmt.Sprint("a.h/api T=", i)))
	}
	routes[0].Static = []route.Static{{Rules: []route.Rule{ruleFor("*.h/api")}}}
	table, _ := route.Compile(routes, route.Options{})
	for _, request := range []string{"a.h/api/x T=7", "B.H:80/x/../%61pi/" + strings.Repeat("y", 5000), "nowhere/"} {
		host, path, lines := parseRequest(request)
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			table.Match(host, path, lines)
			routes[0].MatchStatic(host, path, lines)
		}), "%.40s", request)
	}
}
