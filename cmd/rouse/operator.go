package main

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/operator"
)

type operatorCommand struct {
	Cluster  operatorClusterFlags `embed:"" group:"Cluster"`
	Peers    operatorPeerFlags    `embed:"" group:"Interceptors and KEDA"`
	Ports    operatorPortFlags    `embed:"" group:"Ports"`
	Election electionFlags        `embed:"" group:"Leader election"`
	Export   otelFlags            `embed:"" group:"Telemetry"`
	Log      logFlags             `embed:""`
}

type operatorClusterFlags struct {
	Kubeconfig         string `placeholder:"FILE" predictor:"file" help:"Cluster to manage. If unset: as kubectl would choose, or else the pod's own."`
	Namespace          string `env:"KEDA_HTTP_OPERATOR_NAMESPACE" placeholder:"NAME" help:"The operator's own namespace, for its Service and lease; the interceptors' if unset."`
	WatchNamespace     string `env:"KEDA_HTTP_OPERATOR_WATCH_NAMESPACE" placeholder:"NAME" help:"The only namespace to manage; all of them if unset."`
	Surge              bool   `env:"ROUSE_SURGE" default:"true" negatable:"" help:"Raise replicas in one step when a burst lasts, ahead of the HPA, and wake workloads that KEDA has missed."`
	ShareHosts         bool   `env:"ROUSE_SHARE_HOSTS" help:"Set it as on the interceptors, so that status tells what they do."`
	AllowExternalNames bool   `env:"ROUSE_ALLOW_EXTERNAL_NAMES" help:"Set it as on the interceptors, so that status tells what they do."`
}

type operatorPeerFlags struct {
	TargetAdminNamespace  string `env:"KEDA_HTTP_SCALER_TARGET_ADMIN_NAMESPACE" placeholder:"NAME" help:"Namespace of the interceptors. Required."`
	TargetAdminService    string `env:"KEDA_HTTP_SCALER_TARGET_ADMIN_SERVICE" placeholder:"NAME" help:"Service whose endpoints are the interceptors. Required."`
	TargetAdminPort       uint16 `env:"KEDA_HTTP_SCALER_TARGET_ADMIN_PORT" default:"9090" help:"The interceptors' admin port."`
	ExternalScalerService string `env:"KEDA_HTTP_OPERATOR_EXTERNAL_SCALER_SERVICE,KEDAHTTP_OPERATOR_EXTERNAL_SCALER_SERVICE" placeholder:"NAME" help:"Service by which KEDA reaches the operator. Required."`
	ExternalScalerPort    uint16 `env:"KEDA_HTTP_OPERATOR_EXTERNAL_SCALER_PORT,KEDAHTTP_OPERATOR_EXTERNAL_SCALER_PORT" placeholder:"PORT" help:"That Service's port; the same as --scaler-port if unset."`
}

type operatorPortFlags struct {
	BindAddress            string        `env:"ROUSE_BIND_ADDRESS" placeholder:"IP" help:"Address to listen on for KEDA and metrics; all of them if unset."`
	ScalerPort             uint16        `env:"KEDA_HTTP_SCALER_PORT" default:"9090" help:"Port for KEDA's gRPC calls."`
	Metrics                bool          `env:"OTEL_PROM_EXPORTER_ENABLED" default:"true" negatable:"" help:"Serve Prometheus metrics."`
	MetricsPort            uint16        `env:"OTEL_PROM_EXPORTER_PORT" default:"2223" help:"Port for /metrics, and for /routes, which rouse status reads."`
	HealthProbeBindAddress string        `env:"ROUSE_HEALTH_PROBE_BIND_ADDRESS" default:":8081" help:"Address for /healthz and /readyz."`
	ProfilingBindAddress   string        `env:"PROFILING_BIND_ADDRESS" placeholder:"HOST:PORT" help:"Address for /debug/pprof/; off if unset."`
	ShutdownDelay          time.Duration `env:"ROUSE_SHUTDOWN_DELAY" default:"2s" help:"How long to go on answering KEDA after SIGTERM, while unready."`

	// The add-on's operator has a metrics server of its own. Here --metrics-port serves all.
	MetricsBindAddress string `hidden:""`
	MetricsSecure      bool   `hidden:""`
	MetricsAuth        bool   `hidden:""`
	MetricsCertDir     string `hidden:""`
}

type electionFlags struct {
	LeaderElect   bool          `env:"ROUSE_LEADER_ELECT" default:"true" negatable:"" help:"Elect a leader. Turn it off only with a single replica."`
	LeaseDuration time.Duration `env:"KEDA_HTTP_OPERATOR_LEADER_ELECTION_LEASE_DURATION" default:"15s" help:"How long the others wait for a silent leader."`
	RenewDeadline time.Duration `env:"KEDA_HTTP_OPERATOR_LEADER_ELECTION_RENEW_DEADLINE" default:"10s" help:"How long after its last renewal the leader steps down."`
	RetryPeriod   time.Duration `env:"KEDA_HTTP_OPERATOR_LEADER_ELECTION_RETRY_PERIOD" default:"2s" help:"Time between tries to take or renew the lease."`
}

// Validate is called by kong.
func (c *operatorCommand) Validate() error {
	switch e := c.Election; {
	case c.Peers.TargetAdminNamespace == "":
		return errors.New("set --target-admin-namespace or KEDA_HTTP_SCALER_TARGET_ADMIN_NAMESPACE")
	case c.Peers.TargetAdminService == "":
		return errors.New("set --target-admin-service or KEDA_HTTP_SCALER_TARGET_ADMIN_SERVICE")
	case c.Peers.ExternalScalerService == "":
		return errors.New("set --external-scaler-service or KEDA_HTTP_OPERATOR_EXTERNAL_SCALER_SERVICE")
	case e.RetryPeriod <= 0:
		return errors.New("--retry-period must be more than 0")
	case e.RenewDeadline <= e.RetryPeriod*6/5:
		return errors.New("--renew-deadline must be more than 1.2 times --retry-period")
	case e.LeaseDuration <= e.RenewDeadline:
		return errors.New("--lease-duration must be more than --renew-deadline")
	case c.Peers.TargetAdminPort == 0:
		return errors.New("--target-admin-port must not be 0")
	default:
		return nil
	}
}

func (c *operatorCommand) Run(ctx context.Context) error {
	log := c.Log.logger()
	limitMemory(log)
	cluster, err := loadCluster(c.Cluster.Kubeconfig)
	if err != nil {
		return err
	}
	log.Info("starting the operator", "version", buildVersion())
	return operator.Run(ctx, cluster, c.config(), log)
}

func (c *operatorCommand) config() operator.Config {
	address := func(host string, port uint16) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
	// The add-on turns a server off with the address 0.
	unlessOff := func(address string) string {
		if address == "0" {
			return ""
		}
		return address
	}
	namespace := cmp.Or(c.Cluster.Namespace, c.Peers.TargetAdminNamespace)
	config := operator.Config{
		WatchNamespace:     c.Cluster.WatchNamespace,
		Routing:            route.Options{ShareHosts: c.Cluster.ShareHosts},
		AllowExternalNames: c.Cluster.AllowExternalNames,
		ScalerAddress:      address(c.Peers.ExternalScalerService+"."+namespace, cmp.Or(c.Peers.ExternalScalerPort, c.Ports.ScalerPort)),
		Interceptors:       types.NamespacedName{Namespace: c.Peers.TargetAdminNamespace, Name: c.Peers.TargetAdminService},
		InterceptorPort:    int(c.Peers.TargetAdminPort),
		Surge:              c.Cluster.Surge,
		GRPCAddress:        address(c.Ports.BindAddress, c.Ports.ScalerPort),
		HealthAddress:      unlessOff(c.Ports.HealthProbeBindAddress),
		MetricsAddress:     address(c.Ports.BindAddress, c.Ports.MetricsPort),
		ProfilingAddress:   unlessOff(c.Ports.ProfilingBindAddress),
		NoMetrics:          !c.Ports.Metrics,
		ShutdownDelay:      c.Ports.ShutdownDelay,
		Telemetry: operator.Telemetry{
			OTLPMetrics:    c.Export.OTLPMetrics,
			Traces:         c.Export.Traces,
			TracesProtocol: c.Export.TracesProtocol,
			Version:        buildVersion(),
		},
	}
	if e := c.Election; e.LeaderElect {
		config.Election = &operator.Election{Namespace: namespace, LeaseDuration: e.LeaseDuration, RenewDeadline: e.RenewDeadline, RetryPeriod: e.RetryPeriod}
	}
	return config
}
