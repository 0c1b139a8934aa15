package interceptor

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	readyInterval = 2 * time.Millisecond
	// farewellTimeout bounds the last demand report, and the last export of telemetry.
	farewellTimeout = 3 * time.Second
)

// Run serves until ctx ends or a part fails, and then drains. Until the last
// request has ended, source keeps running and operators keep hearing the
// demand, so that a held request still wakes its app and reaches it.
func (e *Engine) Run(ctx context.Context, source Source) error {
	defer e.listeners.close()
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	parts, running := errgroup.WithContext(lifetime)

	parts.Go(func() error { return source.Run(running) })
	if e.certs != nil {
		parts.Go(func() error { e.certs.Run(running); return nil })
	}
	side := e.sideServers()
	for _, server := range side {
		parts.Go(func() error { return unlessClosed(server.Serve(server.listener)) })
	}

	stopping, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(running, stop)
	if awaitReady(stopping, source) {
		e.serveTraffic(parts)
		<-stopping.Done()
		e.drain(running)
	}

	farewell, cancel := context.WithTimeout(lifetime, farewellTimeout)
	defer cancel()
	e.Meters.Close()
	e.Gates.Close()
	if err := e.telemetry.Shutdown(farewell); err != nil {
		e.log.Warn("cannot export the last telemetry", "error", err)
	}
	for _, server := range side {
		_ = server.Shutdown(farewell)
		_ = server.Close()
	}
	end()
	return parts.Wait()
}

// awaitReady keeps early connections in the listener's backlog, where no known host can get a 404.
func awaitReady(ctx context.Context, source Source) bool {
	ready := func(context.Context) (bool, error) { return source.Ready(), nil }
	return wait.PollUntilContextCancel(ctx, readyInterval, true, ready) == nil
}

func (e *Engine) serveTraffic(parts *errgroup.Group) {
	e.ready.Store(true)
	parts.Go(func() error { return unlessClosed(e.proxy.Serve(e.relay.HandOffs())) })
	parts.Go(func() error { return unlessClosed(e.relay.Serve(e.listeners.proxy, nil)) })
	if e.certs != nil {
		parts.Go(func() error { return unlessClosed(e.relay.Serve(e.listeners.tls, e.certs.Server())) })
	}
	e.log.Info("ready", "proxy", e.ProxyAddr().String(), "admin", e.AdminAddr().String())
}

// drain returns as soon as no request is open. If ctx ends first, it cuts them off.
func (e *Engine) drain(ctx context.Context) {
	e.ready.Store(false)
	e.relay.Drain()
	e.proxy.Drain()
	e.log.Info("shutting down", "delay", e.config.ShutdownDelay, "timeout", e.config.DrainTimeout)
	// Ingresses and kube-proxy take a moment to learn that this replica is leaving.
	select {
	case <-ctx.Done():
	case <-time.After(e.config.ShutdownDelay):
	}

	if e.config.DrainTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, e.config.DrainTimeout)
		defer cancel()
	}
	if err := errors.Join(e.relay.Shutdown(ctx), e.proxy.Shutdown(ctx)); errors.Is(err, context.DeadlineExceeded) {
		e.log.Warn("the drain timeout has cut off open requests", "timeout", e.config.DrainTimeout)
	}
	e.pool.Close()
}

func unlessClosed(err error) error {
	if errors.Is(err, http.ErrServerClosed) || errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}
