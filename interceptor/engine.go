// Package interceptor assembles the data plane. A request comes in through a
// front (relay, or proxy for what the relay hands off), is routed, counted and
// held by admit, gets a backend from its gate, and goes out through upstream.
//
// An [Engine] knows nothing of where routes and backends come from: a [Source]
// supplies them, from a cluster or from local processes.
package interceptor

import (
	"context"
	"log/slog"
	"net"
	"sync/atomic"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/certs"
	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/interceptor/proxy"
	"rouse.example/rouse/interceptor/relay"
	"rouse.example/rouse/interceptor/telemetry"
	"rouse.example/rouse/interceptor/upstream"
	"rouse.example/rouse/internal/demand"
)

// Source keeps an Engine's Admitter and Gates up to date.
type Source interface {
	// Run is stopped only after the last request has ended.
	Run(ctx context.Context) error
	// Ready reports whether the routes and backends are known.
	Ready() bool
}

// Engine is one interceptor.
type Engine struct {
	Admitter *admit.Admitter
	Gates    *gate.Registry
	Meters   *demand.Meters

	config    Config
	log       *slog.Logger
	listeners listeners
	certs     *certs.Store
	telemetry *telemetry.Telemetry
	pool      *upstream.Pool
	relay     *relay.Server
	proxy     *proxy.Front
	// ready is true from the first accepted connection until shutdown begins.
	ready atomic.Bool
}

// New reads the certificates and binds the ports, which Run then serves and closes.
func New(config Config, log *slog.Logger) (_ *Engine, err error) {
	e := &Engine{config: config, log: log, Gates: gate.NewRegistry(gate.Options{}), Meters: demand.NewMeters()}
	if config.TLSAddress != "" {
		if e.certs, err = certs.Open(config.Certs, log); err != nil {
			return nil, err
		}
		config.Upstream.TLS = e.certs.Client
	}
	if err = e.listeners.open(config); err == nil {
		e.telemetry, err = telemetry.New(context.Background(), config.Telemetry, log)
	}
	if err != nil {
		e.listeners.close()
		return nil, err
	}

	e.Admitter = admit.New(config.Admit, e.Gates, e.Meters, e.telemetry, log)
	e.pool = upstream.NewPool(config.Upstream)
	config.Fronts.Log = log
	e.relay = relay.New(e.Admitter, e.pool, config.Fronts)
	e.proxy = proxy.New(e.Admitter, e.pool, e.relay.Options())
	return e, nil
}

// ProxyAddr is where the engine serves traffic.
func (e *Engine) ProxyAddr() net.Addr { return e.listeners.proxy.Addr() }

// TLSAddr is where it serves traffic under TLS, if it has a TLSAddress.
func (e *Engine) TLSAddr() net.Addr { return e.listeners.tls.Addr() }

// AdminAddr is where it serves health checks and demand.
func (e *Engine) AdminAddr() net.Addr { return e.listeners.admin.Addr() }
