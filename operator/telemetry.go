package operator

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	otelprometheus "go.opentelemetry.io/contrib/bridges/prometheus"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"

	"rouse.example/rouse/internal/otelexport"
)

const (
	// serviceName is that of the KEDA HTTP add-on's scaler, which people's queries name.
	serviceName  = "keda-http-external-scaler"
	flushTimeout = 5 * time.Second
)

// Telemetry says what is exported to OpenTelemetry.
type Telemetry struct {
	OTLPMetrics, Traces     bool
	TracesProtocol, Version string
}

// instruments are what the operator's parts report to.
type instruments struct {
	metrics     *prometheus.Registry
	grpcOptions []grpc.ServerOption
}

// start returns the instruments, and a function that sends what is still buffered.
func (t Telemetry) start(ctx context.Context, log *slog.Logger) (_ instruments, flush func(), _ error) {
	in := instruments{metrics: prometheus.NewRegistry()}
	in.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	config := otelexport.Config{Service: serviceName, Version: t.Version, Traces: t.Traces, TracesProtocol: t.TracesProtocol}
	if t.OTLPMetrics {
		config.Metrics = otelprometheus.NewMetricProducer(otelprometheus.WithGatherer(in.metrics))
	}
	exports, err := otelexport.Start(ctx, config, log)
	if err != nil {
		return in, nil, err
	}
	if exports.Tracers != nil {
		spans := otelgrpc.NewServerHandler(otelgrpc.WithTracerProvider(exports.Tracers), otelgrpc.WithPropagators(propagation.TraceContext{}))
		in.grpcOptions = []grpc.ServerOption{grpc.StatsHandler(spans)}
	}
	return in, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := exports.Shutdown(ctx); err != nil {
			log.Warn("Cannot send the last metrics and traces", "error", err)
		}
	}, nil
}
