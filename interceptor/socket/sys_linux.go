package socket

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The calls here never block, so they are made raw: the scheduler need not
// prepare to give their thread's work away. recvfrom and sendto also skip the
// file layer that read and write go through.

func receive(fd uintptr, p []byte) (int, syscall.Errno) {
	return transfer(unix.SYS_RECVFROM, fd, p, 0)
}

func transmit(fd uintptr, p []byte, last bool) (int, syscall.Errno) {
	flags := uintptr(unix.MSG_NOSIGNAL)
	if last {
		flags |= unix.MSG_MORE
	}
	return transfer(unix.SYS_SENDTO, fd, p, flags)
}

// flush sends what the last write held back, and the end of the stream. Close
// alone would drop it if the peer had sent anything more, even an empty line.
func flush(fd uintptr) { _, _, _ = syscall.RawSyscall(unix.SYS_SHUTDOWN, fd, unix.SHUT_WR, 0) }

func transfer(call, fd uintptr, p []byte, flags uintptr) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
		if errno != syscall.EINTR {
			return int(n), errno
		}
	}
}

func accept(listener uintptr) (uintptr, netip.AddrPort, syscall.Errno) {
	var peer unix.RawSockaddrInet6 // the larger of the two families, which begin alike
	size := uint32(unix.SizeofSockaddrInet6)
	fd, _, errno := syscall.RawSyscall6(unix.SYS_ACCEPT4, listener,
		uintptr(unsafe.Pointer(&peer)), uintptr(unsafe.Pointer(&size)), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
	address := netip.AddrFrom16(peer.Addr)
	if peer.Family == unix.AF_INET {
		address = netip.AddrFrom4((*unix.RawSockaddrInet4)(unsafe.Pointer(&peer)).Addr)
	}
	port := binary.BigEndian.Uint16((*[2]byte)(unsafe.Pointer(&peer.Port))[:])
	return fd, netip.AddrPortFrom(address, port), errno
}

func deferAccept(listener uintptr, seconds int) {
	_ = unix.SetsockoptInt(int(listener), unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, seconds) // without it, accepting is only slower
}

func closeNow(fd uintptr) error {
	if _, _, errno := syscall.RawSyscall(unix.SYS_CLOSE, fd, 0, 0); errno != 0 {
		return os.NewSyscallError("close", errno)
	}
	return nil
}

const canSplice = true

func splice(from, to uintptr, limit int) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall6(unix.SYS_SPLICE, from, 0, to, 0, uintptr(limit), unix.SPLICE_F_NONBLOCK|unix.SPLICE_F_MOVE)
		if errno != syscall.EINTR {
			return int(n), errno
		}
	}
}

func openPipe(ends *[2]int) bool {
	if unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return false
	}
	// If the kernel refuses, the pipe is only slower.
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, maxSplice/2)
	return true
}

func hungUp(fd uintptr) bool {
	events := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}
	for {
		if n, err := unix.Poll(events[:], 0); err != unix.EINTR {
			return n > 0
		}
	}
}

func limitDelivery(fd uintptr, limit time.Duration) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
}

// KeepAlive goes with Tune, which does that job.
const KeepAlive = -1

// Tune is the Control hook for a listener or a dialer. Accepted connections
// inherit the listener's options, which saves four system calls on each.
func Tune(_, _ string, raw syscall.RawConn) error {
	const (
		keepAliveSeconds = 15 // Go's own default
		// Left alone, the kernel queues megabytes for each slow reader, at the container's expense.
		maxUnsent = 128 << 10
	)
	var err error
	controlErr := raw.Control(func(fd uintptr) {
		err = errors.Join(
			unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
			unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
			unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, keepAliveSeconds),
			unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, keepAliveSeconds))
		// Sandboxed kernels may lack this one.
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
	})
	return errors.Join(controlErr, err)
}
