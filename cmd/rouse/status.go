package main

import (
	"context"
	"os"

	"rouse.example/rouse/internal/inspect"
)

type statusCommand struct {
	Watch   bool           `short:"w" help:"Keep running, and print rows as they change."`
	Output  inspect.Format `short:"o" enum:"table,wide,json,yaml" default:"table" help:"The format: table, wide, json or yaml."`
	Kubectl kubectlFlags   `embed:""`
}

func (c *statusCommand) Run(ctx context.Context) error {
	cluster, scope, err := c.Kubectl.connect(ctx)
	if err != nil {
		return err
	}
	view := inspect.StatusView{Scope: scope, Format: c.Output, Out: os.Stdout, Messages: os.Stderr}
	if c.Watch {
		return view.Watch(ctx, cluster)
	}
	status, err := cluster.Status(ctx, scope)
	if err != nil {
		return err
	}
	return view.Print(status)
}
