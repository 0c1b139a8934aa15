package proxy

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"sync/atomic"

	"rouse.example/rouse/interceptor/relay"
)

// client is what is known of a handed-off connection.
type client struct {
	address netip.Addr
	tls     bool
	// loan is nil on HTTP/2.
	loan *relay.Loan
	// active counts the HTTP/2 streams that are not held, and evict ends all of them.
	active atomic.Int64
	evict  context.CancelFunc
}

func (c *client) http1() bool { return c.loan != nil }
func (c *client) http2() bool { return c.loan == nil }

type clientKey struct{}

func (f *Front) withClient(ctx context.Context, conn net.Conn) context.Context {
	c := new(client)
	if address, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		c.address = address.AddrPort().Addr().Unmap()
	}
	switch conn := conn.(type) {
	case *relay.Loan:
		c.loan, c.tls = conn, conn.TLS()
	case *batchingConn:
		_, c.tls = conn.Conn.(*tls.Conn)
		ctx, c.evict = context.WithCancel(ctx)
		f.shedder.add(conn, c)
	}
	return context.WithValue(ctx, clientKey{}, c)
}
