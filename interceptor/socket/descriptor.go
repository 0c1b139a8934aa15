package socket

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const noFD = ^uintptr(0)

// MaxDescriptors returns how many the process may have open. No limit counts as a very high one.
func MaxDescriptors() int {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // a failure leaves the customary limit
	return int(min(limit.Cur, 1<<24))
}

// descriptor is an open socket. It is enrolled in the runtime's poller only when
// something must wait for it, which a connection with one small request never does.
type descriptor struct {
	// closing guards the calls that go past the poller. close voids fd before
	// the number can be used again, and waits for no more than one such call.
	closing sync.Mutex
	fd      uintptr
	polled  atomic.Pointer[polled]
}

// pollable is a [*net.TCPConn] or an [*os.File].
type pollable interface {
	io.ReadCloser
	syscall.Conn
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// polled owns an enrolled descriptor.
type polled struct {
	pollable
	raw syscall.RawConn
}

func (d *descriptor) enrolAs(owner pollable) *polled {
	raw, _ := owner.SyscallConn() // fails only on a nil owner
	p := &polled{owner, raw}
	d.polled.Store(p)
	return p
}

// poller enrols the descriptor if need be.
func (d *descriptor) poller() (*polled, error) {
	if p := d.polled.Load(); p != nil {
		return p, nil
	}
	d.closing.Lock()
	defer d.closing.Unlock()
	switch p := d.polled.Load(); {
	case p != nil:
		return p, nil
	case d.fd == noFD:
		return nil, net.ErrClosed
	}
	return d.enrolAs(os.NewFile(d.fd, "tcp")), nil
}

// control calls use, which must not wait, unless the descriptor is closed.
func (d *descriptor) control(use func(fd uintptr)) error {
	if p := d.polled.Load(); p != nil {
		return pollError(p.raw.Control(use))
	}
	d.closing.Lock()
	defer d.closing.Unlock()
	if d.fd == noFD {
		return net.ErrClosed
	}
	use(d.fd)
	return nil
}

// call makes one system call that does not wait.
func (d *descriptor) call(systemCall func(fd int) error) error {
	var err error
	closed := d.control(func(fd uintptr) { err = systemCall(int(fd)) })
	return errors.Join(closed, err)
}

// read words its errors as package net does, which net/http relies on.
func (d *descriptor) read(into []byte) (int, error) {
	p, err := d.poller()
	if err != nil {
		return 0, err
	}
	n, err := p.Read(into)
	if inFile, ok := errors.AsType[*fs.PathError](err); ok {
		if err = inFile.Err; errors.Is(err, fs.ErrClosed) {
			err = net.ErrClosed
		}
	}
	return n, err
}

func (d *descriptor) close() error {
	d.closing.Lock()
	fd := d.fd
	d.fd = noFD
	d.closing.Unlock()
	switch p := d.polled.Load(); {
	case p != nil:
		return p.Close()
	case fd == noFD:
		return net.ErrClosed
	}
	return closeNow(fd)
}

// pollError words the poller's refusal to wait: the deadline has passed, or the descriptor is of no more use.
func pollError(err error) error {
	if err == nil || IsTimeout(err) {
		return err
	}
	return net.ErrClosed
}
