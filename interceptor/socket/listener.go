package socket

import (
	"context"
	"net"
	"os"
	"syscall"
	"time"
)

// Listener is a TCP listener whose connections are cheap to accept. One goroutine at a time may accept.
type Listener struct {
	// file stands in for the [net.TCPListener], which accepts only by enrolling each connection in the poller.
	file    *os.File
	raw     syscall.RawConn
	address net.Addr
}

// Listen opens a listener. On Linux it yields a connection only once that has
// sent something or is a second old, so that the first read need not wait.
func Listen(ctx context.Context, address string) (*Listener, error) {
	tcp, err := listenWith(ctx, address, Tune)
	if err != nil {
		return nil, err
	}
	defer tcp.Close()
	file, err := tcp.(*net.TCPListener).File()
	if err != nil {
		return nil, err
	}
	raw, _ := file.SyscallConn() // fails only on a nil file
	_ = raw.Control(func(fd uintptr) { deferAccept(fd, 1) })
	return &Listener{file: file, raw: raw, address: tcp.Addr()}, nil
}

// ListenImpatiently opens an ordinary listener whose connections are limited as by [Conn.LimitDelivery].
func ListenImpatiently(ctx context.Context, address string, limit time.Duration) (net.Listener, error) {
	return listenWith(ctx, address, func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { limitDelivery(fd, limit) })
	})
}

// listenWith sets options that accepted connections inherit.
func listenWith(ctx context.Context, address string, control func(_, _ string, raw syscall.RawConn) error) (net.Listener, error) {
	config := net.ListenConfig{Control: control}
	// Go would listen with Multipath TCP, whose sockets do not take all options.
	config.SetMultipathTCP(false)
	return config.Listen(ctx, "tcp", address)
}

// Accept waits, until the deadline, for a connection.
func (l *Listener) Accept() (*Conn, error) {
	c := new(Conn)
	var errno syscall.Errno
	err := l.raw.Read(func(listener uintptr) bool {
		for {
			c.wire.fd, c.wire.peer, errno = accept(listener)
			if errno != syscall.EINTR && errno != syscall.ECONNABORTED {
				return errno != syscall.EAGAIN
			}
		}
	})
	switch {
	case err != nil:
		return nil, pollError(err)
	case errno != 0:
		return nil, os.NewSyscallError("accept", errno)
	}
	return c.init(), nil
}

// AcceptSilent makes later connections come at once. Close would reset those that the kernel still holds back.
func (l *Listener) AcceptSilent() { _ = l.raw.Control(func(fd uintptr) { deferAccept(fd, 0) }) }

// Addr returns the address that is listened on.
func (l *Listener) Addr() net.Addr { return l.address }

// SetDeadline bounds Accept.
func (l *Listener) SetDeadline(t time.Time) error { return l.file.SetDeadline(t) }

// Close makes Accept return [net.ErrClosed].
func (l *Listener) Close() error { return l.file.Close() }
