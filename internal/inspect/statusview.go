package inspect

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// StatusView prints a Status. Given one after another, it prints what has changed, as kubectl get --watch does.
type StatusView struct {
	Scope         Scope
	Format        Format
	Out, Messages io.Writer

	last  *Status
	rows  map[string][]string
	table *table
}

// Watch prints the status until ctx ends. Only a failure of the first look is an error.
func (v *StatusView) Watch(ctx context.Context, c *Cluster) error {
	const (
		interval = time.Second
		// restFactor keeps a watch of a large cluster from loading its API server.
		restFactor         = 4
		immediate, sliding = true, true
	)
	var began time.Time
	rest := wait.DelayFunc(func() time.Duration { return max(interval, restFactor*time.Since(began)) })
	err := rest.Until(ctx, immediate, sliding, func(ctx context.Context) (done bool, _ error) {
		began = time.Now()
		return false, v.refresh(ctx, c)
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (v *StatusView) refresh(ctx context.Context, c *Cluster) error {
	status, err := c.Status(ctx, v.Scope)
	switch {
	case ctx.Err() != nil:
		return ctx.Err() // What was seen may be only a part.
	case err != nil && v.last == nil:
		return err
	case err != nil:
		status = &Status{Items: v.last.Items, Warnings: []string{"out of date: " + err.Error()}}
	}
	return v.Print(status)
}

// Print prints a status, or what is new in it.
func (v *StatusView) Print(status *Status) error {
	last := v.last
	v.last = status
	if v.Format == JSON || v.Format == YAML {
		if reflect.DeepEqual(last, status) {
			return nil
		}
		return v.Format.encode(v.Out, status)
	}
	for _, warning := range status.Warnings {
		if last == nil || !slices.Contains(last.Warnings, warning) {
			fmt.Fprintln(v.Messages, "Warning:", printable(warning))
		}
	}
	if last == nil && len(status.Items) == 0 {
		fmt.Fprintf(v.Messages, "No routes or ScaledObjects found in %s.\n", v.Scope)
	}
	return v.printRows(status.Items)
}

// printRows prints the rows that are new or have changed, and those that are gone as deleted.
func (v *StatusView) printRows(items []Item) error {
	if len(v.rows) == 0 && len(items) > 0 {
		v.table = newTable(v.Out, v.columns([]string{"NAMESPACE", "NAME", "KIND", "STATE", "READY", "HELD", "IN-FLIGHT", "RATE", "LAST-WAKE", "DRIVER", "TRIGGERS", "WORKLOAD", "HOSTS"})...)
	}
	if v.table == nil {
		return nil
	}
	rows := make(map[string][]string, len(items))
	for _, item := range items {
		id := item.Namespace + "/" + item.Name + "/" + item.Kind
		if rows[id] = v.columns(item.cells()); !slices.Equal(v.rows[id], rows[id]) {
			v.table.row(rows[id]...)
		}
		delete(v.rows, id)
	}
	for _, id := range slices.Sorted(maps.Keys(v.rows)) {
		names := strings.Split(id, "/")
		v.table.row(v.columns(Item{Namespace: names[0], Name: names[1], Kind: names[2], State: "Deleted"}.cells())...)
	}
	v.rows = rows
	return v.table.flush()
}

// columns drops the cells that the scope and the format leave out.
func (v *StatusView) columns(cells []string) []string {
	const wideOnly = 2
	if v.Format != Wide {
		cells = cells[:len(cells)-wideOnly]
	}
	if !v.Scope.All {
		cells = cells[1:]
	}
	return cells
}

func (i Item) cells() []string {
	state := string(i.State)
	if i.Reason != "" {
		state += ":" + i.Reason
	}
	var ready, held, inFlight, rate, lastWake string
	if i.Replicas != nil {
		ready = fmt.Sprintf("%d/%d", *i.ReadyReplicas, *i.Replicas)
	}
	if t := i.Traffic; t != nil {
		held, inFlight, rate = strconv.Itoa(t.Held), strconv.Itoa(t.InFlight), plain(math.Round(t.RatePerSecond*100)/100)+"/s"
		if t.LastWakeSeconds > 0 {
			lastWake = time.Duration(t.LastWakeSeconds * float64(time.Second)).Round(10 * time.Millisecond).String()
		}
	}
	triggers := make([]string, len(i.Triggers))
	for j, reading := range i.Triggers {
		triggers[j] = reading.String()
	}
	return []string{i.Namespace, i.Name, i.Kind, state, ready, held, inFlight, rate, lastWake, i.Driver, strings.Join(triggers, ", "), i.Workload, i.hostSummary}
}
