// Package proxy is the general front: it serves, on net/http, whatever the
// relay hands off. That is HTTP/2 connections, and single HTTP/1 requests with
// chunks, an expectation, an upgrade or an unusual head.
//
// Left alone, net/http adds, drops and respells header fields in both
// directions; request.go and response.go undo that. Start at [Front.ServeHTTP],
// then follow exchange.Forward.
package proxy

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"sync/atomic"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/relay"
	"rouse.example/rouse/interceptor/upstream"
)

const (
	// maxStreams is high, since a request that waits at its client for a stream is not counted as demand.
	maxStreams = 1000
	// requestWindow is how much of its body a held HTTP/2 request may send ahead.
	requestWindow = 64 << 10
	// maxFrameSize is the least that HTTP/2 allows. A connection keeps a buffer as large as its largest frame.
	maxFrameSize = 16 << 10
)

// Front serves the connections that the relay hands off.
type Front struct {
	stalls   stallLimits
	admitter *admit.Admitter
	http1    *upstream.Pool
	http2    *multiplexPool
	server   *http.Server
	overload overloadGuard
	shedder  *shedder
	draining atomic.Bool
}

// New returns a front that reaches backends through pool. It takes the options
// from [relay.Server.Options], so that a client meets the same limits on both fronts.
func New(admitter *admit.Admitter, pool *upstream.Pool, options relay.Options) *Front {
	f := &Front{admitter: admitter, http1: pool}
	f.overload.limit = debug.SetMemoryLimit(-1)
	f.shedder = newShedder(f.overload.limit, options.Log)
	f.http2 = newMultiplexPool(pool, f.shedder)
	f.stalls.timeout, f.stalls.Most = options.StallTimeout, affordableStalls(f.overload.limit)
	f.server = &http.Server{
		Handler:                      f,
		Protocols:                    new(http.Protocols),
		DisableGeneralOptionsHandler: true,
		MaxHeaderBytes:               options.MaxHeadBytes,
		ReadHeaderTimeout:            options.HeadTimeout,
		IdleTimeout:                  options.IdleTimeout,
		ConnContext:                  f.withClient,
		// What net/http logs is the misbehaviour of clients, who must not be able to fill the log.
		ErrorLog: slog.NewLogLogger(options.Log.Handler(), slog.LevelDebug),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:      maxStreams,
			MaxReadFrameSize:          maxFrameSize,
			MaxReceiveBufferPerStream: requestWindow,
			// Held requests must not use up the window that the connection's other streams need.
			MaxReceiveBufferPerConnection: (maxStreams + 1) * requestWindow,
		},
	}
	liftFieldCount(f.server)
	f.server.Protocols.SetHTTP1(true)
	// HTTP/2 under TLS too: net/http sees only the batching connection on top.
	f.server.Protocols.SetUnencryptedHTTP2(true)
	return f
}

// Serve serves the relay's hand-offs until Shutdown, and then returns [http.ErrServerClosed].
func (f *Front) Serve(handOffs net.Listener) error {
	l := &listener{Listener: handOffs, overload: &f.overload, shedder: f.shedder, most: affordableConnections()}
	f.server.ConnState = l.connState
	return f.server.Serve(l)
}

// Drain tells each client, with its next response, to take its requests elsewhere.
func (f *Front) Drain() { f.draining.Store(true) }

// Shutdown waits until ctx ends for the open HTTP/2 streams, and then closes
// every connection. Call it once the relay has no more requests to hand off.
func (f *Front) Shutdown(ctx context.Context) error {
	defer f.http2.close()
	defer f.server.Close()
	return f.server.Shutdown(ctx)
}

// ServeHTTP presents one request to the admitter.
func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e := newExchange(f, w, r)
	f.shedder.count(e.client, 1)
	defer f.shedder.count(e.client, -1)
	if loan := e.client.loan; loan == nil || !loan.Resume(e) {
		f.admit(e)
	}
	e.finish()
}

func (f *Front) admit(e *exchange) {
	if err := e.validate(); err != nil {
		e.malformed = true
		e.Answer(f.admitter.Refuse(admit.MalformedRequest, err))
		return
	}
	defer f.overload.leave()
	if !f.overload.enter() {
		e.Answer(f.admitter.Refuse(admit.Overloaded, errMemoryFull))
		return
	}
	f.admitter.Serve(e)
}
