package main

import (
	"fmt"
	"slices"
	"strings"
)

// row is one kind of work, and who does it.
type row struct {
	name, group, title string
	work               work
	setup              setup
	// rivals run beside rouse.
	rivals  []proxy
	targets []target
}

// setup is how the proxies are configured for a row.
type setup struct {
	splice, accessLog, tracing bool
	// rules and options are parts of rouse's InterceptorRoute.
	rules, options string
}

// target says that a rival should cost at least factor times what rouse does.
type target struct {
	rival  proxy
	factor float64
}

const (
	targetRows  = "targets"
	featureRows = "features"
)

var (
	others       = []proxy{nginx, haproxy, stock}
	plainTargets = []target{{nginx, 1.1}, {haproxy, 1.1}, {stock, 3}}
	baselines    = []proxy{plainRouse, nginx}
)

var rows = []row{
	{name: "get", group: targetRows, title: "1 KiB GET with a browser's headers, 64 connections",
		rivals: others, targets: plainTargets},
	{name: "post", group: targetRows, title: "4 KiB POST, 64 connections",
		work: work{upload: 4 << 10}, rivals: others, targets: plainTargets},
	{name: "latency", group: targetRows, title: "1 KiB GET at half of nginx's top rate (the target is on p99)",
		work: work{halfRate: true}, rivals: []proxy{nginx, haproxy}, targets: []target{{nginx, 1}}},
	{name: "download", group: targetRows, title: "1 MiB response, 16 connections, HAProxy splicing",
		work: work{path: largePath, clients: 16}, setup: setup{splice: true}, rivals: others, targets: []target{{haproxy, 1}}},
	{name: "upload", group: targetRows, title: "1 MiB upload, 16 connections, HAProxy splicing",
		work: work{upload: 1 << 20, clients: 16}, setup: setup{splice: true}, rivals: others, targets: []target{{haproxy, 1}}},
	{name: "chunked", group: targetRows, title: "8 KiB response in 8 chunks",
		work: work{path: chunkedPath}, rivals: others, targets: []target{{nginx, 1}}},
	{name: "tls", group: targetRows, title: "1 KiB GET, TLS 1.3 on both sides",
		work: work{protocol: overTLS}, rivals: others, targets: []target{{nginx, 1}}},
	{name: "idle", group: targetRows, title: "1 KiB GET on 5,000 connections, 64 busy at a time",
		work: work{connections: 5000}, rivals: []proxy{nginx, haproxy}, targets: []target{{nginx, 1}}},
	{name: "connect", group: targetRows, title: "1 KiB GET, a new connection for each request",
		work: work{reconnect: true}, rivals: others, targets: []target{{nginx, 1 / 1.3}}},
	{name: "odd", group: targetRows, title: "1 KiB GET, with 1% chunked POSTs, which net/http serves",
		work: work{oddEvery: 100}, rivals: []proxy{plainRouse}, targets: []target{{plainRouse, 1 / 1.2}}},
	{name: "h2c", group: targetRows, title: "1 KiB GET over h2c, 4 connections of 16 streams",
		work: work{protocol: overH2C}, rivals: []proxy{haproxy, stock}, targets: []target{{stock, 1.4}}},
	{name: "grpc", group: targetRows, title: "unary gRPC, 4 connections of 16 streams",
		work: work{protocol: overGRPC}, rivals: []proxy{haproxy, stock}, targets: []target{{stock, 1.4}}},

	{name: "tiny", group: featureRows, title: "1 KiB GET with no header but Host",
		work: work{bare: true}, rivals: others},
	{name: "cookies", group: featureRows, title: "1 KiB GET with 32 KiB of cookies",
		work: work{cookies: 32 << 10}, rivals: others},
	{name: "wildcard", group: featureRows, title: "a wildcard host",
		setup: setup{rules: `[{hosts: ["*.example.com"]}]`}, rivals: baselines},
	{name: "header", group: featureRows, title: "a rule on two headers",
		setup:  setup{rules: `[{hosts: [` + host + `], headers: [{name: Accept}, {name: Sec-Fetch-Mode, value: navigate}]}]`},
		rivals: baselines},
	{name: "paths", group: featureRows, title: "a host with 1,000 paths",
		setup: setup{rules: manyPaths(1000)}, rivals: baselines},
	{name: "static", group: featureRows, title: "a static route's 1 KiB answer",
		setup:  setup{options: fmt.Sprintf(`staticRoutes: [{rules: [{}], responseMode: Always, response: {body: %q}}]`, content[:smallSize])},
		rivals: baselines},
	{name: "session", group: featureRows, title: "session persistence, every request setting its cookie",
		setup: setup{options: "sessionPersistence: {type: Cookie}"}, rivals: baselines},
	{name: "cap", group: featureRows, title: "a cap of 16 requests per pod, so that most of the 64 wait",
		setup: setup{options: "maxConcurrencyPerPod: 16"}, rivals: baselines},
	{name: "log", group: featureRows, title: "access log to a file, in nginx too",
		setup: setup{accessLog: true}, rivals: baselines},
	{name: "tracing", group: featureRows, title: "every request traced and exported over OTLP",
		setup: setup{tracing: true}, rivals: baselines},
}

func manyPaths(count int) string {
	var paths strings.Builder
	for i := range count - 1 {
		fmt.Fprintf(&paths, "{value: /shop/section-%d}, ", i)
	}
	return fmt.Sprintf("[{hosts: [%s], paths: [%s{value: %s}]}]", host, &paths, smallPath)
}

// selectRows takes the names of rows and of groups.
func selectRows(names []string) ([]row, error) {
	var selected []row
	for _, name := range names {
		matching := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.name != name && r.group != name })
		if len(matching) == 0 {
			return nil, fmt.Errorf("no row %q; `list` shows them", name)
		}
		selected = append(selected, matching...)
	}
	return selected, nil
}
