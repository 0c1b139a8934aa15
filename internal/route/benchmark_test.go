package route_test

import (
	"fmt"
	"testing"

	"rouse.example/rouse/internal/route"
)

// shapes are ways for many routes, spread over 100 namespaces, to share the table.
var shapes = []struct{ name, selector, request string }{
	{"hosts", "app-%d.example.com/", "app-%d.example.com:8080/api/orders/17"},
	{"wildcards", "*.app-%d.example.com/", "www.app-%d.example.com/api/orders/17"},
	{"paths", "example.com/api/app-%d", "example.com/api/app-%d/orders/17"},
	{"headers", "example.com/ X-Tenant=%d", "example.com/api/orders/17 X-Tenant=%d"},
	{"escapes", "app-%d.example.com/api", "App-%d.example.com/x/../api/caf%%C3%%A9"},
}

func eachShape(b *testing.B, run func(b *testing.B, routes []*route.Route, request string)) {
	b.Helper()
	for _, shape := range shapes {
		for _, size := range []int{10, 2_000, 20_000} {
			b.Run(fmt.Sprint(shape.name, "/", size), func(b *testing.B) {
				routes := make([]*route.Route, size)
				for i := range routes {
					routes[i] = newRoute(fmt.Sprintf("team-%d/app-%d", i%100, i), i*7919%size, fmt.Sprintf(shape.selector, i))
				}
				b.ReportAllocs()
				run(b, routes, fmt.Sprintf(shape.request, size/2))
			})
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	eachShape(b, func(b *testing.B, routes []*route.Route, request string) {
		b.Helper()
		table, _ := route.Compile(routes, route.Options{})
		host, path, lines := parseRequest(request)
		for b.Loop() {
			if table.Match(host, path, lines) == nil {
				b.Fatal("no match")
			}
		}
	})
}

func BenchmarkCompile(b *testing.B) {
	eachShape(b, func(b *testing.B, routes []*route.Route, _ string) {
		b.Helper()
		for b.Loop() {
			route.Compile(routes, route.Options{})
		}
	})
}

func BenchmarkFromUnstructured(b *testing.B) {
	u := withSpec(b, hso, "hosts: [shop.example.com], pathPrefixes: [/api], replicas: {min: 0, max: 5}")
	b.ReportAllocs()
	for b.Loop() {
		route.FromUnstructured(u)
	}
}
