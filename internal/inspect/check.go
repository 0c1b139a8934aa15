// Package inspect holds the commands that look and change nothing: Check for
// manifests, and Status and Doctor for a cluster.
package inspect

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"rouse.example/rouse/internal/manifest"
	"rouse.example/rouse/internal/route"
)

// Check writes the problems of some manifests to messages and, unless one is
// more than a warning, lists their routes on out.
func Check(set *manifest.Set, options route.Options, out, messages io.Writer) error {
	compiled, conflicts := set.Compile(options)
	faults := 0
	for _, problem := range slices.Concat(set.Problems, conflicts) {
		fmt.Fprintln(messages, printable(problem.String()))
		if !problem.Warning {
			faults++
		}
	}
	if faults > 0 {
		return fmt.Errorf("found %s", plural(faults, "problem"))
	}
	routes := slices.SortedFunc(slices.Values(compiled.Routes()), func(a, b *route.Route) int { return a.Key.Compare(b.Key) })
	if len(routes) == 0 {
		fmt.Fprintln(messages, "No HTTPScaledObject or InterceptorRoute found.")
		return nil
	}
	t := newTable(out, "ROUTE", "KIND", "MATCH", "SERVICE", "TARGET", "WORKLOAD", "REPLICAS")
	for _, r := range routes {
		workload, replicas := "", ""
		if w := r.Scaling.Workload; w != nil {
			workload, replicas = w.Kind+"/"+w.Name, fmt.Sprintf("%d-%d", w.MinReplicas, w.MaxReplicas)
		}
		for _, match := range matches(r) {
			t.row(r.Key.String(), string(r.Kind), match, r.Target.Short(), targets(r.Scaling), workload, replicas)
		}
	}
	return t.flush()
}

// matches lists what a route matches, in an order that does not depend on how it was written.
func matches(r *route.Route) []string {
	var all []string
	for _, rule := range r.Rules {
		for selector := range rule.Selectors() {
			all = append(all, selector.String())
		}
	}
	if all == nil {
		return []string{"<none>"}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func targets(s route.Scaling) string {
	var parts []string
	if s.Concurrency > 0 {
		parts = append(parts, fmt.Sprintf("concurrency=%d", s.Concurrency))
	}
	if s.Rate > 0 {
		parts = append(parts, fmt.Sprintf("rate=%d/%s", s.Rate, s.Granularity))
	}
	return strings.Join(parts, ",")
}
