package interceptor

import (
	"time"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/certs"
	"rouse.example/rouse/interceptor/relay"
	"rouse.example/rouse/interceptor/telemetry"
	"rouse.example/rouse/interceptor/upstream"
)

// Config describes an Engine. Start from [DefaultConfig].
type Config struct {
	// ProxyAddress serves traffic, and TLSAddress serves it under TLS unless it is empty.
	ProxyAddress, TLSAddress string
	// AdminAddress serves /livez, /readyz, /queue and the demand stream.
	AdminAddress string
	// MetricsAddress serves /metrics; empty means on AdminAddress. NoMetrics means nowhere.
	MetricsAddress string
	NoMetrics      bool
	// ProfilingAddress serves /debug/pprof/ unless it is empty.
	ProfilingAddress string

	// ShutdownDelay is how long a stopping engine is unready and still accepts connections.
	ShutdownDelay time.Duration
	// DrainTimeout is how long it then waits for open requests; 0 means no limit.
	DrainTimeout time.Duration

	// Certs is read only if there is a TLSAddress. It supplies Upstream.TLS.
	Certs     certs.Config
	Fronts    relay.Options
	Upstream  upstream.Options
	Admit     admit.Config
	Telemetry telemetry.Config
}

// DefaultConfig listens on free ports of the loopback interface, and stops without a delay.
func DefaultConfig() Config {
	return Config{
		ProxyAddress: "127.0.0.1:0",
		AdminAddress: "127.0.0.1:0",
		// Longer than a request is held by default.
		DrainTimeout: 16 * time.Minute,
		Fronts:       relay.DefaultOptions(),
		Admit:        admit.Config{ResponseHeaderTimeout: 5 * time.Minute, ColdStartHeader: true},
	}
}
