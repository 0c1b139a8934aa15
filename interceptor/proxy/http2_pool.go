package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/upstream"
)

const (
	// responseWindow is how much of a response may wait in memory for a slow client.
	responseWindow = 64 << 10
	// backendIdleTimeout also ends the memory of a backend that chose HTTP/1.1.
	backendIdleTimeout = 90 * time.Second
	// maxDials bounds the connections that one request opens only to find them taken or closed.
	maxDials = 64
)

var (
	errPrefersHTTP1 = errors.New("the backend chose HTTP/1.1")
	errNoStream     = errors.New("the backend's HTTP/2 connections take no stream")
)

type destination struct {
	address, serverName string
}

// multiplexPool keeps HTTP/2 connections to backends. [http.Transport] would
// too, but it dials once for each request of a burst, and resends requests by
// rules of its own.
type multiplexPool struct {
	dialer  *upstream.Pool
	shedder *shedder
	dials   singleflight.Group

	mu sync.RWMutex
	// conns holds slices that are replaced, never changed.
	conns        map[destination][]*http.ClientConn
	prefersHTTP1 map[destination]bool
	closed       bool
}

func newMultiplexPool(dialer *upstream.Pool, shedder *shedder) *multiplexPool {
	return &multiplexPool{
		dialer: dialer, shedder: shedder,
		conns: map[destination][]*http.ClientConn{}, prefersHTTP1: map[destination]bool{},
	}
}

// reserve returns a connection with room for one stream, which the caller must use.
func (p *multiplexPool) reserve(ctx context.Context, attempt *admit.Attempt) (_ *http.ClientConn, reused bool, _ error) {
	to := destination{attempt.Address, attempt.ServerName}
	for dials := range maxDials {
		conns, prefersHTTP1 := p.lookUp(to)
		for _, conn := range conns {
			if conn.Reserve() == nil {
				return conn, dials == 0, nil
			}
		}
		if prefersHTTP1 {
			return nil, false, errPrefersHTTP1
		}
		// The dial serves all who wait for it, so it must outlive this request and its deadline.
		shared := admit.Attempt{Address: to.address, ServerName: to.serverName, DialTimeout: attempt.DialTimeout}
		dialed := p.dials.DoChan(to.address+" "+to.serverName, func() (any, error) {
			return nil, p.dial(context.WithoutCancel(ctx), &shared)
		})
		select {
		case <-ctx.Done():
			return nil, false, context.Cause(ctx)
		case result := <-dialed:
			if result.Err != nil {
				return nil, false, result.Err
			}
		}
	}
	return nil, false, errNoStream
}

func (p *multiplexPool) lookUp(to destination) (conns []*http.ClientConn, prefersHTTP1 bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.conns[to], p.prefersHTTP1[to]
}

// dial adds a connection, unless one has found room meanwhile.
func (p *multiplexPool) dial(ctx context.Context, attempt *admit.Attempt) error {
	to := destination{attempt.Address, attempt.ServerName}
	if conns, _ := p.lookUp(to); slices.ContainsFunc(conns, func(conn *http.ClientConn) bool { return conn.Available() > 0 }) {
		return nil
	}
	raw, err := p.dialer.Dial(ctx, attempt, "h2", "http/1.1")
	if err != nil {
		return err
	}
	if secured, ok := raw.(*tls.Conn); ok && secured.ConnectionState().NegotiatedProtocol != "h2" {
		_ = raw.Close()
		p.rememberHTTP1(to)
		return errPrefersHTTP1
	}
	conn, err := startHTTP2(ctx, &smallFrames{Conn: newBatchingConn(raw, backendReadSize, p.shedder.makeRoom)}, to.address)
	if err != nil {
		return err
	}

	p.mu.Lock()
	p.conns[to] = append(slices.Clip(p.conns[to]), conn)
	closed := p.closed
	p.mu.Unlock()
	conn.SetStateHook(func(conn *http.ClientConn) {
		if conn.Err() != nil {
			p.forget(to, conn)
		}
	})
	if closed {
		return conn.Close()
	}
	return nil
}

// startHTTP2 speaks HTTP/2 on conn, which has its TLS already if it needs any.
func startHTTP2(ctx context.Context, conn net.Conn, address string) (*http.ClientConn, error) {
	transport := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		Protocols:              new(http.Protocols),
		DisableCompression:     true,
		IdleConnTimeout:        backendIdleTimeout,
		MaxResponseHeaderBytes: http1.MaxResponseHead,
		HTTP2:                  &http.HTTP2Config{MaxReadFrameSize: maxFrameSize, MaxReceiveBufferPerStream: responseWindow},
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport.NewClientConn(ctx, "http", address)
}

func (p *multiplexPool) rememberHTTP1(to destination) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.prefersHTTP1[to] = true
	time.AfterFunc(backendIdleTimeout, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.prefersHTTP1, to)
	})
}

func (p *multiplexPool) forget(to destination, conn *http.ClientConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[to] = slices.DeleteFunc(slices.Clone(p.conns[to]), func(other *http.ClientConn) bool { return other == conn })
	if len(p.conns[to]) == 0 {
		delete(p.conns, to)
	}
}

func (p *multiplexPool) close() {
	var open []*http.ClientConn
	p.mu.Lock()
	p.closed = true
	for _, conns := range p.conns {
		open = append(open, conns...)
	}
	p.mu.Unlock()
	for _, conn := range open {
		_ = conn.Close()
	}
}
