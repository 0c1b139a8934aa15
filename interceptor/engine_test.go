package interceptor

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"rouse.example/rouse/internal/route"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type slowSource struct{ ready atomic.Bool }

func (s *slowSource) Ready() bool { return s.ready.Load() }

func (s *slowSource) Run(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func start(t *testing.T, config Config) (*Engine, *slowSource) {
	engine, err := New(config, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	source, exit := new(slowSource), make(chan error)
	go func() { exit <- engine.Run(t.Context(), source) }()
	t.Cleanup(func() { require.NoError(t, <-exit) })
	return engine, source
}

func statusOf(t *testing.T, address net.Addr, path string) int {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	response, err := client.Get(fmt.Sprint("http://", address, path))
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestLiveButUnreadyUntilTheSourceHasTheRoutes(t *testing.T) {
	engine, source := start(t, DefaultConfig())
	early, err := net.Dial("tcp", engine.ProxyAddr().String())
	require.NoError(t, err)
	defer early.Close()
	_, err = io.WriteString(early, "GET / HTTP/1.1\r\nHost: app.test\r\nConnection: close\r\n\r\n")
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, statusOf(t, engine.AdminAddr(), "/livez"))
	require.Equal(t, http.StatusServiceUnavailable, statusOf(t, engine.AdminAddr(), "/readyz"))

	everything := []route.Rule{{}}
	table, problems := route.Compile([]*route.Route{{
		Key: route.Key{Namespace: "shop", Name: "app"}, Rules: everything,
		Static: []route.Static{{Rules: everything, Response: route.Response{Status: http.StatusAccepted}}},
	}}, route.Options{})
	require.Empty(t, problems)
	engine.Admitter.SetTable(table)
	source.ready.Store(true)

	response, err := io.ReadAll(early)
	require.NoError(t, err)
	require.Contains(t, string(response), "202 Accepted", "a request that came early gets no 404")
	require.Equal(t, http.StatusOK, statusOf(t, engine.AdminAddr(), "/readyz"))
}

func TestEachPortServesOnlyItsOwn(t *testing.T) {
	config := DefaultConfig()
	config.MetricsAddress, config.ProfilingAddress = "127.0.0.1:0", "127.0.0.1:0"
	engine, _ := start(t, config)
	ports := map[string]net.Listener{"/queue": engine.listeners.admin, "/metrics": engine.listeners.metrics, "/debug/pprof/heap": engine.listeners.profiling}
	for own, port := range ports {
		for path := range ports {
			require.Equal(t, path == own, statusOf(t, port.Addr(), path) == http.StatusOK, "%s beside %s", path, own)
		}
	}
}

func TestMetricsShareTheAdminPortUnlessOff(t *testing.T) {
	for off, want := range map[bool]int{false: http.StatusOK, true: http.StatusNotFound} {
		config := DefaultConfig()
		config.NoMetrics = off
		engine, _ := start(t, config)
		require.Equal(t, want, statusOf(t, engine.AdminAddr(), "/metrics"))
	}
}

func TestPortInUseIsNamed(t *testing.T) {
	engine, _ := start(t, DefaultConfig())
	config := DefaultConfig()
	config.AdminAddress = engine.AdminAddr().String()
	_, err := New(config, slog.New(slog.DiscardHandler))
	require.ErrorContains(t, err, "open the admin port")
}
