// Package scaler tells KEDA the demand. It follows every interceptor's demand
// stream into a ledger, and answers KEDA's external scaler calls from that
// ledger, at once: KEDA sets no deadline, and a slow call would block a wake.
package scaler

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/kube"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
	"rouse.example/rouse/operator/scaler/externalscaler"
)

const (
	// maxCallBytes bounds a call, which holds one trigger's metadata: perhaps certificates.
	maxCallBytes = 256 << 10
	// stopTimeout bounds the wait for KEDA to take the end of its streams.
	stopTimeout = 3 * time.Second
)

// Cluster is what the scaler reads of the cluster. It must answer from memory.
type Cluster interface {
	// ScaledObject returns nil if there is none.
	ScaledObject(namespace, name string) *keda.ScaledObject
	// Replicas returns the spec.replicas of a ScaledObject's workload. For a kind
	// that is not watched it is not exact, and counts the workload's endpoints.
	Replicas(*keda.ScaledObject) (replicas int, exact bool)
}

// Options configure a Scaler.
type Options struct {
	// Surge says that the leading operator surges, so the HPA's values must support that.
	Surge bool
	// Scales reaches workloads of the kinds that the Cluster does not watch.
	Scales kube.Scales
	// Registerer takes the scaler's metrics; nil leaves them out.
	Registerer prometheus.Registerer
	// Dial connects to interceptors; nil means TCP.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// ServerOptions are added to the gRPC server's own.
	ServerOptions []grpc.ServerOption
}

// Scaler is KEDA's external scaler. Every replica of the operator runs one.
type Scaler struct {
	ledger       *scaling.Ledger
	service      *service
	interceptors *interceptors
	options      Options
}

// New returns a scaler for the routes in the ledger.
func New(ledger *scaling.Ledger, cluster Cluster, options Options, log *slog.Logger) *Scaler {
	s := &Scaler{
		ledger:       ledger,
		options:      options,
		interceptors: newInterceptors(ledger, options, log),
		service: &service{
			ledger:   ledger,
			cluster:  cluster,
			scales:   options.Scales,
			log:      log,
			surge:    options.Surge,
			streams:  newStreams(),
			repeats:  rate.NewLimiter(repeatsPerSecond, repeatBurst),
			stopping: make(chan struct{}),
		},
	}
	ledger.Listen(func(key route.Key, news scaling.News) {
		if news&(scaling.Activated|scaling.Starving|scaling.Redefined) != 0 {
			s.service.streams.nudge(topic{key: key})
		}
	})
	return s
}

// SetInterceptors replaces the list of interceptors, which must include the
// unready and the terminating ones. No route is idle before the first call.
func (s *Scaler) SetInterceptors(list []scaling.Interceptor) { s.interceptors.set(list) }

// Changed says that a ScaledObject, or its workload's replicas, have changed.
func (s *Scaler) Changed(namespace, scaledObject string) {
	s.service.streams.nudge(scaledObjectTopic(namespace, scaledObject))
}

// Run follows the interceptors and serves KEDA until ctx ends. The ledger must
// know all routes by then. It closes the listener.
func (s *Scaler) Run(ctx context.Context, listener net.Listener) error {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxCallBytes),
		// KEDA sends no pings, so only ours find out that it has gone.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
	}, s.options.ServerOptions...)...)
	externalscaler.RegisterExternalScalerServer(server, s.service)
	reflection.Register(server)
	checks := health.NewServer()
	for _, name := range []string{"liveness", "readiness"} {
		checks.SetServingStatus(name, healthpb.HealthCheckResponse_SERVING)
	}
	healthpb.RegisterHealthServer(server, checks)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		s.interceptors.run(ctx)
		return nil
	})
	group.Go(func() error {
		if err := server.Serve(listener); err != nil && ctx.Err() == nil {
			return fmt.Errorf("serve KEDA: %w", err)
		}
		return nil
	})
	<-ctx.Done()
	// Only a stream that ends OK resets KEDA's back-off.
	close(s.service.stopping)
	checks.Shutdown()
	defer time.AfterFunc(stopTimeout, server.Stop).Stop()
	server.GracefulStop()
	return group.Wait()
}

// ServeRoutes answers with a [scaling.Snapshot], of one namespace if the query names one.
func (s *Scaler) ServeRoutes(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	snapshot := s.ledger.Snapshot(time.Now(), r.URL.Query().Get("namespace"))
	_ = json.NewEncoder(w).Encode(snapshot) // It fails only if the client has left.
}
