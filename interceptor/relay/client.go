package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/socket"
)

const (
	// A closing connection is read until it has been quiet for lingerQuiet, and for lingerAtMost.
	lingerQuiet  = 500 * time.Millisecond
	lingerAtMost = 30 * time.Second

	http2Preface = "PRI * HTTP/2.0\r\n\r\n"
)

var errTooManyConnections = errors.New("too many connections")

// fate is what becomes of a connection after a request.
type fate uint8

const (
	keepOpen fate = iota
	// closeNow is for a client that has nothing more to send.
	closeNow
	// closeGently reads on for a while: unread bytes would make the kernel
	// reset the connection, and the client could lose the response.
	closeGently
	reset
	handedOver
)

// client is one accepted connection. While it has a request, it is that request's [admit.Exchange].
type client struct {
	server *Server
	conn   *socket.Conn
	// unwelcome says that the connection came past the limit.
	unwelcome bool
	fate      fate

	// headBuffer holds the request's head, which rawHead, request and head alias.
	headBuffer *socket.Buffer
	rawHead    string
	request    http1.Request
	head       admit.Head

	mu               sync.Mutex
	waiting          wait
	waitingSince     time.Time
	parked, unparked bool
	// standIn is the other front's exchange, once the request has moved there.
	standIn *standIn
}

func newClient(server *Server, conn *socket.Conn) *client {
	c := &client{server: server, conn: conn}
	c.conn.LimitWriteStall(server.options.StallTimeout)
	c.conn.Join(&server.slowReaders)
	c.head.Client = conn.Peer()
	return c
}

// run looks for a first request before it waits for one, which may spare the connection the poller.
func (c *client) run(config *tls.Config) {
	defer c.close()
	if config != nil {
		c.handshake(config)
	} else if err := c.conn.TryFill(); err != nil && !errors.Is(err, socket.ErrNoData) {
		return
	}
	for patience := c.server.options.HeadTimeout; c.fate == keepOpen; patience = c.server.options.IdleTimeout {
		if c.awaitRequest(patience) && c.readHead() {
			c.serve()
			c.dropHead()
		}
	}
}

func (c *client) handshake(config *tls.Config) {
	c.beginWait(forRequest, c.server.options.HeadTimeout)
	err := c.conn.Handshake(context.Background(), tls.Server, config)
	c.endWait()
	if err != nil {
		c.fate = closeNow
		if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok && notTLS.Conn != nil {
			c.refuse(admit.MalformedRequest, err)
		}
		return
	}
	c.head.TLS = true
	if c.conn.TLS().ConnectionState().NegotiatedProtocol == "h2" {
		c.handOver(c.conn.TLS())
	}
}

// serve sees one request through, and settles the connection's fate.
func (c *client) serve() {
	oddity := c.request.Parse(c.rawHead)
	switch {
	case c.unwelcome && oddity == http1.Plain:
		c.fate = closeNow // Answer makes that gentle if some of the body is still to come
		c.Answer(c.server.admitter.Refuse(admit.TooManyConnections, errTooManyConnections))
	case c.unwelcome:
		c.refuse(admit.TooManyConnections, errTooManyConnections)
	case oddity != http1.Plain:
		c.lend(string(oddity))
	case c.server.options.HandOffAll:
		c.lend("relay_off")
	default:
		c.head.Method, c.head.Target, c.head.Path = c.request.Method, c.request.Target, c.request.Path
		c.head.Proto, c.head.Host = "HTTP/1.1", c.request.Host
		c.head.Footprint, c.unparked = c.footprint(), false
		c.server.admitter.Serve(c)
		if c.standIn != nil {
			c.dismissStandIn()
		} else {
			c.skipBody()
		}
	}
}

// skipBody takes what is left of the request's body off the connection: all of
// it if it was forwarded from the buffer, or the rest if the backend stopped reading.
func (c *client) skipBody() {
	for body := &c.request.Body; ; {
		n, _ := body.Scan(c.conn.Buffered()) // only chunks can be broken
		c.conn.Discard(n)
		if !body.Done() && c.fate == closeNow {
			c.fate = closeGently
		}
		if body.Done() || c.fate != keepOpen {
			return
		}
		_ = c.conn.SetReadDeadline(time.Time{})
		if c.conn.Within(c.server.options.StallTimeout, c.conn.Fill) != nil {
			c.fate = closeNow
		}
	}
}

// endHead ends a final response's head, and says whether the connection ends too.
func (c *client) endHead(out []byte, bodyAbandoned bool) []byte {
	switch {
	case bodyAbandoned || c.server.draining.Load():
		c.fate = closeGently
	case c.fate != keepOpen:
	case c.request.Close:
		c.fate = closeNow
	default:
		return append(out, "\r\n"...)
	}
	return append(out, "Connection: close\r\n\r\n"...)
}

func (c *client) refuse(reason admit.Reason, err error) {
	c.fate = closeGently
	c.Answer(c.server.admitter.Refuse(reason, err))
}

func (c *client) close() {
	defer c.server.remove(c)
	if cause := recover(); cause != nil {
		c.server.options.Log.Error("panic while serving a request", "cause", cause, "stack", string(debug.Stack()))
		if c.standIn != nil {
			close(c.standIn.dismissed)
		}
		c.fate = reset
	}
	switch c.fate {
	case handedOver:
		return
	case reset:
		_ = c.conn.Reset()
		return
	}
	if c.fate == closeGently || len(c.conn.Buffered()) > 0 {
		c.linger()
	}
	_ = c.conn.Close()
}

func (c *client) linger() {
	_ = c.conn.CloseWrite()
	_ = c.conn.SetReadDeadline(time.Now().Add(lingerAtMost))
	for err := error(nil); err == nil; err = c.conn.Within(lingerQuiet, c.conn.Fill) {
		c.conn.Discard(len(c.conn.Buffered()))
	}
}
