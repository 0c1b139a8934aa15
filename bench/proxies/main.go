// Command proxies compares what a request costs in rouse, nginx, HAProxy and a
// stock httputil.ReverseProxy. Each proxy has one core, and load and backend
// share another. Rounds are interleaved, so that noise falls on all alike.
//
// rows.go lists what is measured. It needs Linux, nginx, haproxy and h2load.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Compare compareCommand `cmd:"" default:"withargs" help:"Run the comparison."`
	List    listCommand    `cmd:"" help:"List the rows."`
	Backend backendCommand `cmd:"" hidden:""`
	Stock   stockCommand   `cmd:"" hidden:""`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	parsed := kong.Parse(new(commands), kong.BindTo(ctx, (*context.Context)(nil)))
	parsed.FatalIfErrorf(parsed.Run())
}

type listCommand struct{}

func (listCommand) Run() error {
	for _, row := range rows {
		fmt.Printf("%-10s %-9s %s\n", row.name, row.group, row.title)
	}
	return nil
}
