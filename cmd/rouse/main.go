// Command rouse is a scale-to-zero HTTP interceptor for Kubernetes.
//
// Each subcommand is a struct of flags with a Run method, in a file of its own.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"
)

//go:generate go test -run ^TestReferenceIsCurrent$ . -update

const (
	exitFailure = 1
	exitUsage   = 2
)

type commands struct {
	Run         runCommand         `cmd:"" help:"Start a local command on the first request and stop it when idle, with no cluster."`
	Status      statusCommand      `cmd:"" help:"Show what is asleep, waking, awake or stuck."`
	Doctor      doctorCommand      `cmd:"" help:"Find the broken link between a request and its workload."`
	Check       checkCommand       `cmd:"" help:"Validate manifests, with no cluster."`
	Interceptor interceptorCommand `cmd:"" help:"Route, count and hold requests in a cluster."`
	Operator    operatorCommand    `cmd:"" help:"Manage ScaledObjects and tell KEDA the demand."`
	Completion  completionCommand  `cmd:"" help:"Print the lines that turn on completion in a shell."`
	Version     versionCommand     `cmd:"" help:"Print the version."`
}

func main() {
	parser := newParser(&commands{})
	kongplete.Complete(parser, kongplete.WithPredictor("file", complete.PredictFiles("*")))

	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parse(parser, args)
	if err != nil {
		exit(exitUsage, err)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal starts a graceful shutdown; a second ends the process.
	context.AfterFunc(ctx, stop)
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(); err != nil {
		exit(exitFailure, err)
	}
}

func newParser(cli *commands) *kong.Kong {
	return kong.Must(cli,
		kong.Name(programName(os.Args[0])),
		kong.Description("Scale HTTP workloads to zero, and wake them on the first request."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
	)
}

// programName is the name to show in help: kubectl runs plugins as kubectl-NAME.
func programName(path string) string {
	if strings.HasPrefix(filepath.Base(path), "kubectl-") {
		return "kubectl-rouse"
	}
	return "rouse"
}

func exit(code int, err error) {
	fmt.Fprintln(os.Stderr, "rouse:", strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; "))
	os.Exit(code)
}
