package readiness

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// passesAt runs a probe whose port "web" is the listener's.
func passesAt(t *testing.T, listener net.Listener, handler corev1.ProbeHandler) bool {
	t.Helper()
	address := netip.MustParseAddrPort(listener.Addr().String())
	if handler.GRPC != nil {
		handler.GRPC.Port = int32(address.Port())
	}
	c := &corev1.Container{Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: int32(address.Port())}}}
	p := newProbe(&corev1.Probe{ProbeHandler: handler, TimeoutSeconds: 30}, c, address.Addr())
	require.NotNil(t, p)
	return p.passes(t.Context())
}

func TestHTTPProbePassesOnlyOnAWholeSuccess(t *testing.T) {
	var followed atomic.Bool
	mux := http.NewServeMux()
	mux.HandleFunc("/ok", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/empty", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("/busy", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "10") })
	mux.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})
	mux.Handle("/moved", http.RedirectHandler("/elsewhere", http.StatusFound))
	mux.HandleFunc("/elsewhere", func(http.ResponseWriter, *http.Request) { followed.Store(true) })
	server := httptest.NewServer(mux)
	defer server.Close()

	for path, want := range map[string]bool{
		"/ok": true, "ok": true, "/empty": true, "/endless": true,
		"/busy": false, "/missing": false, "/cut": false, "/moved": false,
	} {
		assert.Equal(t, want, passesAt(t, server.Listener, httpProbe(path).ProbeHandler), path)
	}
	assert.False(t, followed.Load())
}

func TestHTTPProbeSendsWhatTheKubeletSends(t *testing.T) {
	requests := make(chan *http.Request, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { requests <- r }))
	defer server.Close()
	handler := httpProbe("/ready?deep=1").ProbeHandler
	handler.HTTPGet.Scheme = corev1.URISchemeHTTPS

	require.True(t, passesAt(t, server.Listener, handler))
	got := <-requests
	assert.Equal(t, "/ready?deep=1", got.RequestURI)
	assert.Equal(t, server.Listener.Addr().String(), got.Host)
	assert.Equal(t, http.Header{"User-Agent": {userAgent}, "Accept": {"*/*"}, "Connection": {"close"}}, got.Header)

	handler.HTTPGet.HTTPHeaders = []corev1.HTTPHeader{
		{Name: "host", Value: "shop.example.com"}, {Name: "Accept"}, {Name: "user-agent", Value: "mine"},
		{Name: "X-Twice", Value: "1"}, {Name: "X-Twice", Value: "2"},
	}
	require.True(t, passesAt(t, server.Listener, handler))
	got = <-requests
	assert.Equal(t, "shop.example.com", got.Host)
	assert.Equal(t, http.Header{"User-Agent": {"mine"}, "X-Twice": {"1", "2"}, "Connection": {"close"}}, got.Header)
}

func TestHTTPProbePathCannotNameAnotherServer(t *testing.T) {
	pod := httptest.NewServer(http.NotFoundHandler())
	defer pod.Close()
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other server was probed") }))
	defer other.Close()
	host := other.Listener.Addr().String()
	for _, path := range []string{other.URL, "//" + host + "/", "@" + host + "/", "http:" + host, "x://" + host} {
		assert.False(t, passesAt(t, pod.Listener, httpProbe(path).ProbeHandler), path)
	}
}

func TestTCPProbe(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	handler := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("web")}}
	assert.True(t, passesAt(t, server.Listener, handler))
	server.Close()
	assert.False(t, passesAt(t, server.Listener, handler))
}

func TestGRPCProbe(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, status := grpc.NewServer(), health.NewServer()
	grpc_health_v1.RegisterHealthServer(server, status)
	status.SetServingStatus("loading", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	for service, want := range map[string]bool{"": true, "loading": false, "unknown": false} {
		assert.Equal(t, want, passesAt(t, listener, corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Service: &service}}), service)
	}
}
