package main

// otelFlags switch on the export to OpenTelemetry.
type otelFlags struct {
	OTLPMetrics    bool   `env:"OTEL_EXPORTER_OTLP_METRICS_ENABLED" name:"otlp-metrics" help:"Export metrics over OTLP/HTTP, as the standard OTEL_* variables say."`
	Traces         bool   `env:"OTEL_EXPORTER_OTLP_TRACES_ENABLED" help:"Export traces, as the standard OTEL_* variables say."`
	TracesProtocol string `env:"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL" default:"console" enum:"console,http/protobuf,grpc" help:"Where traces go: console, http/protobuf or grpc."`
}
