package operator

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"k8s.io/client-go/rest"
)

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func waitForStatus(t *testing.T, url string, want int) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		response, err := http.Get(url)
		require.NoError(t, err)
		defer response.Body.Close()
		require.Equal(t, want, response.StatusCode)
	}, time.Minute, 10*time.Millisecond)
}

// startAPIServer fails every request until answering is set, and then has no resource at all.
func startAPIServer(t *testing.T, answering *atomic.Bool) *rest.Config {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if answering.Load() {
			w.WriteHeader(http.StatusNotFound)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func TestAnswersKEDAOnlyOnceItKnowsTheClusterAndExportsTelemetry(t *testing.T) {
	var exported sync.Map
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		exported.Store(r.URL.Path, string(body))
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)

	var answering atomic.Bool
	cluster := startAPIServer(t, &answering)
	config := Config{
		GRPCAddress: freeAddress(t), HealthAddress: freeAddress(t), MetricsAddress: freeAddress(t), NoMetrics: true,
		Telemetry: Telemetry{OTLPMetrics: true, Traces: true, TracesProtocol: "http/protobuf"},
	}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- Run(ctx, cluster, config, slog.New(slog.DiscardHandler)) }()

	waitForStatus(t, "http://"+config.HealthAddress+"/healthz", http.StatusOK)
	waitForStatus(t, "http://"+config.HealthAddress+"/readyz", http.StatusServiceUnavailable)
	_, err := net.Dial("tcp", config.GRPCAddress)
	require.Error(t, err)

	answering.Store(true)
	waitForStatus(t, "http://"+config.HealthAddress+"/readyz", http.StatusOK)
	waitForStatus(t, "http://"+config.MetricsAddress+"/routes", http.StatusOK)
	waitForStatus(t, "http://"+config.MetricsAddress+"/metrics", http.StatusNotFound)
	conn, err := grpc.NewClient(config.GRPCAddress, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	_, err = healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{Service: "readiness"})
	require.NoError(t, err)

	stop()
	require.NoError(t, <-stopped)
	metrics, _ := exported.Load("/v1/metrics")
	require.Contains(t, metrics, "scaler_pinger_endpoints")
	traces, _ := exported.Load("/v1/traces")
	require.Contains(t, traces, serviceName)
	require.Contains(t, traces, "Health/Check")
}

func TestPortInUseStopsStartUp(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	config := Config{HealthAddress: taken.Addr().String()}
	err = Run(t.Context(), startAPIServer(t, new(atomic.Bool)), config, slog.New(slog.DiscardHandler))
	require.ErrorContains(t, err, "serve health probes")
}
