package upstream

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/socket"
)

// handshakeTimeout is apart from the connect timeout, which is too short for a busy pod's cryptography.
const handshakeTimeout = 10 * time.Second

// Dial opens a connection that the pool does not keep, for HTTP/2. Under TLS
// it offers protocols, and the result is a *tls.Conn.
func (p *Pool) Dial(ctx context.Context, attempt *admit.Attempt, protocols ...string) (net.Conn, error) {
	conn, err := p.dial(ctx, attempt, protocols)
	if err != nil {
		return nil, err
	}
	// An HTTP/2 peer always reads its socket, so only one that drops packets meets this limit.
	conn.LimitDelivery(deliveryTimeout)
	return conn.Conn, nil
}

func (p *Pool) dial(ctx context.Context, attempt *admit.Attempt, protocols []string) (*socket.Conn, error) {
	if !attempt.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, attempt.Deadline)
		defer cancel()
	}
	dialer := net.Dialer{Timeout: p.options.ConnectTimeout, KeepAlive: socket.KeepAlive, Control: socket.Tune}
	if attempt.DialTimeout > 0 {
		dialer.Timeout = min(dialer.Timeout, attempt.DialTimeout)
	}
	tcp, err := dialer.DialContext(ctx, "tcp", attempt.Address)
	if err != nil {
		return nil, err
	}
	conn := socket.New(tcp.(*net.TCPConn))
	if attempt.ServerName == "" {
		return conn, nil
	}

	config := p.options.TLS(attempt.ServerName).Clone()
	config.NextProtos = protocols
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := conn.Handshake(ctx, tls.Client, config); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("connect to %s as %s: %w", attempt.Address, attempt.ServerName, err)
	}
	return conn, nil
}
