package socket

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The calls here never block, so they are made raw: the scheduler need not
// prepare to give their thread's work away. recvfrom and sendto also skip the
// file layer that read and write go through.

func receive(fd uintptr, p []byte) (int, syscall.Errno) {
	return transfer(unix.SYS_RECVFROM, fd, p, 0)
}

func transmit(fd uintptr, p []byte) (int, syscall.Errno) {
	return transfer(unix.SYS_SENDTO, fd, p, unix.MSG_NOSIGNAL)
}

func transfer(call, fd uintptr, p []byte, flags uintptr) (int, syscall.Errno) {
	for {
		//nolint:gosec // the kernel uses p only during the call
		n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
		if errno != syscall.EINTR {
			return int(n), errno //nolint:gosec // at most len(p)
		}
	}
}

func hungUp(fd uintptr) bool {
	events := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}} //nolint:gosec // descriptors are small
	for {
		if n, err := unix.Poll(events[:], 0); err != unix.EINTR { //nolint:errorlint // a bare errno
			return n > 0
		}
	}
}
