package main

import (
	"fmt"
	"log"
	"os"
	"strings"
	"text/tabwriter"
	"time"
)

// table has a row for each measure and a column for each size.
type table struct {
	labels []string
	cells  map[string][]string
}

// add appends a cell to a row, and logs it so that a long run shows progress.
func (t *table) add(label, cell string) {
	if t.cells == nil {
		t.cells = map[string][]string{}
	}
	if t.cells[label] == nil {
		t.labels = append(t.labels, label)
	}
	t.cells[label] = append(t.cells[label], cell)
	log.Printf("%s: %s", label, cell)
}

func (t *table) print() {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w)
	for _, label := range t.labels {
		fmt.Fprintf(w, "%s\t%s\n", label, strings.Join(t.cells[label], "\t"))
	}
	fmt.Fprintln(w)
	_ = w.Flush()
}

func mebibytes(bytes int) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
func kibibytes(bytes int) string { return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10)) }

// short keeps three digits.
func short(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
