package main

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// table collects the times of each stage of one row.
type table struct {
	stages []string
	times  map[string][]time.Duration
	notes  []string
}

func (t *table) add(stage string, took time.Duration) {
	if t.times == nil {
		t.times = map[string][]time.Duration{}
	}
	if t.times[stage] == nil {
		t.stages = append(t.stages, stage)
	}
	t.times[stage] = append(t.times[stage], took)
	slices.Sort(t.times[stage])
}

func (t *table) note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

func (t *table) median(stage string) time.Duration {
	times := t.times[stage]
	return (times[(len(times)-1)/2] + times[len(times)/2]) / 2
}

func (t *table) worst(stage string) time.Duration { return slices.Max(t.times[stage]) }

// print writes the table in one piece, since two rows may run at once.
func (t *table) print(title string) {
	var page strings.Builder
	w := tabwriter.NewWriter(&page, 0, 0, 3, ' ', 0)
	fmt.Fprintf(w, "\n%s\tmedian\tleast\tmost\ttimes\n", title)
	for _, stage := range t.stages {
		times := t.times[stage]
		fmt.Fprintf(w, "  %s\t%s\t%s\t%s\t%d\n", stage, ms(t.median(stage)), ms(times[0]), ms(t.worst(stage)), len(times))
	}
	_ = w.Flush() // A strings.Builder does not fail.
	for _, note := range t.notes {
		page.WriteString("  " + note + "\n")
	}
	fmt.Print(page.String())
}

func ms(d time.Duration) string {
	return fmt.Sprintf("%d ms", d.Round(time.Millisecond).Milliseconds())
}
