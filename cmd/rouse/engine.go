package main

import (
	"cmp"
	"errors"
	"os"
	"time"

	"rouse.example/rouse/interceptor"
	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/relay"
	"rouse.example/rouse/interceptor/telemetry"
	"rouse.example/rouse/interceptor/upstream"
)

// engineFlags are the data plane's flags that mean the same with and without a cluster.
type engineFlags struct {
	Requests  requestFlags   `embed:"" group:"Requests"`
	Clients   clientFlags    `embed:"" group:"Client connections"`
	Backends  backendFlags   `embed:"" group:"Backend connections"`
	Telemetry telemetryFlags `embed:"" group:"Telemetry"`
}

type requestFlags struct {
	RequestTimeout        time.Duration  `env:"KEDA_HTTP_REQUEST_TIMEOUT" default:"0s" help:"Limit on a whole request, wait and response included; 0 means none."`
	ReadinessTimeout      *time.Duration `env:"KEDA_HTTP_READINESS_TIMEOUT" placeholder:"15m" help:"Limit on the wait for a pod; 15m if unset, and 0 means none."`
	ResponseHeaderTimeout time.Duration  `env:"KEDA_HTTP_RESPONSE_HEADER_TIMEOUT" default:"5m" help:"Limit on the wait for a backend's response head; 0 means none."`
	MaxPendingRequests    *int           `env:"KEDA_HTTP_COLD_START_MAX_PENDING_REQUESTS" placeholder:"10000" help:"Requests held for one route; 10000 if unset, and 0 leaves only the total."`
	MaxHeldRequests       int            `env:"ROUSE_MAX_HELD_REQUESTS" default:"0" help:"Requests held for all routes together; 0 means what fits the container's memory."`
	ColdStartHeader       bool           `env:"KEDA_HTTP_ENABLE_COLD_START_HEADER" default:"true" negatable:"" help:"Add X-KEDA-HTTP-Cold-Start to responses."`

	ConditionWaitTimeout     time.Duration `env:"KEDA_CONDITION_WAIT_TIMEOUT" default:"0s" help:"Old name of --readiness-timeout; wins unless 0."`
	OldResponseHeaderTimeout time.Duration `env:"KEDA_RESPONSE_HEADER_TIMEOUT" default:"0s" help:"Old name of --response-header-timeout; wins unless 0."`
}

type clientFlags struct {
	Relay        bool          `env:"ROUSE_RELAY" default:"true" negatable:"" help:"Serve plain HTTP/1.1 on the fast path. If off, net/http serves every request."`
	MaxHeadBytes int           `env:"ROUSE_MAX_HEAD_BYTES" default:"65536" help:"Largest request line and header; a larger one gets 431."`
	HeadTimeout  time.Duration `env:"ROUSE_HEAD_TIMEOUT" default:"1m" help:"Limit on receiving a request's line and header."`
	IdleTimeout  time.Duration `env:"ROUSE_IDLE_TIMEOUT" default:"2h" help:"Close a connection that has carried no request for this long."`
	StallTimeout time.Duration `env:"ROUSE_STALL_TIMEOUT" default:"5m" help:"Drop a client that sends no more of its body, or takes no more of its response, for this long."`
}

type backendFlags struct {
	ConnectTimeout      time.Duration `env:"KEDA_HTTP_CONNECT_TIMEOUT" default:"500ms" help:"Limit on one attempt to connect to a backend."`
	MaxIdleConns        int           `env:"KEDA_HTTP_MAX_IDLE_CONNS" default:"1000" help:"Idle HTTP/1.1 connections kept, in all."`
	MaxIdleConnsPerHost int           `env:"KEDA_HTTP_MAX_IDLE_CONNS_PER_HOST" default:"200" help:"Idle HTTP/1.1 connections kept to one backend."`
}

type telemetryFlags struct {
	LogRequests bool      `env:"KEDA_HTTP_LOG_REQUESTS" help:"Write an access log to standard output, in combined format."`
	OTel        otelFlags `embed:""`
}

func (f engineFlags) validate() error {
	switch clients := f.Clients; {
	case clients.MaxHeadBytes < 1<<10 || clients.MaxHeadBytes > 16<<20:
		return errors.New("--max-head-bytes must be from 1024 to 16777216")
	case clients.HeadTimeout == 0:
		return errors.New("--head-timeout must be more than 0")
	case clients.IdleTimeout == 0:
		return errors.New("--idle-timeout must be more than 0")
	case clients.StallTimeout == 0:
		return errors.New("--stall-timeout must be more than 0")
	}
	return nil
}

// config leaves the addresses, TLS and shutdown as in [interceptor.DefaultConfig].
func (f engineFlags) config() interceptor.Config {
	config := interceptor.DefaultConfig()
	config.Admit = f.Requests.config()
	config.Fronts = relay.Options{
		HandOffAll:   !f.Clients.Relay,
		MaxHeadBytes: f.Clients.MaxHeadBytes,
		HeadTimeout:  f.Clients.HeadTimeout,
		IdleTimeout:  f.Clients.IdleTimeout,
		StallTimeout: f.Clients.StallTimeout,
	}
	config.Upstream = upstream.Options{
		ConnectTimeout: f.Backends.ConnectTimeout,
		MaxIdle:        f.Backends.MaxIdleConns,
		MaxIdlePerHost: f.Backends.MaxIdleConnsPerHost,
	}
	config.Telemetry = telemetry.Config{
		OTLPMetrics:    f.Telemetry.OTel.OTLPMetrics,
		Traces:         f.Telemetry.OTel.Traces,
		TracesProtocol: f.Telemetry.OTel.TracesProtocol,
		Version:        buildVersion(),
	}
	if f.Telemetry.LogRequests {
		config.Telemetry.AccessLog = os.Stdout
	}
	return config
}

func (f requestFlags) config() admit.Config {
	config := admit.Config{
		ReadinessTimeout:      f.ReadinessTimeout,
		RequestTimeout:        f.RequestTimeout,
		ResponseHeaderTimeout: cmp.Or(f.OldResponseHeaderTimeout, f.ResponseHeaderTimeout),
		MaxHeldPerRoute:       f.MaxPendingRequests,
		MaxHeld:               f.MaxHeldRequests,
		ColdStartHeader:       f.ColdStartHeader,
	}
	if f.ConditionWaitTimeout > 0 {
		config.ReadinessTimeout = &f.ConditionWaitTimeout
	}
	return config
}
