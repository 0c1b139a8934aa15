// Package telemetry makes metrics, access logs and traces of what admit reports.
//
// A request only adds to a few atomic counters. Prometheus and OpenTelemetry
// both read those when they collect, through the one list in families.go.
package telemetry

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/internal/otelexport"
	"rouse.example/rouse/internal/route"
)

const (
	// serviceName is the KEDA HTTP add-on's, which people's queries name.
	serviceName = "keda-http-interceptor"
	scopeName   = "rouse.example/rouse/interceptor"
)

// Config says what is switched on besides Prometheus metrics. OpenTelemetry
// takes its endpoints, headers and sampler from the standard OTEL_ variables.
type Config struct {
	// AccessLog gets a line in the combined format for each request; nil means none.
	AccessLog io.Writer
	// OTLPMetrics pushes the metrics over OTLP/HTTP.
	OTLPMetrics bool
	Traces      bool
	// TracesProtocol is "console" (the default), "http/protobuf" or "grpc".
	TracesProtocol string
	Version        string
}

// Telemetry is an admit.Observer, and the HTTP handler for /metrics.
type Telemetry struct {
	runtime   prometheus.Gatherer
	accessLog *accessLog
	tracer    trace.Tracer
	exports   *otelexport.Exports
	started   time.Time
	handOffs  tally[string]

	mu     sync.Mutex
	routes map[route.Key]*routeStats
}

// New starts what the configuration asks for. Shutdown ends it.
func New(ctx context.Context, config Config, log *slog.Logger) (*Telemetry, error) {
	t := &Telemetry{runtime: runtimeMetrics(), started: time.Now(), routes: map[route.Key]*routeStats{}}
	exports := otelexport.Config{Service: serviceName, Version: config.Version, Traces: config.Traces, TracesProtocol: config.TracesProtocol}
	if config.OTLPMetrics {
		exports.Metrics = producer{t}
	}
	var err error
	if t.exports, err = otelexport.Start(ctx, exports, log); err != nil {
		return nil, err
	}
	if t.exports.Tracers != nil {
		t.tracer = t.exports.Tracers.Tracer(scopeName)
	}
	if config.AccessLog != nil {
		t.accessLog = newAccessLog(config.AccessLog, log)
	}
	return t, nil
}

// Shutdown sends what is still buffered.
func (t *Telemetry) Shutdown(ctx context.Context) error {
	var err error
	if t.accessLog != nil {
		err = t.accessLog.close(ctx)
	}
	return errors.Join(err, t.exports.Shutdown(ctx))
}

// Observe starts the series of a route.
func (t *Telemetry) Observe(key route.Key, state func() admit.State) admit.RouteObserver {
	stats := &routeStats{telemetry: t, key: key, state: state, started: time.Now(), labels: routeLabels(key)}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.routes[key] = stats
	return stats
}

// Trace starts a request's server span, if traces are on.
func (t *Telemetry) Trace(ex admit.Exchange) admit.Trace {
	if t.tracer == nil {
		return nil
	}
	return startTrace(t.tracer, ex)
}

// HandedOff counts a connection that left the relay.
func (t *Telemetry) HandedOff(reason string) { t.handOffs.of(reason).Add(1) }

func (t *Telemetry) forget(stats *routeStats) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.routes[stats.key] == stats {
		delete(t.routes, stats.key)
	}
}

// snapshot is one route at one collection.
type snapshot struct {
	*routeStats
	now admit.State
}

func (t *Telemetry) snapshots() []snapshot {
	t.mu.Lock()
	all := slices.AppendSeq(make([]*routeStats, 0, len(t.routes)), maps.Values(t.routes))
	t.mu.Unlock()
	slices.SortFunc(all, func(a, b *routeStats) int { return a.key.Compare(b.key) })
	snapshots := make([]snapshot, len(all))
	for i, stats := range all {
		snapshots[i].routeStats = stats
		if stats.state != nil {
			snapshots[i].now = stats.state()
		}
	}
	return snapshots
}
