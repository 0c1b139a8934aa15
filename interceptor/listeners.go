package interceptor

import (
	"context"
	"errors"
	"fmt"
	"net"

	"rouse.example/rouse/interceptor/relay"
)

// listeners are the engine's ports. Those that are turned off are nil.
type listeners struct {
	proxy, tls, admin, metrics, profiling net.Listener
}

func (l *listeners) open(config Config) error {
	var errs []error
	listen := func(open func(context.Context, string) (net.Listener, error), purpose, address string) net.Listener {
		if address == "" {
			return nil
		}
		listener, err := open(context.Background(), address)
		if err != nil {
			errs = append(errs, fmt.Errorf("open the %s port: %w", purpose, err))
			return nil
		}
		return listener
	}
	l.proxy = listen(relay.Listen, "proxy", config.ProxyAddress)
	l.tls = listen(relay.Listen, "TLS", config.TLSAddress)
	l.admin = listen(listenTCP, "admin", config.AdminAddress)
	if !config.NoMetrics {
		l.metrics = listen(listenTCP, "metrics", config.MetricsAddress)
	}
	l.profiling = listen(listenTCP, "profiling", config.ProfilingAddress)
	if config.ProxyAddress == "" || config.AdminAddress == "" {
		errs = append(errs, errors.New("the proxy and admin addresses must not be empty"))
	}
	return errors.Join(errs...)
}

func listenTCP(ctx context.Context, address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

func (l *listeners) close() {
	for _, listener := range []net.Listener{l.proxy, l.tls, l.admin, l.metrics, l.profiling} {
		if listener != nil {
			_ = listener.Close()
		}
	}
}
