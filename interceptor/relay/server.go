// Package relay is the fast front. It accepts every connection and reads every
// HTTP/1 head. A plain HTTP/1.1 request it forwards itself: on the connection's
// one goroutine, with one read and one write each way and no allocation. Any
// other request it lends to net/http, and HTTP/2 it hands over for good.
//
// A request's way is client.go, head.go, exchange.go, forward.go and response.go.
// One that is lent turns off at handoff.go.
package relay

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/socket"
	"rouse.example/rouse/interceptor/upstream"
)

// slowReaderBytes is what a response pins while its client takes nothing, most of it in the kernel.
const slowReaderBytes = 640 << 10

// Admitter decides what becomes of requests; [admit.Admitter] is the real one.
type Admitter interface {
	Serve(admit.Exchange)
	HandedOff(reason string)
	Refuse(admit.Reason, error) *admit.Answer
}

// Options configure a Server, and the front that it hands off to. A zero field takes the default in brackets.
type Options struct {
	// MaxHeadBytes bounds a request's head [64 KiB].
	MaxHeadBytes int
	// HeadTimeout bounds the TLS handshake, the wait for the first request
	// or for HTTP/2's preface, and the reading of each head [1 min].
	HeadTimeout time.Duration
	// IdleTimeout closes a connection with no request [2 h]. It outlasts the
	// ingress's own, since a close from this side could cross a request.
	IdleTimeout time.Duration
	// StallTimeout ends an exchange whose client neither sends the body nor
	// takes the response, or whose backend does not take the body [5 min].
	StallTimeout time.Duration
	// MaxConnections bounds the HTTP/1 connections [3/8 of the limit on descriptors,
	// and one for each 18 KiB of the memory limit].
	// Past it, idle ones are closed and new ones get 503.
	MaxConnections int
	// HandOffAll lends every request to net/http.
	HandOffAll bool
	// Log takes failures to accept and panics [slog's default].
	Log *slog.Logger
}

// Server serves any number of listeners.
type Server struct {
	options  Options
	admitter Admitter
	pool     *upstream.Pool
	handOffs *handOffs

	draining, stopping atomic.Bool
	// unfinishedHeadBytes is the memory held by large heads that are still arriving.
	unfinishedHeadBytes    atomic.Int64
	maxUnfinishedHeadBytes int64
	// open is len(clients), for those who hold no lock.
	open        atomic.Int64
	slowReaders socket.Crowd
	// running counts the accept loops and the clients.
	running sync.WaitGroup

	mu        sync.Mutex
	listeners []*socket.Listener
	clients   map[*client]struct{}
	lastShed  time.Time
}

// DefaultOptions holds the defaults that do not depend on the machine.
func DefaultOptions() Options {
	return Options{MaxHeadBytes: 64 << 10, HeadTimeout: time.Minute, IdleTimeout: 2 * time.Hour, StallTimeout: 5 * time.Minute}
}

// New returns a server that is not yet listening.
func New(admitter Admitter, pool *upstream.Pool, options Options) *Server {
	defaults := DefaultOptions()
	options.MaxHeadBytes = cmp.Or(options.MaxHeadBytes, defaults.MaxHeadBytes)
	options.HeadTimeout = cmp.Or(options.HeadTimeout, defaults.HeadTimeout)
	options.IdleTimeout = cmp.Or(options.IdleTimeout, defaults.IdleTimeout)
	options.StallTimeout = cmp.Or(options.StallTimeout, defaults.StallTimeout)
	options.MaxConnections = cmp.Or(options.MaxConnections, affordableConnections())
	options.Log = cmp.Or(options.Log, slog.Default())
	return &Server{
		options:  options,
		admitter: admitter,
		pool:     pool,
		handOffs: newHandOffs(),
		clients:  map[*client]struct{}{},

		slowReaders:            socket.Crowd{Most: debug.SetMemoryLimit(-1) / 3 / slowReaderBytes},
		maxUnfinishedHeadBytes: max(min(maxUnfinishedHeadBytes, debug.SetMemoryLimit(-1)/16), int64(options.MaxHeadBytes)),
	}
}

// Options returns those in force, with the defaults filled in.
func (s *Server) Options() Options { return s.options }

// HandOffs is the listener for net/http, whose server must have [ConnState] as
// its hook and must run until Shutdown returns. It yields a [*Loan] for one
// HTTP/1 request, and anything else for an HTTP/2 connection.
func (s *Server) HandOffs() net.Listener { return s.handOffs }

// Drain makes each connection end with its next response, which says so.
func (s *Server) Drain() {
	s.draining.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, listener := range s.listeners {
		listener.AcceptSilent()
	}
}

// Shutdown drains, stops accepting, and waits until every HTTP/1 connection has
// ended. An idle one gets a moment for a request that is already on its way,
// unless the kernel still holds it back, which ends a second after Drain.
// If ctx ends first, the remaining connections are reset.
func (s *Server) Shutdown(ctx context.Context) error {
	s.Drain()
	s.mu.Lock()
	s.stopping.Store(true)
	for _, listener := range s.listeners {
		_ = listener.SetDeadline(time.Now())
	}
	for client := range s.clients {
		client.retire(forRequest, 0)
	}
	s.mu.Unlock()

	empty := make(chan struct{})
	go func() {
		s.running.Wait()
		close(empty)
	}()
	select {
	case <-empty:
		return nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	for client := range s.clients {
		_ = client.conn.Reset()
	}
	return context.Cause(ctx)
}
