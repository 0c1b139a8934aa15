package proxy

import (
	"net"
	"net/http"
	"sync/atomic"

	"rouse.example/rouse/interceptor/relay"
	"rouse.example/rouse/interceptor/socket"
)

// listener bounds the HTTP/2 connections among the hand-offs, which the relay
// no longer counts, and puts batching on them.
type listener struct {
	net.Listener
	overload *overloadGuard
	shedder  *shedder
	most     int64
	open     atomic.Int64
}

// affordableConnections is half of the descriptors that the relay leaves over.
func affordableConnections() int64 { return int64(socket.MaxDescriptors() / 8) }

func (l *listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if _, lent := conn.(*relay.Loan); lent || err != nil {
			return conn, err
		}
		if open := l.open.Add(1); l.overload.enter() && open <= l.most {
			return newBatchingConn(conn, clientReadSize, l.shedder.makeRoom), nil
		}
		l.release()
		go conn.Close() // closing TLS writes, and may block
	}
}

func (l *listener) release() {
	l.open.Add(-1)
	l.overload.leave()
}

// connState is the hook for [http.Server.ConnState].
func (l *listener) connState(conn net.Conn, state http.ConnState) {
	if conn, http2 := conn.(*batchingConn); http2 && state == http.StateClosed {
		l.shedder.remove(conn)
		l.release()
	}
	relay.ConnState(conn, state)
}
