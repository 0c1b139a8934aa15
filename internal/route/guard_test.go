package route_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/route"
)

func TestLaterNamespaceTakesNothingUnlessShared(t *testing.T) {
	tests := []struct {
		name, owner, later, request string
		blocked                     bool
	}{
		{"longer path", "h/", "h/login", "h/login", true},
		{"header", "h/", "h/ Cookie", "h/ Cookie=1", true},
		{"name under a wildcard", "*.h/", "a.h/", "a.h/", true},
		{"wildcard under a wildcard", "*.h/", "*.a.h/", "b.a.h/", true},
		{"name over a wildcard's path", "*.h/api", "a.h/", "a.h/api", true},
		{"disjoint paths", "h/a", "h/b", "h/b", false},
		{"disjoint paths under a wildcard", "*.h/a", "a.h/b", "a.h/b", false},
		{"disjoint header values", "h/ T=a", "h/x T=b", "h/x T=b", false},
		{"shorter path", "h/a", "h/", "h/b", false},
		{"wider host", "a.h/", "*.h/", "b.h/", false},
		{"catch-all", "*/", "h/", "h/", false},
		{"path of a catch-all", "*/", "*/x", "h/x", false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			owner, later := newRoute("one/owner", 0, test.owner), newRoute("two/later", 1, test.later, "own.example")
			compile := func(options route.Options) (*route.Table, []route.Problem) {
				return route.Compile([]*route.Route{later, owner}, options)
			}
			allowed := func(options route.Options) {
				t.Helper()
				table, problems := compile(options)
				assert.Empty(t, problems)
				assert.Equal(t, "later", winner(table, test.request))
			}
			allowed(route.Options{ShareHosts: true})
			for _, owner.SharedWith = range [][]string{{"*"}, {"three", "two"}} {
				allowed(route.Options{})
			}

			owner.SharedWith, later.SharedWith = []string{"three"}, []string{"*"}
			if !test.blocked {
				allowed(route.Options{})
				return
			}
			table, problems := compile(route.Options{})
			assert.Equal(t, "owner", winner(table, test.request))
			assert.Equal(t, "later", winner(table, "own.example"), "its other rules still serve")
			require.Len(t, problems, 1)
			assert.Equal(t, later.Key, problems[0].Key)
			assert.Equal(t, route.ReasonHostConflict, problems[0].Reason)
			assert.Contains(t, problems[0].Message, "one/owner")
			assert.Contains(t, problems[0].Message, v1beta1.ShareHostsAnnotation+": two")
		})
	}
}

func TestOnlyRequestsThatARouteGetsAreProtected(t *testing.T) {
	table, problems := route.Compile([]*route.Route{
		newRoute("shop/site", 0, "shop.h"), newRoute("platform/wild", 1, "*.h"), newRoute("shop/cart", 2, "shop.h/cart"),
		newRoute("squatter/blocked", 3, "blog.h"), newRoute("platform/blog", 4, "blog.h/posts"),
	}, route.Options{})
	assert.Equal(t, "cart", winner(table, "shop.h/cart"))
	assert.Equal(t, "blog", winner(table, "blog.h/posts"))
	assert.Equal(t, "wild", winner(table, "blog.h/"))
	require.Len(t, problems, 1)
	assert.Equal(t, "blocked", problems[0].Key.Name)
}

// stored is an InterceptorRoute as the API server and the operator keep it.
type stored struct {
	v1beta1.InterceptorRoute
}

func store(namespace string, created int, selectors ...string) *stored {
	s := &stored{}
	s.SetGroupVersionKind(v1beta1.InterceptorRouteKind)
	s.ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: namespace, CreationTimestamp: metav1.NewTime(minute(created))}
	s.Spec.Target = v1beta1.Target{Service: "app", PortRef: v1beta1.PortRef{Port: 80}}
	s.Spec.ScalingMetric.Concurrency = &v1beta1.ConcurrencyTarget{TargetValue: 1}
	return s.edit(selectors...)
}

func (s *stored) edit(selectors ...string) *stored {
	s.Generation++
	s.Spec.Rules = nil
	for _, selector := range selectors {
		host, path, matches := parseSelector(selector)
		rule := v1beta1.Rule{Hosts: []string{host}, Paths: []v1beta1.PathMatch{{Value: path}}}
		for _, match := range matches {
			rule.Headers = append(rule.Headers, v1beta1.HeaderMatch(match))
		}
		s.Spec.Rules = append(s.Spec.Rules, rule)
	}
	return s
}

func (s *stored) route() *route.Route {
	object, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&s.InterceptorRoute)
	r, _ := route.FromUnstructured(&unstructured.Unstructured{Object: object})
	return r
}

func (s *stored) record(now int) *stored {
	s.Status = v1beta1.RouteStatus{ObservedGeneration: s.Generation, Claims: s.route().RecordClaims(minute(now))}
	return s
}

func winnerAmong(request string, objects ...*stored) string {
	var routes []*route.Route
	for _, s := range objects {
		routes = append(routes, s.route())
	}
	table, _ := route.Compile(routes, route.Options{})
	return winner(table, request)
}

func TestEditingAnOldRouteWinsNothing(t *testing.T) {
	tests := []struct{ name, before, victim, after, request string }{
		{"another host", "other/", "h/", "h/", "h/"},
		{"from a catch-all", "*/", "h/", "h/x", "h/x"},
		{"into a neighbour's path", "h/a", "h/b", "h/b/x", "h/b/x"},
		{"over a neighbour's path", "h/a", "h/b", "h/", "h/b"},
		{"dropping a header", "h/ T=a", "h/", "h/", "h/"},
		{"to a wildcard", "a.h/", "b.h/", "*.h/", "b.h/"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			old, victim := store("old", 0, test.before).record(0), store("victim", 1, test.victim).record(1)
			old.edit(test.before, test.after)
			assert.Equal(t, "victim", winnerAmong(test.request, old, victim), "before the operator records the edit")
			assert.Equal(t, "victim", winnerAmong(test.request, old.record(2), victim))
		})
	}
}

func TestOwnerKeepsItsClaimWhenItNarrowsItsRules(t *testing.T) {
	owner, squatter := store("owner", 0, "*.h/").record(0), store("squatter", 1, "a.h/app/x").record(1)
	owner.edit("a.h/app")
	assert.Equal(t, "owner", winnerAmong("a.h/app/x", owner, squatter))
	assert.Equal(t, "owner", winnerAmong("a.h/app/x", owner.record(2), squatter))
}

func TestOrderHoldsWhileTheOperatorAdoptsRoutes(t *testing.T) {
	older, younger := store("older", 0, "h/"), store("younger", 1, "h/x")
	assert.Equal(t, "older", winnerAmong("h/x", older, younger.record(10)))
	assert.Equal(t, "older", winnerAmong("h/x", older.record(11), younger))
}

func TestRecordedClaimsSettle(t *testing.T) {
	s := store("a", 0, "h/a T=x", "*/").record(0).edit("h/a/b T=x", "g/").record(5)
	first := s.Status.Claims
	require.Len(t, first, 2)
	assert.True(t, first[0].Since.Time.Equal(minute(0)))
	assert.True(t, first[1].Since.Time.Equal(minute(5)))
	assert.Equal(t, first, s.record(9).Status.Claims)
}

func TestUneditedRuleIsOneClaim(t *testing.T) {
	r := valid(t, withSpec(t, route.HTTPScaledObject, "hosts: [a, b], pathPrefixes: [/x, /y]"))
	claims := r.RecordClaims(epoch)
	require.Len(t, claims, 1)
	assert.Equal(t, []string{"a", "b"}, claims[0].Hosts)
	assert.Equal(t, []string{"/x", "/y"}, claims[0].Paths)
}

func TestMovingToTheOtherKindKeepsTheClaim(t *testing.T) {
	hidden := newRoute("shop/shop", 0, "h/shop")
	hidden.Kind = route.HTTPScaledObject
	rest, heir := store("blog", 1, "h/").record(1), store("shop", 2, "h/shop", "h/other")

	table, _ := route.Compile([]*route.Route{hidden, rest.route(), heir.route()}, route.Options{})
	assert.Equal(t, "shop", winner(table, "h/shop"))
	assert.Equal(t, "blog", winner(table, "h/other"), "it inherits no more than was claimed")

	heir.Status = v1beta1.RouteStatus{ObservedGeneration: 1, Claims: heir.route().Inherit(hidden).RecordClaims(minute(2))}
	assert.Equal(t, "shop", winnerAmong("h/shop", rest, heir.record(3)), "once the HTTPScaledObject is deleted")
}

func TestRouteWithAMistakeKeepsItsClaimsAndMakesNewOnes(t *testing.T) {
	owner := store("owner", 0, "a.h/").record(0)
	owner.edit("a,h/", "b.h/").record(1)
	squatter := store("squatter", 2, "a.h/x", "b.h/x").record(2)
	assert.Equal(t, "owner", winnerAmong("b.h/x", owner, squatter))

	settled := owner.Status.Claims
	assert.Equal(t, settled, owner.record(3).Status.Claims)
	assert.Equal(t, "owner", winnerAmong("a.h/x", owner.edit("a.h/").record(4), squatter))
	assert.Len(t, owner.Status.Claims, 1)
}
