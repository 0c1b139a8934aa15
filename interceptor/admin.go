package interceptor

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"
)

// sideServer serves one of the ports that carry no traffic.
type sideServer struct {
	*http.Server
	listener net.Listener
}

func (e *Engine) sideServers() []sideServer {
	admin := http.NewServeMux()
	admin.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	admin.HandleFunc("GET /readyz", e.serveReadiness)
	e.Meters.Register(admin)
	servers := []sideServer{e.newSideServer(e.listeners.admin, admin)}

	metrics := admin
	if e.listeners.metrics != nil {
		metrics = http.NewServeMux()
		servers = append(servers, e.newSideServer(e.listeners.metrics, metrics))
	}
	if !e.config.NoMetrics {
		metrics.Handle("GET /metrics", e.telemetry)
	}
	if e.listeners.profiling != nil {
		servers = append(servers, e.newSideServer(e.listeners.profiling, profilingHandler()))
	}
	return servers
}

func (e *Engine) newSideServer(listener net.Listener, handler http.Handler) sideServer {
	server := &http.Server{
		Handler:           handler,
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          slog.NewLogLogger(e.log.Handler(), slog.LevelWarn),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return sideServer{server, listener}
}

func (e *Engine) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if !e.ready.Load() {
		http.Error(w, "starting or shutting down", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func profilingHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
