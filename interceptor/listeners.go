package interceptor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"rouse.example/rouse/interceptor/socket"
	"rouse.example/rouse/internal/demand"
)

// listeners are the engine's ports. Those that are turned off are nil.
type listeners struct {
	proxy, tls                *socket.Listener
	admin, metrics, profiling net.Listener

	opened   []io.Closer
	failures []error
}

func (l *listeners) open(config Config) error {
	l.proxy = openPort(l, socket.Listen, "proxy", config.ProxyAddress)
	l.tls = openPort(l, socket.Listen, "TLS", config.TLSAddress)
	l.admin = openPort(l, listenAdmin, "admin", config.AdminAddress)
	if !config.NoMetrics {
		l.metrics = openPort(l, listenTCP, "metrics", config.MetricsAddress)
	}
	l.profiling = openPort(l, listenTCP, "profiling", config.ProfilingAddress)
	if config.ProxyAddress == "" || config.AdminAddress == "" {
		l.failures = append(l.failures, errors.New("the proxy and admin addresses must not be empty"))
	}
	return errors.Join(l.failures...)
}

func openPort[L io.Closer](l *listeners, listen func(context.Context, string) (L, error), purpose, address string) (listener L) {
	if address == "" {
		return listener
	}
	listener, err := listen(context.Background(), address)
	if err != nil {
		l.failures = append(l.failures, fmt.Errorf("open the %s port: %w", purpose, err))
	} else {
		l.opened = append(l.opened, listener)
	}
	return listener
}

func listenTCP(ctx context.Context, address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

// listenAdmin ends the stream of an operator whose node has died, which would seem to follow for 15 minutes.
func listenAdmin(ctx context.Context, address string) (net.Listener, error) {
	return socket.ListenImpatiently(ctx, address, demand.DeliveryLimit)
}

func (l *listeners) close() {
	for _, listener := range l.opened {
		_ = listener.Close()
	}
}
