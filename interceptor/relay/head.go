package relay

import (
	"errors"
	"fmt"
	"unsafe"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/socket"
)

const (
	// Heads that arrive in pieces may hold maxUnfinishedHeadBytes between them, not counting
	// small ones, and no more than a 16th of the memory limit.
	maxUnfinishedHeadBytes = 16 << 20
	smallHead              = 4 << 10
)

var errTooManyHeads = errors.New("too many large request heads are arriving at once")

// readHead moves the next head out of the read buffer, which is then free to
// shrink and to take the body. It reports whether there is a request to serve.
func (c *client) readHead() bool {
	length := http1.HeadLength(c.conn.Buffered(), 0)
	if length == 0 {
		length = c.awaitHead()
	}
	switch limit := c.server.options.MaxHeadBytes; {
	case length == 0:
		return false
	case length > limit:
		c.refuse(admit.HeadTooLarge, fmt.Errorf("request head over %d bytes", limit))
		return false
	case string(c.conn.Buffered()[:length]) == http2Preface && !c.head.TLS:
		c.handOver(c.conn)
		return false
	}
	c.headBuffer = socket.NewBuffer(length)
	copy(c.headBuffer.Bytes, c.conn.Buffered()[:length])
	c.rawHead = alias(c.headBuffer.Bytes[:length])
	c.conn.Discard(length)
	return true
}

// awaitHead reads until the head has ended or is too long, and returns its length so far.
func (c *client) awaitHead() int {
	unfinished, charged := &c.server.unfinishedHeadBytes, 0
	defer func() { unfinished.Add(int64(-charged)) }()
	c.beginWait(forRestOfHead, c.server.options.HeadTimeout)
	defer c.endWait()
	for {
		have := len(c.conn.Buffered())
		if have > c.server.options.MaxHeadBytes {
			return have
		}
		if have > smallHead {
			total := unfinished.Add(int64(have - charged))
			if charged = have; total > c.server.maxUnfinishedHeadBytes {
				c.refuse(admit.Overloaded, errTooManyHeads)
				return 0
			}
		}
		switch err := c.conn.Fill(); {
		case socket.IsTimeout(err):
			c.refuse(admit.HeadTimeout, err)
			return 0
		case err != nil:
			c.fate = closeNow
			return 0
		}
		if have < len("\r\n") {
			c.skipEmptyLines()
			have = 0
		}
		if length := http1.HeadLength(c.conn.Buffered(), have); length > 0 {
			return length
		}
	}
}

func (c *client) dropHead() {
	c.request.Reset()
	c.head = admit.Head{Client: c.head.Client, TLS: c.head.TLS}
	c.headBuffer.Free()
	c.headBuffer, c.rawHead = nil, ""
}

// alias returns a string that is valid for as long as p is left alone.
func alias(p []byte) string { return unsafe.String(unsafe.SliceData(p), len(p)) }
