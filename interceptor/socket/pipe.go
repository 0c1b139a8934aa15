package socket

import (
	"os"
	"sync/atomic"
	"syscall"
)

const (
	// Below minSplice, copying is cheaper than the second system call.
	minSplice = 16 << 10
	maxSplice = 1 << 20
	// maxPipes bounds the descriptors and the kernel memory that slow readers
	// can tie up. A pipe is in use only while it holds bytes.
	maxPipes = 32
)

var (
	freePipes = make(chan *Pipe, maxPipes)
	openPipes atomic.Int32
)

// Pipe holds bytes on their way between two connections, inside the kernel.
type Pipe struct {
	ends   [2]int
	length int
}

// Len returns how many bytes the pipe holds.
func (p *Pipe) Len() int64 { return int64(p.length) }

// FillFor is Fill for a connection whose next opaque bytes go to dst unseen.
// Where that is possible and pays, it leaves them in a pipe, which must be
// passed to dst.WritePipe. Otherwise the pipe is nil and they are in Buffered.
func (c *Conn) FillFor(dst *Conn, opaque int64) (*Pipe, error) {
	if !canSplice || opaque < minSplice || c.buffer != nil || c.tls != nil || dst.tls != nil {
		return nil, c.Fill()
	}
	var filled *Pipe
	err := c.wire.awaitRead(func(fd uintptr) bool {
		pipe := takePipe()
		if pipe == nil {
			return c.fill(fd)
		}
		c.drained = false
		n, errno := splice(fd, uintptr(pipe.ends[1]), int(min(opaque, maxSplice)))
		if c.fillErr = readError(n, errno); c.fillErr == nil {
			pipe.length, filled = n, pipe
		} else {
			pipe.free()
		}
		return errno != syscall.EAGAIN
	})
	if err != nil {
		return nil, err
	}
	return filled, c.fillErr
}

// WritePipe writes what the pipe holds, and gives the pipe up.
func (c *Conn) WritePipe(pipe *Pipe) error {
	defer pipe.free()
	var errno syscall.Errno
	err := c.wire.awaitWrite(func(fd uintptr) bool {
		for errno = 0; pipe.length > 0 && errno == 0; {
			var n int
			if n, errno = splice(uintptr(pipe.ends[0]), fd, pipe.length); errno == 0 {
				pipe.length -= n
			}
		}
		if errno == syscall.EAGAIN {
			c.wire.stall()
		}
		return errno != syscall.EAGAIN
	})
	if err == nil && errno != 0 {
		return os.NewSyscallError("splice", errno)
	}
	return err
}

// takePipe returns nil if none is to be had.
func takePipe() *Pipe {
	select {
	case pipe := <-freePipes:
		return pipe
	default:
	}
	pipe := new(Pipe)
	if openPipes.Add(1) > maxPipes || !openPipe(&pipe.ends) {
		openPipes.Add(-1)
		return nil
	}
	return pipe
}

// free closes a pipe that still holds bytes, which must never reach another connection.
func (p *Pipe) free() {
	if p.length == 0 {
		freePipes <- p
		return
	}
	_, _ = syscall.Close(p.ends[0]), syscall.Close(p.ends[1])
	openPipes.Add(-1)
}
