package socket

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

// wire is the [net.Conn] beneath TLS. The runtime's poller does its waiting.
type wire struct {
	descriptor
	peer          netip.AddrPort
	reads, writes lazyTimer

	// readyFD is set during a fill, whose reads must not block.
	readyFD uintptr

	// stallLimit bounds each wait for room to send; stalled says that one has begun.
	stallLimit time.Duration
	stalled    bool
	crowd      *Crowd

	last     bool
	sendFunc func(fd uintptr) bool
	sending  sync.Mutex
	unsent   []byte
	sendErr  error
}

func (w *wire) init() {
	w.readyFD, w.sendFunc = noFD, w.send
	w.reads.of, w.reads.setOn = &w.descriptor, pollable.SetReadDeadline
	w.writes.of, w.writes.setOn = &w.descriptor, pollable.SetWriteDeadline
}

// awaitRead calls done now and whenever something arrives, until it returns true.
func (w *wire) awaitRead(done func(fd uintptr) bool) error {
	for {
		p, err := w.poller()
		if err == nil {
			err = p.raw.Read(done)
		}
		if !w.reads.firedEarly(err) {
			return pollError(err)
		}
	}
}

// awaitWrite calls done now and whenever there is room to send, until it returns true.
func (w *wire) awaitWrite(done func(fd uintptr) bool) error {
	for {
		p, err := w.poller()
		if err == nil {
			err = p.raw.Write(done)
		}
		if w.writes.firedEarly(err) {
			continue
		}
		if w.stalled {
			w.endStall()
		}
		return pollError(err)
	}
}

// stall is called from within awaitWrite, on finding no room.
func (w *wire) stall() {
	limit := w.stallLimit
	if w.crowd != nil {
		if !w.stalled {
			w.crowd.Blocked.Add(1)
		}
		limit = w.crowd.Patience(limit)
	}
	w.stalled = true
	w.writes.limitStall(limit)
}

func (w *wire) endStall() {
	if w.crowd != nil {
		w.crowd.Blocked.Add(-1)
	}
	w.stalled = false
	w.writes.limitStall(0)
}

func (w *wire) Read(p []byte) (int, error) {
	if w.readyFD != noFD {
		n, errno := receive(w.readyFD, p)
		return max(n, 0), readError(n, errno)
	}
	for {
		if n, err := w.read(p); !w.reads.firedEarly(err) {
			return n, err
		}
	}
}

// readError words the result of a read that did not wait.
func readError(n int, errno syscall.Errno) error {
	switch {
	case errno == syscall.EAGAIN:
		// crypto/tls takes this for a temporary error, and keeps a partial record.
		return ErrNoData
	case errno != 0:
		return os.NewSyscallError("read", errno)
	case n == 0:
		return io.EOF
	}
	return nil
}

// Write goes straight to the kernel while there is room and no deadline to
// check. The poller's way is seven calls deeper, and after a system call each
// return is slow enough to show in `make bench`.
func (w *wire) Write(p []byte) (int, error) {
	w.sending.Lock()
	defer w.sending.Unlock()
	w.unsent, w.sendErr = p, nil
	w.closing.Lock()
	done := w.fd != noFD && !w.writes.bounded.Load() && w.trySend(w.fd)
	w.closing.Unlock()
	var err error
	if !done {
		err = w.awaitWrite(w.sendFunc)
	}
	sent := len(p) - len(w.unsent)
	w.unsent = nil
	return sent, cmp.Or(err, w.sendErr)
}

func (w *wire) send(fd uintptr) bool {
	done := w.trySend(fd)
	if !done {
		w.stall()
	}
	return done
}

// trySend reports false if it ran out of room.
func (w *wire) trySend(fd uintptr) bool {
	for len(w.unsent) > 0 {
		switch n, errno := transmit(fd, w.unsent, w.last); errno {
		case 0:
			w.unsent = w.unsent[n:]
		case syscall.EAGAIN:
			return false
		default:
			w.sendErr = os.NewSyscallError("write", errno)
			return true
		}
	}
	return true
}

func (w *wire) Close() error {
	w.closing.Lock()
	if w.last && w.fd != noFD {
		flush(w.fd)
	}
	w.closing.Unlock()
	return w.close()
}

func (w *wire) LocalAddr() net.Addr {
	var local syscall.Sockaddr
	_ = w.control(func(fd uintptr) { local, _ = syscall.Getsockname(int(fd)) }) // none once closed
	return net.TCPAddrFromAddrPort(addrPort(local))
}

func (w *wire) RemoteAddr() net.Addr               { return net.TCPAddrFromAddrPort(w.peer) }
func (w *wire) SetReadDeadline(t time.Time) error  { return w.reads.set(t) }
func (w *wire) SetWriteDeadline(t time.Time) error { return w.writes.set(t) }
func (w *wire) SetDeadline(t time.Time) error {
	return errors.Join(w.reads.set(t), w.writes.set(t))
}

func addrPort(address syscall.Sockaddr) netip.AddrPort {
	switch address := address.(type) {
	case *syscall.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(address.Addr), uint16(address.Port))
	case *syscall.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(address.Addr), uint16(address.Port))
	}
	return netip.AddrPort{}
}
