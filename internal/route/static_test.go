package route_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/route"
)

// withStatic returns a route that has one static route for each selector.
func withStatic(selectors ...string) *route.Route {
	s := store("shop", 0, "*/")
	for _, selector := range selectors {
		s.Spec.StaticRoutes = append(s.Spec.StaticRoutes, v1beta1.StaticRoute{Rules: store("", 0, selector).Spec.Rules})
	}
	return s.route()
}

func TestManyStaticRoutesMatchAsEachWouldAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 100 {
		selectors := make([]string, 1+random.IntN(60))
		alone := make([]*route.Route, len(selectors))
		for i := range selectors {
			selectors[i] = pick("*", "*", "*.h", "*.a.h", "a.h") + pick("/", "/a", "/a", "/a/b") + pick("", " T", " T=1", " T=2", " T=3 U=1", " U=2")
			alone[i] = withStatic(selectors[i])
		}
		r := withStatic(selectors...)
		for range 30 {
			request := pick("h", "a.h", "A.h:80", "b.a.h") + pick("/", "/a/", "/ab", "/a/b/c", "/x/../a") + pick("", " T=1", " T=2 T=3") + pick("", " U=1", " U=2")
			host, path, lines := parseRequest(request)
			var want *route.Static
			for i := range alone {
				if want == nil && alone[i].MatchStatic(host, path, lines) != nil {
					want = &r.Static[i]
				}
			}
			require.Same(t, want, r.MatchStatic(host, path, lines), "%s among %q", request, selectors)
		}
	}
}

func staticPaths(count int) *route.Route {
	selectors := make([]string, count)
	for i := range selectors {
		selectors[i] = fmt.Sprint("*/static/file-", i)
	}
	return withStatic(selectors...)
}

func TestManyStaticRoutesMatchWithoutAllocating(t *testing.T) {
	r, lines := staticPaths(100), headers{}
	require.Zero(t, testing.AllocsPerRun(10, func() { r.MatchStatic("Shop.example.com", "/x/../static/file-50", lines) }))
}

func BenchmarkMatchStatic(b *testing.B) {
	for _, size := range []int{1, 8, 1_000, 19_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			r, lines := staticPaths(size), headers{}
			for b.Loop() {
				if r.MatchStatic("shop.example.com", "/static/other", lines) != nil {
					b.Fatal("a match")
				}
			}
		})
	}
}
