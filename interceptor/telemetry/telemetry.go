// Package telemetry makes metrics, access logs and traces of what admit reports.
//
// A request only adds to a few atomic counters. Prometheus and OpenTelemetry
// both read those when they collect, through the one list in families.go.
package telemetry

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"

	"rouse.example/rouse/interceptor/admit"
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
	tracer    *tracer
	shutdowns []func(context.Context) error
	started   time.Time
	handOffs  tally[string]

	mu     sync.Mutex
	routes map[route.Key]*routeStats
}

// New starts what the configuration asks for. Shutdown ends it.
func New(ctx context.Context, config Config, log *slog.Logger) (*Telemetry, error) {
	t := &Telemetry{runtime: runtimeMetrics(), started: time.Now(), routes: map[route.Key]*routeStats{}}
	if config.AccessLog != nil {
		t.accessLog = newAccessLog(config.AccessLog, log)
		t.shutdowns = append(t.shutdowns, t.accessLog.close)
	}
	if config.OTLPMetrics || config.Traces {
		if err := t.startOpenTelemetry(ctx, config, log); err != nil {
			return nil, errors.Join(err, t.Shutdown(ctx))
		}
	}
	return t, nil
}

func (t *Telemetry) startOpenTelemetry(ctx context.Context, config Config, log *slog.Logger) error {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("OpenTelemetry export failed", "error", err) }))
	identity, err := resource.New(ctx,
		resource.WithAttributes(
			attribute.String("service.name", serviceName),
			attribute.String("service.version", config.Version),
			// Without it, the counters of several replicas would be taken for one.
			attribute.String("service.instance.id", rand.Text()),
		),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	if config.OTLPMetrics {
		shutdown, err := t.pushMetrics(ctx, identity)
		if err != nil {
			return fmt.Errorf("set up OTLP metrics: %w", err)
		}
		t.shutdowns = append(t.shutdowns, shutdown)
	}
	if config.Traces {
		if t.tracer, err = newTracer(ctx, config.TracesProtocol, identity); err != nil {
			return fmt.Errorf("set up traces: %w", err)
		}
		t.shutdowns = append(t.shutdowns, t.tracer.provider.Shutdown)
	}
	return nil
}

// Shutdown sends what is still buffered.
func (t *Telemetry) Shutdown(ctx context.Context) error {
	var errs []error
	for _, shutdown := range t.shutdowns {
		errs = append(errs, shutdown(ctx))
	}
	return errors.Join(errs...)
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
	return t.tracer.start(ex)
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
