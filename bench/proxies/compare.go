package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"
)

type compareCommand struct {
	Rows      []string      `arg:"" optional:"" default:"targets" help:"Rows, or the groups 'targets' and 'features'."`
	Rounds    int           `default:"5" help:"Turns for each proxy in each row."`
	Duration  time.Duration `default:"1s" help:"Length of a turn."`
	Rivals    []proxy       `help:"Run only these beside rouse: nginx, HAProxy, ReverseProxy."`
	Rouse     string        `type:"existingfile" help:"The binary to measure, instead of building it."`
	ProxyCore int           `default:"1" help:"The proxy's core."`
	LoadCore  int           `default:"0" help:"The core of load and backend."`
}

func (c *compareCommand) Validate() error {
	if c.Rounds < 1 || c.Duration < time.Millisecond {
		return fmt.Errorf("--rounds %d of --duration %s measure nothing", c.Rounds, c.Duration)
	}
	return nil
}

func (c *compareCommand) Run(ctx context.Context) error {
	selected, err := selectRows(c.Rows)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "rouse-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	a := &arena{compareCommand: c, dir: dir, collector: newCollector(), patience: c.Duration + 30*time.Second}
	defer a.collector.Close()
	if err := a.open(ctx); err != nil {
		return err
	}

	fmt.Printf("Medians of %d interleaved rounds of %s. Ratios are to rouse, within each round.\n", c.Rounds, c.Duration)
	for _, row := range selected {
		if err := a.compare(ctx, &row); err != nil {
			return fmt.Errorf("row %s: %w", row.name, err)
		}
	}
	return nil
}

func (a *arena) compare(ctx context.Context, row *row) error {
	var entrants []*entrant
	for _, proxy := range append([]proxy{rouse}, row.rivals...) {
		if len(a.Rivals) > 0 && proxy != rouse && proxy != plainRouse && !slices.Contains(a.Rivals, proxy) {
			continue
		}
		e, err := a.enter(ctx, proxy, row)
		if err != nil {
			return err
		}
		defer e.stop()
		entrants = append(entrants, e)
	}
	if row.work.halfRate {
		if err := a.paceAtHalf(ctx, entrants); err != nil {
			return err
		}
	}
	for round := range a.Rounds {
		for turn := range entrants {
			e := entrants[(round+turn)%len(entrants)]
			sample, err := e.measure(ctx, a.Duration)
			if err != nil {
				return e.explain(err)
			}
			e.samples = append(e.samples, sample)
		}
	}
	return report(row, entrants)
}

// paceAtHalf gives every entrant half of the best rate that nginx reaches in three turns.
func (a *arena) paceAtHalf(ctx context.Context, entrants []*entrant) error {
	i := slices.IndexFunc(entrants, func(e *entrant) bool { return e.proxy == nginx })
	if i < 0 {
		return fmt.Errorf("--rivals must include %s", nginx)
	}
	var top float64
	for range 3 {
		sample, err := entrants[i].measure(ctx, a.Duration)
		if err != nil {
			return entrants[i].explain(err)
		}
		top = max(top, sample.perSecond)
	}
	for _, e := range entrants {
		e.work.rate = top / 2
	}
	return nil
}
