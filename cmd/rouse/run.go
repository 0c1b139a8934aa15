package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"rouse.example/rouse/interceptor"
	"rouse.example/rouse/internal/local"
	"rouse.example/rouse/internal/manifest"
	"rouse.example/rouse/internal/route"
)

type runCommand struct {
	Command []string `arg:"" optional:"" passthrough:"partial" help:"The command that serves every request, on $$PORT. Put -- before it."`

	Filename []string `short:"f" sep:"none" placeholder:"FILE" predictor:"file" help:"Take the routes from this manifest or folder; - is standard input. May be repeated."`
	App      []string `sep:"none" placeholder:"SERVICE='COMMAND'" help:"The shell command that stands in for a Service of the manifests. May be repeated."`

	Listen string `default:"127.0.0.1:8080" help:"Address that serves traffic."`
	Admin  string `default:"127.0.0.1:0" help:"Address that serves /livez, /readyz and /metrics; port 0 takes a free one."`

	ProfilingBindAddress string `env:"PROFILING_BIND_ADDRESS" placeholder:"ADDR" help:"Address for /debug/pprof/; off if unset."`

	Idle   *time.Duration `placeholder:"5m" help:"Stop an app after this long without a request. Unset, the manifests decide, or else 5m."`
	Max    *int           `placeholder:"1" help:"Most processes of one app. Unset, the manifests decide, or else 1."`
	Target *int           `placeholder:"100" help:"Concurrent requests for each process, past which more are started. Unset, the manifests decide, or else 100."`

	H2C          bool          `name:"h2c" help:"Speak HTTP/2 without TLS to the apps, as gRPC servers need."`
	DrainTimeout time.Duration `default:"30s" help:"How long open requests may take once rouse is told to stop; 0 means no limit."`

	Engine engineFlags `embed:""`
	TLS    tlsFlags    `embed:"" group:"TLS"`
	Log    logFlags    `embed:""`
}

func (c *runCommand) Validate() error {
	if len(c.Command) > 0 && c.Command[0] == "--" {
		c.Command = c.Command[1:]
	}
	switch {
	case len(c.Command) > 0 && len(c.Filename)+len(c.App) > 0:
		return errors.New("give either a command or --filename with --app, not both")
	case len(c.Filename) == 0 && len(c.App) > 0:
		return errors.New("--app needs the routes of a --filename")
	case len(c.Filename) == 0 && len(c.Command) == 0:
		return errors.New("say what to run, as in: rouse run -- python3 -m http.server '$PORT'")
	case c.Idle != nil && *c.Idle <= 0:
		return errors.New("--idle must be more than 0")
	case c.Max != nil && (*c.Max < 1 || *c.Max > local.MaxProcesses):
		return fmt.Errorf("--max must be from 1 to %d", local.MaxProcesses)
	case c.Target != nil && *c.Target < 1:
		return errors.New("--target must be at least 1")
	}
	for flag, address := range map[string]string{"--listen": c.Listen, "--admin": c.Admin} {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("%s must be a host and port, such as 127.0.0.1:8080, not %q", flag, address)
		}
	}
	return errors.Join(c.Engine.validate(), c.TLS.validate())
}

func (c *runCommand) Run(ctx context.Context) error {
	log := c.Log.terminalLogger()
	limitMemory(log)
	plan, err := c.plan()
	if err != nil {
		return err
	}
	plan.H2C = c.H2C
	engine, err := interceptor.New(c.engineConfig(), log)
	if err != nil {
		return fmt.Errorf("%w (see --listen and --admin)", err)
	}
	fmt.Printf("Open http://%s to wake the app. Metrics are at http://%s/metrics. Ctrl-C stops.\n", engine.ProxyAddr(), engine.AdminAddr())
	return engine.Run(ctx, local.New(plan, engine.Admitter, engine.Gates, engine.Meters, os.Stdout))
}

func (c *runCommand) engineConfig() interceptor.Config {
	config := c.Engine.config()
	config.ProxyAddress, config.AdminAddress, config.ProfilingAddress = c.Listen, c.Admin, c.ProfilingBindAddress
	config.DrainTimeout = c.DrainTimeout
	if c.TLS.Enabled {
		host, _, _ := net.SplitHostPort(c.Listen)
		config.TLSAddress, config.Certs = net.JoinHostPort(host, fmt.Sprint(c.TLS.Port)), c.TLS.config()
	}
	return config
}

func (c *runCommand) plan() (*local.Plan, error) {
	overrides := local.Overrides{Idle: ptr.Deref(c.Idle, 0), Max: ptr.Deref(c.Max, 0), Target: ptr.Deref(c.Target, 0)}
	if len(c.Command) > 0 {
		return local.ForCommand(c.Command, overrides), nil
	}

	commands := map[string]local.Command{}
	for _, app := range c.App {
		service, line, _ := strings.Cut(app, "=")
		if service == "" || strings.TrimSpace(line) == "" {
			return nil, fmt.Errorf("--app must be SERVICE='COMMAND', not %q", app)
		}
		if commands[service] != nil {
			return nil, fmt.Errorf("--app %s is given twice", service)
		}
		commands[service] = local.Shell(line)
	}

	set, err := manifest.Read(c.Filename, os.Stdin, "")
	if err != nil {
		return nil, err
	}
	_, conflicts := set.Compile(route.Options{})
	set.Problems = append(set.Problems, conflicts...)
	if err := set.Err(); err != nil {
		return nil, err
	}
	for _, warning := range set.Problems {
		fmt.Fprintln(os.Stderr, warning)
	}
	plan, err := local.ForRoutes(set.Routes, commands, overrides)
	if err != nil {
		return nil, err
	}
	plan.Bodies = set.ConfigMaps
	return plan, nil
}
