// Package otelexport sends a server's metrics and traces to OpenTelemetry.
// Endpoints, headers and the sampler come from the standard OTEL_ variables.
package otelexport

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Config says what to export.
type Config struct {
	Service, Version string
	// Metrics is read at each export over OTLP/HTTP; nil means none.
	Metrics metric.Producer
	Traces  bool
	// TracesProtocol is "console" (the default), "http/protobuf" or "grpc".
	TracesProtocol string
}

// Exports are the running exporters.
type Exports struct {
	// Tracers is nil if traces are off.
	Tracers *sdktrace.TracerProvider

	meters *metric.MeterProvider
}

// Start starts what the configuration asks for. Shutdown ends it.
func Start(ctx context.Context, config Config, log *slog.Logger) (*Exports, error) {
	var exports Exports
	if config.Metrics == nil && !config.Traces {
		return &exports, nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("OpenTelemetry export failed", "error", err) }))
	identity, err := resource.New(ctx,
		resource.WithAttributes(
			attribute.String("service.name", config.Service),
			attribute.String("service.version", config.Version),
			// Without it, the counters of several replicas would be taken for one.
			attribute.String("service.instance.id", rand.Text()),
		),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	if config.Traces {
		exporter, err := spanExporter(ctx, config.TracesProtocol)
		if err != nil {
			return nil, fmt.Errorf("set up traces: %w", err)
		}
		exports.Tracers = sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity))
	}
	if config.Metrics != nil {
		exporter, err := otlpmetrichttp.New(ctx)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("set up OTLP metrics: %w", err), exports.Shutdown(ctx))
		}
		reader := metric.NewPeriodicReader(exporter, metric.WithProducer(config.Metrics))
		exports.meters = metric.NewMeterProvider(metric.WithResource(identity), metric.WithReader(reader))
	}
	return &exports, nil
}

func spanExporter(ctx context.Context, protocol string) (sdktrace.SpanExporter, error) {
	switch strings.ToLower(protocol) {
	case "", "console":
		return stdouttrace.New()
	case "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL is %q; use console, http/protobuf or grpc", protocol)
	}
}

// Shutdown sends what is still buffered.
func (e *Exports) Shutdown(ctx context.Context) error {
	var errs []error
	if e.Tracers != nil {
		errs = append(errs, e.Tracers.Shutdown(ctx))
	}
	if e.meters != nil {
		errs = append(errs, e.meters.Shutdown(ctx))
	}
	return errors.Join(errs...)
}
