package relay

import (
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/http1"
)

// handOffs is the listener through which connections reach net/http.
type handOffs struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func newHandOffs() *handOffs {
	closed := make(chan struct{})
	return &handOffs{conns: make(chan net.Conn), closed: closed, close: sync.OnceFunc(func() { close(closed) })}
}

func (h *handOffs) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handOffs) Close() error {
	h.close()
	return nil
}

func (h *handOffs) Addr() net.Addr { return &net.TCPAddr{} }

// give closes conn if net/http has stopped.
func (h *handOffs) give(conn net.Conn) {
	_ = conn.SetDeadline(time.Time{})
	select {
	case h.conns <- conn:
	case <-h.closed:
		_ = conn.Close()
	}
}

// handOver gives an HTTP/2 connection away for good.
func (c *client) handOver(conn net.Conn) {
	c.server.admitter.HandedOff("http2")
	c.fate = handedOver
	c.server.handOffs.give(conn)
}

// lend has net/http serve the request whose head has just been read.
func (c *client) lend(reason string) {
	body, err := http1.RequestBody(c.rawHead)
	// net/http would wait for more, to see whether these are the preface of HTTP/2.
	if len(c.rawHead) < len("PRI * HTTP/2.0") || strings.HasPrefix(c.rawHead, "PRI * HTTP/2.0") {
		err = errors.New("malformed request line")
	}
	if err != nil {
		c.refuse(admit.MalformedRequest, err)
		return
	}
	c.server.admitter.HandedOff(reason)
	loan := newLoan(c, body)
	c.server.handOffs.give(loan)
	if c.fate = loan.reclaim(); loan.refused.Load() {
		c.refuse(admit.MalformedRequest, errors.New("invalid request line or header"))
	}
}
