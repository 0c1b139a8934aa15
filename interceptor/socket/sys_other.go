//go:build !linux

package socket

import (
	"errors"
	"net/netip"
	"syscall"
	"time"
)

func receive(fd uintptr, p []byte) (int, syscall.Errno) {
	return transfer(syscall.Read, fd, p)
}

func transmit(fd uintptr, p []byte, _ bool) (int, syscall.Errno) {
	return transfer(syscall.Write, fd, p)
}

func accept(listener uintptr) (uintptr, netip.AddrPort, syscall.Errno) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, address, err := syscall.Accept(int(listener))
	if errno, failed := errors.AsType[syscall.Errno](err); failed {
		return noFD, netip.AddrPort{}, errno
	}
	syscall.CloseOnExec(fd)
	// These fail only if the client has gone, which the first read finds.
	_ = syscall.SetNonblock(fd, true)
	_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_NODELAY, 1)
	_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, 1)
	return uintptr(fd), addrPort(address), 0
}

func deferAccept(uintptr, int) {}

func closeNow(fd uintptr) error { return syscall.Close(int(fd)) }

func flush(uintptr) {}

func transfer(call func(fd int, p []byte) (int, error), fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, err := call(int(fd), p)
		if errno, _ := errors.AsType[syscall.Errno](err); errno != syscall.EINTR {
			return n, errno
		}
	}
}

// hungUp cannot see behind unread bytes here, as it does on Linux.
func hungUp(fd uintptr) bool {
	n, errno := transfer(peek, fd, make([]byte, 1))
	return errno != syscall.EAGAIN && n <= 0
}

func peek(fd int, p []byte) (int, error) {
	n, _, err := syscall.Recvfrom(fd, p, syscall.MSG_PEEK)
	return n, err
}

func limitDelivery(uintptr, time.Duration) {}

// KeepAlive goes with Tune, and leaves that job to Go.
const KeepAlive = 0

// Tune is the Control hook for a listener or a dialer.
func Tune(_, _ string, _ syscall.RawConn) error { return nil }

const canSplice = false

func splice(_, _ uintptr, _ int) (int, syscall.Errno) { return 0, syscall.ENOSYS }

func openPipe(*[2]int) bool { return false }
