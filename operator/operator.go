// Package operator wires up `rouse operator`. Every replica keeps the index,
// sums the interceptors' demand and answers KEDA; the leader also runs the
// controller and surge. Start at [Run].
package operator

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/kube"
	"rouse.example/rouse/internal/mirror"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
	"rouse.example/rouse/operator/controller"
	"rouse.example/rouse/operator/index"
	"rouse.example/rouse/operator/scaler"
	"rouse.example/rouse/operator/surge"
)

// Config is the operator's settings.
type Config struct {
	// WatchNamespace confines the operator; empty means all namespaces.
	WatchNamespace     string
	Routing            route.Options
	AllowExternalNames bool
	// ScalerAddress is where KEDA finds the operator. It goes into generated triggers.
	ScalerAddress string
	// Interceptors is their admin Service, and InterceptorPort their own admin port.
	Interceptors    types.NamespacedName
	InterceptorPort int
	Surge           bool
	// Election is nil if this is the only replica.
	Election *Election

	// An empty address turns its server off. The one for KEDA is required.
	GRPCAddress, HealthAddress, MetricsAddress, ProfilingAddress string
	// NoMetrics leaves only /routes at MetricsAddress.
	NoMetrics bool
	// ShutdownDelay is how long KEDA is still answered after readiness has failed.
	ShutdownDelay time.Duration

	Telemetry Telemetry
}

type operator struct {
	Config
	instruments

	log        *slog.Logger
	client     *kube.Client
	scales     kube.Scales
	index      *index.Index
	ledger     *scaling.Ledger
	scaler     *scaler.Scaler
	surge      *surge.Surge
	controller *controller.Controller
	ready      atomic.Bool
}

// Run blocks until ctx ends and the operator has stopped, or until a part of it fails.
func Run(ctx context.Context, cluster *rest.Config, config Config, log *slog.Logger) error {
	instruments, flush, err := config.Telemetry.start(ctx, log)
	if err != nil {
		return err
	}
	defer flush()
	o, err := newOperator(cluster, config, instruments, log)
	if err != nil {
		return err
	}
	// All but leading goes on through the shutdown delay.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	group, serving := errgroup.WithContext(serving)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(serving, cancel)

	o.serveHTTP(serving, group)
	group.Go(func() error {
		o.index.Run(serving, o.client, o.WatchNamespace, log)
		return nil
	})
	listed := make(chan struct{})
	group.Go(func() error {
		o.followInterceptors(serving, listed)
		return nil
	})
	group.Go(func() error {
		// Until everything is known, a refused connection makes KEDA wait, and an answer could be wrong.
		for _, known := range []<-chan struct{}{o.index.Synced(), listed} {
			select {
			case <-known:
			case <-ctx.Done():
				stop()
				return nil
			}
		}
		listener, err := new(net.ListenConfig).Listen(serving, "tcp", o.GRPCAddress)
		if err != nil {
			return fmt.Errorf("listen for KEDA: %w", err)
		}
		group.Go(func() error { return o.scaler.Run(serving, listener) })
		group.Go(func() error { return o.contend(ctx) })
		o.ready.Store(true)
		log.Info("Operator is ready", "routes", len(o.index.Resources()))

		<-ctx.Done()
		o.ready.Store(false)
		select {
		case <-time.After(o.ShutdownDelay):
		case <-serving.Done():
		}
		stop()
		return nil
	})
	return group.Wait()
}

func newOperator(cluster *rest.Config, config Config, instruments instruments, log *slog.Logger) (*operator, error) {
	cluster = rest.CopyConfig(cluster)
	cluster.UserAgent = "rouse-operator"
	cluster.Wrap(mirror.Transport)
	client, err := kube.New(cluster)
	if err != nil {
		return nil, fmt.Errorf("set up the Kubernetes client: %w", err)
	}
	ledger := scaling.NewLedger(time.Now())
	o := &operator{Config: config, instruments: instruments, log: log, client: client, scales: kube.NewScales(client), index: index.New(), ledger: ledger}
	o.scaler = scaler.New(ledger, o.index, scaler.Options{
		Surge: o.Surge, Scales: o.scales, Registerer: o.metrics, ServerOptions: o.grpcOptions,
	}, log)
	o.index.Listen(index.Listener{
		Route: func(ref keda.RouteRef, resource *index.Resource, redefined bool) {
			switch now := time.Now(); {
			case !redefined:
			case resource == nil:
				ledger.DeleteRoute(now, ref.Kind, ref.Key)
			case resource.Counted():
				ledger.SetRoute(now, resource.Route)
			default:
				ledger.SetInvalid(now, ref.Kind, ref.Key)
			}
		},
		Scale: o.scaler.Changed,
	})
	if o.Surge {
		o.surge = surge.New(ledger, o.index, o.scales, log)
	}
	o.controller = controller.New(controller.Config{
		Index:              o.index,
		Ledger:             ledger,
		Client:             client,
		Scales:             o.scales,
		ScalerAddress:      o.ScalerAddress,
		Routing:            o.Routing,
		AllowExternalNames: o.AllowExternalNames,
		Registerer:         o.metrics,
		Log:                log,
	})
	return o, nil
}
