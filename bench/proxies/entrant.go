package main

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	"github.com/cenkalti/backoff/v5"
)

type proxy string

const (
	rouse proxy = "rouse"
	// plainRouse does the plain GET with no feature on, whatever the row.
	plainRouse proxy = "rouse, plain"
	nginx      proxy = "nginx"
	haproxy    proxy = "HAProxy"
	stock      proxy = "ReverseProxy"
)

//go:embed configs
var configFiles embed.FS

var configs = template.Must(template.ParseFS(configFiles, "configs/*"))

// entrant is one proxy, running with a backend of its own.
type entrant struct {
	*arena
	proxy proxy
	work  work
	setup setup

	dir              string
	port, address    string
	process, backend *process
	samples          []sample
}

// enter starts a proxy for a row, and waits until it answers rightly.
func (a *arena) enter(ctx context.Context, proxy proxy, row *row) (*entrant, error) {
	e := &entrant{arena: a, proxy: proxy}
	if proxy != plainRouse {
		e.work, e.setup = row.work, row.setup
	}
	err := e.start()
	if err == nil {
		_, err = backoff.Retry(ctx, func() (struct{}, error) {
			ctx, cancel := context.WithTimeout(ctx, a.patience)
			defer cancel()
			return struct{}{}, e.verify(ctx)
		}, backoff.WithBackOff(backoff.NewConstantBackOff(20*time.Millisecond)), backoff.WithMaxElapsedTime(20*time.Second))
	}
	if err != nil {
		defer e.stop()
		return nil, e.explain(err)
	}
	return e, nil
}

func (e *entrant) start() error {
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	e.port, e.address = ports[0], net.JoinHostPort(loopback, ports[0])
	if e.dir, err = os.MkdirTemp(e.arena.dir, ""); err != nil {
		return err
	}
	backend := pinned(e.LoadCore, e.self, "backend", "--protocol="+string(e.work.protocol), "--certificate", e.certificate)
	var env, argv []string
	if e.proxy == rouse || e.proxy == plainRouse {
		env, argv, err = e.rouseCommand(backend, ports[1], ports[2])
	} else if e.backend, err = startProcess(filepath.Join(e.dir, "backend.log"), []string{"PORT=" + ports[1]}, backend); err == nil {
		argv, err = e.rivalCommand(net.JoinHostPort(loopback, ports[1]))
	}
	if err != nil {
		return err
	}
	e.process, err = startProcess(filepath.Join(e.dir, "proxy.log"), env, pinned(e.ProxyCore, argv...))
	return err
}

func (e *entrant) rouseCommand(backend []string, adminPort, sparePort string) (env, argv []string, err error) {
	manifest, err := e.writeConfig("route.yaml", "")
	listen := e.address
	argv = []string{e.Rouse, "run", "--admin", net.JoinHostPort(loopback, adminPort), "-f", manifest, "--max=1", "--app"}
	argv = append(argv, "app='"+strings.Join(backend, "' '")+"'")
	switch {
	case e.work.protocol.http2():
		argv = append(argv, "--h2c")
	case e.work.protocol == overTLS:
		listen = net.JoinHostPort(loopback, sparePort)
		env = []string{
			"KEDA_HTTP_PROXY_TLS_ENABLED=true", "KEDA_HTTP_PROXY_TLS_PORT=" + e.port, "KEDA_HTTP_TLS_SKIP_VERIFY=true",
			"KEDA_HTTP_PROXY_TLS_CERT_PATH=" + e.certificate, "KEDA_HTTP_PROXY_TLS_KEY_PATH=" + e.certificate,
		}
	case e.setup.accessLog:
		env = []string{"KEDA_HTTP_LOG_REQUESTS=true"}
	case e.setup.tracing:
		env = []string{
			"OTEL_EXPORTER_OTLP_TRACES_ENABLED=true", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf",
			"OTEL_EXPORTER_OTLP_ENDPOINT=" + e.collector.URL,
		}
	}
	return env, append(argv, "--listen", listen), err
}

func (e *entrant) rivalCommand(backend string) ([]string, error) {
	switch e.proxy {
	case nginx:
		config, err := e.writeConfig("nginx.conf", backend)
		return []string{"nginx", "-p", e.dir, "-e", "stderr", "-c", config}, err
	case haproxy:
		config, err := e.writeConfig("haproxy.cfg", backend)
		return []string{"haproxy", "-db", "-f", config}, err
	}
	return []string{
		e.self, "stock", "--listen", e.address, "--backend", backend,
		"--protocol=" + string(e.work.protocol), "--certificate", e.certificate,
	}, nil
}

func (e *entrant) writeConfig(name, backend string) (path string, err error) {
	var text bytes.Buffer
	err = configs.ExecuteTemplate(&text, name, struct {
		Listen, Backend, Certificate, Rules, Options string
		TLS, HTTP2, Splice, AccessLog, LargeHeads    bool
	}{
		Listen: e.address, Backend: backend, Certificate: e.certificate,
		Rules: cmp.Or(e.setup.rules, "[{hosts: ["+host+"]}]"), Options: e.setup.options,
		TLS: e.work.protocol == overTLS, HTTP2: e.work.protocol.http2(),
		Splice: e.setup.splice, AccessLog: e.setup.accessLog, LargeHeads: e.work.cookies > 0,
	})
	if err != nil {
		return "", err
	}
	path = filepath.Join(e.dir, name)
	return path, os.WriteFile(path, text.Bytes(), 0o600)
}

func (e *entrant) explain(err error) error {
	if e.process == nil {
		return fmt.Errorf("%s: %w", e.proxy, err)
	}
	return fmt.Errorf("%s: %w\n%s", e.proxy, err, e.process.lastWords())
}

func (e *entrant) stop() {
	e.process.stop()
	e.backend.stop()
}
