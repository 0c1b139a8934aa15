// Package socket is a TCP connection, plain or under TLS, that costs little
// while it waits: it holds a read buffer only while there are bytes in it,
// moves its deadlines without touching a timer, and can watch for a hang-up
// without reading.
package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"rouse.example/rouse/interceptor/socket/deadline"
)

// ErrNoData is TryFill's answer when nothing has arrived.
var ErrNoData error = syscall.EAGAIN

// Conn is a [net.Conn] whose unread bytes can be looked at. One goroutine at a
// time may use its reading side.
type Conn struct {
	// Conn is wire, or tls on top of it.
	net.Conn
	wire wire
	tls  *tls.Conn

	buffer     *Buffer
	start, end int
	// drained says that the last read had room to spare, and so left nothing in the kernel.
	drained bool

	// fillFunc and tryFillFunc are bound once, since a method value allocates.
	fillFunc    func(fd uintptr) bool
	tryFillFunc func(fd uintptr)
	fillErr     error
	question    *question
}

// New takes over a connection.
func New(tcp *net.TCPConn) *Conn {
	c := new(Conn)
	c.wire.fd = noFD
	_ = c.wire.enrolAs(tcp).raw.Control(func(fd uintptr) { c.wire.fd = fd })
	if peer, ok := tcp.RemoteAddr().(*net.TCPAddr); ok {
		c.wire.peer = peer.AddrPort()
	}
	return c.init()
}

func (c *Conn) init() *Conn {
	c.wire.init()
	c.Conn, c.fillFunc = &c.wire, c.fill
	return c
}

// Peer returns the other side's IP address.
func (c *Conn) Peer() netip.Addr { return c.wire.peer.Addr().Unmap() }

// Handshake puts TLS on the connection; side is [tls.Client] or [tls.Server].
func (c *Conn) Handshake(ctx context.Context, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) error {
	secured := side(&c.wire, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		return fmt.Errorf("TLS handshake: %w", err)
	}
	c.Conn, c.tls = secured, secured
	return nil
}

// TLS returns the TLS layer, or nil. Reading from it bypasses Buffered.
func (c *Conn) TLS() *tls.Conn { return c.tls }

// Buffered returns the unread bytes. They are valid until the next call on the reading side.
func (c *Conn) Buffered() []byte {
	if c.buffer == nil {
		return nil
	}
	return c.buffer.Bytes[c.start:c.end]
}

// Discard drops the first n unread bytes.
func (c *Conn) Discard(n int) {
	if c.start += n; c.start == c.end {
		c.moveTo(nil)
	}
}

// Shrink moves the unread bytes to the smallest buffer that holds them, ahead of a wait.
func (c *Conn) Shrink() {
	switch unread := c.end - c.start; {
	case unread == 0:
		c.moveTo(nil)
	case sizeClass(unread) < c.buffer.class:
		c.moveTo(NewBuffer(unread))
	}
}

func (c *Conn) moveTo(buffer *Buffer) {
	unread := c.Buffered()
	if buffer != nil {
		copy(buffer.Bytes, unread)
	}
	c.buffer.Free()
	c.buffer, c.start, c.end = buffer, 0, len(unread)
}

// Fill waits, until the read deadline, for more bytes to add to Buffered.
func (c *Conn) Fill() error {
	if c.question != nil && c.question.unheard != nil {
		return c.question.unheard
	}
	if err := c.wire.awaitRead(c.fillFunc); err != nil {
		return err
	}
	return c.fillErr
}

// Within calls fill, which reads from c, with a limit of its own besides the read deadline.
func (c *Conn) Within(limit time.Duration, fill func() error) error {
	c.wire.reads.limitStall(limit)
	defer c.wire.reads.limitStall(0)
	return fill()
}

// Drained reports whether the last read took all that had arrived, and all of that has been used.
func (c *Conn) Drained() bool { return c.drained && c.buffer == nil }

// TryFill is Fill without the wait.
func (c *Conn) TryFill() error {
	if c.tryFillFunc == nil {
		c.tryFillFunc = func(fd uintptr) { c.fill(fd) }
	}
	if err := c.wire.control(c.tryFillFunc); err != nil {
		return err
	}
	return c.fillErr
}

// fill reads once without blocking, and reports whether that settled anything.
func (c *Conn) fill(fd uintptr) bool {
	if c.buffer == nil || c.end == len(c.buffer.Bytes) {
		c.moveTo(NewBuffer(max(ReadSize, 2*(c.end-c.start))))
	}
	var n int
	var err error
	if room := c.buffer.Bytes[c.end:]; c.tls == nil {
		var errno syscall.Errno
		n, errno = receive(fd, room)
		err, c.drained = readError(n, errno), n > 0 && n < len(room)
	} else {
		c.wire.readyFD = fd
		n, err = c.tls.Read(room)
		c.wire.readyFD = noFD
	}
	if n > 0 {
		// An error that came with bytes comes again.
		c.end, c.fillErr = c.end+n, nil
		return true
	}
	c.Shrink()
	c.fillErr = err
	return !errors.Is(err, ErrNoData)
}

// Read takes the buffered bytes first.
func (c *Conn) Read(p []byte) (int, error) {
	if c.buffer == nil {
		c.drained = false
		return c.Conn.Read(p)
	}
	n := copy(p, c.Buffered())
	c.Discard(n)
	return n, nil
}

// LimitWriteStall makes a write time out when the peer takes nothing for so long; 0 means never.
func (c *Conn) LimitWriteStall(limit time.Duration) { c.wire.stallLimit = limit }

// LimitDelivery makes the connection fail when the peer's kernel has not taken
// what was sent for so long; 0 restores the system's limit. It works on Linux only.
func (c *Conn) LimitDelivery(limit time.Duration) {
	_ = c.wire.control(func(fd uintptr) { limitDelivery(fd, limit) }) // fails only once closed
}

// Interrupt makes every read time out, now and until the read deadline is next set.
func (c *Conn) Interrupt() { _ = c.SetReadDeadline(deadline.Expired()) }

// HungUp reports whether the peer has closed its sending side, even behind
// bytes still unread. It may be called from any goroutine.
func (c *Conn) HungUp() (gone bool) {
	err := c.wire.control(func(fd uintptr) { gone = hungUp(fd) })
	return gone || err != nil
}

// AwaitHangUp waits until the read deadline for HungUp, and reports whether it came.
func (c *Conn) AwaitHangUp() bool {
	return !IsTimeout(c.wire.awaitRead(hungUp))
}

// ExpectClose says that Close or CloseWrite follows the next write at once, so that they can share a packet.
func (c *Conn) ExpectClose() {
	c.wire.closing.Lock()
	defer c.wire.closing.Unlock()
	c.wire.last = true
}

// CloseWrite tells the peer that nothing more will be sent.
func (c *Conn) CloseWrite() error {
	if c.tls != nil {
		if err := c.tls.CloseWrite(); err != nil {
			return err
		}
	}
	return c.wire.call(func(fd int) error { return syscall.Shutdown(fd, syscall.SHUT_WR) })
}

// Reset closes the connection so that the peer sees an error, and not an orderly end.
func (c *Conn) Reset() error {
	err := c.wire.call(func(fd int) error {
		return syscall.SetsockoptLinger(fd, syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1})
	})
	return errors.Join(err, c.wire.Close())
}
