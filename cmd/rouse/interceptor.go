package main

import (
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/interceptor"
	"rouse.example/rouse/interceptor/discovery"
	"rouse.example/rouse/internal/route"
)

type interceptorCommand struct {
	Ports    portFlags     `embed:"" group:"Ports"`
	Cluster  clusterFlags  `embed:"" group:"Cluster"`
	Engine   engineFlags   `embed:""`
	Shutdown shutdownFlags `embed:"" group:"Shutdown"`
	TLS      tlsFlags      `embed:"" group:"TLS"`
	Log      logFlags      `embed:""`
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
	StandIn            bool   `env:"ROUSE_STAND_IN" default:"true" negatable:"" help:"Keep busy workloads awake while no operator runs, through the status of their ScaledObjects."`
	ShareHosts         bool   `env:"ROUSE_SHARE_HOSTS" help:"Let a route take over part of a host that another namespace has claimed."`
	AllowExternalNames bool   `env:"ROUSE_ALLOW_EXTERNAL_NAMES" help:"Let routes name ExternalName Services, which lead out of their namespace."`
	Namespace          string `env:"ROUSE_NAMESPACE" placeholder:"NAME" help:"Namespace of --proxy-service."`
	ProxyService       string `env:"ROUSE_PROXY_SERVICE" placeholder:"NAME" help:"Service of the interceptors among which per-pod caps are split."`
}

type shutdownFlags struct {
	ShutdownDelay time.Duration `env:"KEDA_HTTP_SHUTDOWN_DELAY" default:"5s" help:"How long to go on accepting connections after SIGTERM, while unready."`
	DrainTimeout  time.Duration `env:"KEDA_HTTP_DRAIN_TIMEOUT" default:"16m" help:"Limit on then waiting for open requests, held ones included; 0 means none."`
}

// Validate is called by kong.
func (c *interceptorCommand) Validate() error {
	if c.Cluster.ProxyService != "" && c.Cluster.Namespace == "" {
		return errors.New("--proxy-service needs --namespace")
	}
	return errors.Join(c.Engine.validate(), c.TLS.validate())
}

func (c *interceptorCommand) Run(ctx context.Context) error {
	log := c.Log.logger()
	limitMemory(log)
	cluster, err := loadCluster(c.Cluster.Kubeconfig)
	if err != nil {
		return err
	}

	log.Info("starting the interceptor", "version", buildVersion())
	engine, err := interceptor.New(c.engineConfig(), log)
	if err != nil {
		return err
	}
	source, err := discovery.New(cluster, c.Cluster.config(), engine.Admitter, engine.Gates, engine.Meters, log)
	if err != nil {
		return err
	}
	return engine.Run(ctx, source)
}

func (c *interceptorCommand) engineConfig() interceptor.Config {
	config := c.Engine.config()
	config.ProxyAddress, config.AdminAddress = c.Ports.address(c.Ports.ProxyPort), c.Ports.address(c.Ports.AdminPort)
	config.MetricsAddress, config.NoMetrics = c.Ports.address(c.Ports.MetricsPort), !c.Ports.Metrics
	config.ProfilingAddress = c.Ports.ProfilingBindAddress
	config.ShutdownDelay, config.DrainTimeout = c.Shutdown.ShutdownDelay, c.Shutdown.DrainTimeout
	if c.TLS.Enabled {
		config.TLSAddress, config.Certs = c.Ports.address(c.TLS.Port), c.TLS.config()
	}
	return config
}

func (f portFlags) address(port uint16) string {
	return net.JoinHostPort(f.BindAddress, strconv.Itoa(int(port)))
}

func (f clusterFlags) config() discovery.Config {
	return discovery.Config{
		Namespace:          f.WatchNamespace,
		Routes:             route.Options{ShareHosts: f.ShareHosts},
		DirectPodRouting:   f.DirectPodRouting,
		EarlyAdmission:     f.EarlyAdmission && f.DirectPodRouting,
		AllowExternalNames: f.AllowExternalNames,
		StandIn:            f.StandIn,
		ProxyService:       types.NamespacedName{Namespace: f.Namespace, Name: f.ProxyService},
	}
}
