package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"rouse.example/rouse/interceptor"
	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/discovery"
	"rouse.example/rouse/interceptor/telemetry"
	"rouse.example/rouse/interceptor/upstream"
	"rouse.example/rouse/internal/route"
)

// heapShare is the part of the container's memory that Go may fill. The
// program's own pages and the kernel's socket buffers count against the rest.
const heapShare = 0.75

type interceptorCommand struct {
	Ports     portFlags      `embed:"" group:"Ports"`
	Cluster   clusterFlags   `embed:"" group:"Cluster"`
	Requests  requestFlags   `embed:"" group:"Requests"`
	Clients   clientFlags    `embed:"" group:"Client connections"`
	Backends  backendFlags   `embed:"" group:"Backend connections"`
	Shutdown  shutdownFlags  `embed:"" group:"Shutdown"`
	TLS       tlsFlags       `embed:"" group:"TLS"`
	Telemetry telemetryFlags `embed:"" group:"Telemetry"`
	Log       logFlags       `embed:""`
}

type portFlags struct {
	BindAddress          string `env:"ROUSE_BIND_ADDRESS" placeholder:"IP" help:"Address to listen on; all of them if unset."`
	ProxyPort            uint16 `env:"KEDA_HTTP_PROXY_PORT" default:"8080" help:"Port for traffic."`
	AdminPort            uint16 `env:"KEDA_HTTP_ADMIN_PORT" default:"9090" help:"Port for /livez, /readyz, /queue and the demand stream."`
	Metrics              bool   `env:"OTEL_PROM_EXPORTER_ENABLED" default:"true" negatable:"" help:"Serve Prometheus metrics."`
	MetricsPort          uint16 `env:"OTEL_PROM_EXPORTER_PORT" default:"2223" help:"Port for /metrics."`
	ProfilingBindAddress string `env:"PROFILING_BIND_ADDRESS" placeholder:"HOST:PORT" help:"Address for /debug/pprof/; off if unset."`
}

type clusterFlags struct {
	Kubeconfig         string `placeholder:"FILE" predictor:"file" help:"Cluster to watch. If unset: as kubectl would choose, or else the pod's own."`
	WatchNamespace     string `env:"KEDA_HTTP_WATCH_NAMESPACE" placeholder:"NAME" help:"The only namespace to serve; all of them if unset."`
	DirectPodRouting   bool   `env:"KEDA_HTTP_DIRECT_POD_ROUTING" default:"true" negatable:"" help:"Send requests straight to pods. Turn it off in a mesh that needs the Service's address."`
	EarlyAdmission     bool   `env:"ROUSE_EARLY_ADMISSION" default:"true" negatable:"" help:"Run a starting pod's own probes while requests wait for it."`
	ShareHosts         bool   `env:"ROUSE_SHARE_HOSTS" help:"Let a route take over part of a host that another namespace has claimed."`
	AllowExternalNames bool   `env:"ROUSE_ALLOW_EXTERNAL_NAMES" help:"Let routes name ExternalName Services, which lead out of their namespace."`
	ProxyService       string `env:"ROUSE_INTERCEPTOR_SERVICE" placeholder:"NAMESPACE/NAME" help:"Service of the interceptors among which per-pod caps are split."`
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

type shutdownFlags struct {
	ShutdownDelay time.Duration `env:"KEDA_HTTP_SHUTDOWN_DELAY" default:"5s" help:"How long to go on accepting connections after SIGTERM, while unready."`
	DrainTimeout  time.Duration `env:"KEDA_HTTP_DRAIN_TIMEOUT" default:"16m" help:"Limit on then waiting for open requests, held ones included; 0 means none."`
}

type telemetryFlags struct {
	LogRequests    bool   `env:"KEDA_HTTP_LOG_REQUESTS" help:"Write an access log to standard output, in combined format."`
	OTLPMetrics    bool   `env:"OTEL_EXPORTER_OTLP_METRICS_ENABLED" name:"otlp-metrics" help:"Export metrics over OTLP/HTTP, as the standard OTEL_* variables say."`
	Traces         bool   `env:"OTEL_EXPORTER_OTLP_TRACES_ENABLED" help:"Export traces, as the standard OTEL_* variables say."`
	TracesProtocol string `env:"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL" default:"console" enum:"console,http/protobuf,grpc" help:"Where traces go: console, http/protobuf or grpc."`
}

// Validate is called by kong.
func (c *interceptorCommand) Validate() error {
	var errs []error
	require := func(ok bool, message string) {
		if !ok {
			errs = append(errs, errors.New(message))
		}
	}
	require(c.Clients.MaxHeadBytes >= 1<<10 && c.Clients.MaxHeadBytes <= 16<<20, "--max-head-bytes must be from 1024 to 16777216")
	require(c.Clients.HeadTimeout > 0, "--head-timeout must be more than 0")
	require(c.Clients.IdleTimeout > 0, "--idle-timeout must be more than 0")
	require(c.Clients.StallTimeout > 0, "--stall-timeout must be more than 0")
	service := c.Cluster.proxyService()
	require(c.Cluster.ProxyService == "" || service.Namespace != "" && service.Name != "", "--proxy-service must be NAMESPACE/NAME")
	return errors.Join(append(errs, c.TLS.validate())...)
}

func (c *interceptorCommand) Run(ctx context.Context) error {
	log := c.Log.logger()
	if _, err := memlimit.Set(memlimit.WithRatio(heapShare)); err != nil {
		log.Debug("no memory limit is known", "error", err)
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.Cluster.Kubeconfig
	cluster, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster: run in a pod, or set KUBECONFIG or --kubeconfig")
	} else if err != nil {
		return fmt.Errorf("read the kubeconfig: %w", err)
	}

	log.Info("starting the interceptor", "version", buildVersion())
	engine, err := interceptor.New(c.engineConfig(), log)
	if err != nil {
		return err
	}
	source, err := discovery.New(cluster, c.Cluster.config(), engine.Admitter, engine.Gates, log)
	if err != nil {
		return err
	}
	return engine.Run(ctx, source)
}

func (c *interceptorCommand) engineConfig() interceptor.Config {
	config := interceptor.Config{
		ProxyAddress:     c.Ports.address(c.Ports.ProxyPort),
		AdminAddress:     c.Ports.address(c.Ports.AdminPort),
		MetricsAddress:   c.Ports.address(c.Ports.MetricsPort),
		NoMetrics:        !c.Ports.Metrics,
		ProfilingAddress: c.Ports.ProfilingBindAddress,
		NoRelay:          !c.Clients.Relay,
		MaxHeadBytes:     c.Clients.MaxHeadBytes,
		HeadTimeout:      c.Clients.HeadTimeout,
		IdleTimeout:      c.Clients.IdleTimeout,
		StallTimeout:     c.Clients.StallTimeout,
		ShutdownDelay:    c.Shutdown.ShutdownDelay,
		DrainTimeout:     c.Shutdown.DrainTimeout,
		Admit:            c.Requests.config(),
		Upstream: upstream.Options{
			ConnectTimeout: c.Backends.ConnectTimeout,
			MaxIdle:        c.Backends.MaxIdleConns,
			MaxIdlePerHost: c.Backends.MaxIdleConnsPerHost,
		},
		Telemetry: telemetry.Config{
			OTLPMetrics:    c.Telemetry.OTLPMetrics,
			Traces:         c.Telemetry.Traces,
			TracesProtocol: c.Telemetry.TracesProtocol,
			Version:        buildVersion(),
		},
	}
	if c.TLS.Enabled {
		config.TLSAddress, config.Certs = c.Ports.address(c.TLS.Port), c.TLS.config()
	}
	if c.Telemetry.LogRequests {
		config.Telemetry.AccessLog = os.Stdout
	}
	return config
}

func (f portFlags) address(port uint16) string {
	return net.JoinHostPort(f.BindAddress, strconv.Itoa(int(port)))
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

func (f clusterFlags) config() discovery.Config {
	return discovery.Config{
		Namespace:          f.WatchNamespace,
		Routes:             route.Options{ShareHosts: f.ShareHosts},
		DirectPodRouting:   f.DirectPodRouting,
		EarlyAdmission:     f.EarlyAdmission && f.DirectPodRouting,
		AllowExternalNames: f.AllowExternalNames,
		ProxyService:       f.proxyService(),
	}
}

func (f clusterFlags) proxyService() types.NamespacedName {
	namespace, name, _ := strings.Cut(f.ProxyService, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}
