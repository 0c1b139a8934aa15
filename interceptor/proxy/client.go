package proxy

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"

	"rouse.example/rouse/interceptor/relay"
)

// client is what is known of a handed-off connection.
type client struct {
	address netip.Addr
	tls     bool
	// loan is nil on HTTP/2.
	loan *relay.Loan
}

type clientKey struct{}

func withClient(ctx context.Context, conn net.Conn) context.Context {
	c := new(client)
	if address, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		c.address = address.AddrPort().Addr().Unmap()
	}
	switch conn := conn.(type) {
	case *relay.Loan:
		c.loan, c.tls = conn, conn.TLS()
	case *batchingConn:
		_, c.tls = conn.Conn.(*tls.Conn)
	}
	return context.WithValue(ctx, clientKey{}, c)
}
