package inspect

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"sigs.k8s.io/yaml"
)

// table aligns columns as kubectl does.
type table struct {
	out     *bufio.Writer
	columns *tabwriter.Writer
}

func newTable(out io.Writer, heading ...string) *table {
	t := &table{out: bufio.NewWriter(out)}
	t.columns = tabwriter.NewWriter(t.out, 0, 0, 3, ' ', 0)
	t.row(heading...)
	return t
}

// row adds a row, with a dash for each empty cell.
func (t *table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(printable(cell), "-")
	}
	fmt.Fprintln(t.columns, strings.Join(cells, "\t"))
}

func (t *table) flush() error {
	return cmp.Or(t.columns.Flush(), t.out.Flush())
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
