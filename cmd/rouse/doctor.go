package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"

	"rouse.example/rouse/internal/inspect"
)

type doctorCommand struct {
	Subject string         `arg:"" optional:"" name:"name-or-url" help:"A route, a ScaledObject or a URL. The default is everything in the namespace."`
	Header  []string       `short:"H" sep:"none" placeholder:"'NAME: VALUE'" help:"A header of the request for the URL. May be repeated."`
	Output  inspect.Format `short:"o" enum:"text,json,yaml" default:"text" help:"The format: text, json or yaml."`
	Kubectl kubectlFlags   `embed:""`
}

func (c *doctorCommand) Validate() error {
	for _, line := range c.Header {
		if !strings.Contains(line, ":") {
			return fmt.Errorf("--header %q has no colon: write it as 'NAME: VALUE'", line)
		}
	}
	return nil
}

func (c *doctorCommand) Run(ctx context.Context) error {
	header := http.Header{}
	for _, line := range c.Header {
		name, value, _ := strings.Cut(line, ":")
		header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	cluster, scope, err := c.Kubectl.connect(ctx)
	if err != nil {
		return err
	}
	report, err := cluster.Doctor(ctx, inspect.Question{Scope: scope, Subject: c.Subject, Header: header})
	if err != nil {
		return err
	}
	if err := report.Print(os.Stdout, c.Output); err != nil {
		return err
	}
	return report.Err()
}
