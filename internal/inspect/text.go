package inspect

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

// table aligns columns as kubectl does. Unlike a tabwriter it keeps their widths from one flush to the next.
type table struct {
	out     io.Writer
	widths  []int
	pending [][]string
}

func newTable(out io.Writer, heading ...string) *table {
	t := &table{out: out, widths: make([]int, len(heading))}
	t.row(heading...)
	return t
}

// row adds a row, with a dash for each empty cell.
func (t *table) row(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = cmp.Or(printable(cell), "-")
		t.widths[i] = max(t.widths[i], utf8.RuneCountInString(row[i]))
	}
	t.pending = append(t.pending, row)
}

func (t *table) flush() error {
	text := bufio.NewWriter(t.out)
	for _, row := range t.pending {
		last := len(row) - 1
		for i, cell := range row[:last] {
			fmt.Fprintf(text, "%-*s   ", t.widths[i], cell)
		}
		fmt.Fprintln(text, row[last])
	}
	t.pending = nil
	return text.Flush()
}

// printable keeps text that others wrote from breaking a line or steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

// Format is a value of --output.
type Format string

// The formats beside the usual text.
const (
	Wide Format = "wide"
	JSON Format = "json"
	YAML Format = "yaml"
)

func (f Format) encode(out io.Writer, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	text = append(text, '\n')
	if err == nil && f == YAML {
		text, err = yaml.JSONToYAML(text)
		text = append([]byte("---\n"), text...)
	}
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}
