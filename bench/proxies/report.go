package main

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
)

func (s sample) cpuMicroseconds() float64 { return s.cpuPerRequest.Seconds() * 1e6 }
func (s sample) p99Milliseconds() float64 { return s.p99.Seconds() * 1e3 }
func (s sample) rate() float64            { return s.perSecond }

// report prints one row. rouse is the first entrant.
func report(row *row, entrants []*entrant) error {
	cost, costName := sample.cpuMicroseconds, "CPU"
	if row.work.halfRate {
		cost, costName = sample.p99Milliseconds, "p99"
	}
	fmt.Printf("\n%s: %s\n", row.name, row.title)
	table := tabwriter.NewWriter(os.Stdout, 14, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "\tCPU µs/req\treq/s\tp99 ms\t%s ratio (range)\t\n", costName)
	for _, e := range entrants {
		fmt.Fprintf(table, "%s\t%.1f\t%.0f\t%.2f\t", e.proxy,
			median(e.each(sample.cpuMicroseconds)), median(e.each(sample.rate)), median(e.each(sample.p99Milliseconds)))
		if e.proxy == rouse {
			fmt.Fprintln(table, "\t")
			continue
		}
		ratios := e.each(cost)
		for round, ours := range entrants[0].each(cost) {
			ratios[round] /= ours
		}
		fmt.Fprintf(table, "%.2f (%.2f-%.2f)\t%s\n", median(ratios), slices.Min(ratios), slices.Max(ratios), row.verdict(e.proxy, median(ratios)))
	}
	return table.Flush()
}

func (r *row) verdict(rival proxy, ratio float64) string {
	i := slices.IndexFunc(r.targets, func(t target) bool { return t.rival == rival })
	switch {
	case i < 0:
		return ""
	case ratio >= r.targets[i].factor:
		return fmt.Sprintf("  target %.2f: met", r.targets[i].factor)
	}
	return fmt.Sprintf("  target %.2f: MISSED", r.targets[i].factor)
}

func (e *entrant) each(figure func(sample) float64) []float64 {
	var values []float64
	for _, s := range e.samples {
		values = append(values, figure(s))
	}
	return values
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
