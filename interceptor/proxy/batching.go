package proxy

import (
	"bufio"
	"cmp"
	"net"
	"runtime"
	"sync"
	"time"

	"rouse.example/rouse/interceptor/socket"
)

const (
	batchSize = 64 << 10
	maxYields = 4
	// Clients are many, and send little; a backend's one connection brings the responses for all of them.
	clientReadSize  = 4 << 10
	backendReadSize = 32 << 10
	// closeTimeout is how long the last batch may take after Close.
	closeTimeout = time.Second
)

// batchingConn gathers what the streams of an HTTP/2 connection write in one
// round of the scheduler into one system call. net/http makes a call for
// nearly every frame it writes and, as a server, two for each that it reads.
type batchingConn struct {
	net.Conn
	reader  *bufio.Reader
	ballast *ballast
	// beforeRead may hold reading back.
	beforeRead func()

	mu sync.Mutex
	// work wakes the sender, and room wakes writers.
	work, room sync.Cond
	// batch is nil while it would be empty.
	batch *socket.Buffer
	size  int
	err   error
}

func newBatchingConn(conn net.Conn, readSize int, beforeRead func()) *batchingConn {
	c := &batchingConn{Conn: conn, reader: bufio.NewReaderSize(conn, readSize), ballast: holdBallast(), beforeRead: beforeRead}
	c.work.L, c.room.L = &c.mu, &c.mu
	go c.send()
	return c
}

// Read is held back at every frame, as one buffer of them can open hundreds of streams.
func (c *batchingConn) Read(p []byte) (int, error) {
	c.beforeRead()
	return c.reader.Read(p)
}

// Write blocks only while the batch is full. A failure to send shows in a later call, and in Read.
func (c *batchingConn) Write(p []byte) (written int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for written < len(p) && c.err == nil {
		if c.size == batchSize {
			c.room.Wait()
			continue
		}
		if c.batch == nil {
			c.batch = socket.NewBuffer(batchSize)
			c.work.Signal()
		}
		n := copy(c.batch.Bytes[c.size:], p[written:])
		c.size, written = c.size+n, written+n
	}
	return written, c.err
}

// SetWriteDeadline does nothing, so that the last batch keeps the one from Close.
func (c *batchingConn) SetWriteDeadline(time.Time) error { return nil }

// Close has the sender close the connection after the last batch.
func (c *batchingConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		_ = c.Conn.SetWriteDeadline(time.Now().Add(closeTimeout))
	}
	c.fail(net.ErrClosed)
	return nil
}

// fail ends all writing. The caller holds mu.
func (c *batchingConn) fail(err error) {
	c.err = cmp.Or(c.err, err)
	c.work.Signal()
	c.room.Broadcast()
}

// send owns the connection's writing side, until Close or a failure.
func (c *batchingConn) send() {
	defer c.Conn.Close()
	for {
		batch, size := c.nextBatch()
		if batch == nil {
			return
		}
		_, err := c.Conn.Write(batch.Bytes[:size])
		batch.Free()
		if err != nil {
			c.mu.Lock()
			c.fail(err)
			c.mu.Unlock()
			return
		}
	}
}

// nextBatch waits for bytes to send. It returns nil once the connection is closed and none are left.
func (c *batchingConn) nextBatch() (batch *socket.Buffer, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.batch == nil && c.err == nil {
		c.work.Wait()
	}
	// Let the goroutines that are ready to run add their frames, for as long as they do.
	for seen, yields := 0, 0; seen < c.size && c.size < batchSize/2 && yields < maxYields; yields++ {
		seen = c.size
		c.mu.Unlock()
		runtime.Gosched()
		c.mu.Lock()
	}
	batch, size = c.batch, c.size
	c.batch, c.size = nil, 0
	c.room.Broadcast()
	return batch, size
}
