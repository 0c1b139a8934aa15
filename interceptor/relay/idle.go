package relay

import (
	"bytes"
	"time"

	"rouse.example/rouse/interceptor/socket"
)

// wait is what a connection without a request is waiting for. Only such a connection may be retired.
type wait uint8

const (
	notWaiting wait = iota
	forRequest
	forRestOfHead
)

// awaitRequest waits for the first byte of the next request.
func (c *client) awaitRequest(patience time.Duration) bool {
	if c.skipEmptyLines(); len(c.conn.Buffered()) > 0 {
		return true
	}
	c.beginWait(forRequest, patience)
	defer c.endWait()
	for expired := false; len(c.conn.Buffered()) == 0; c.skipEmptyLines() {
		err := c.conn.Fill()
		if socket.IsTimeout(err) && !expired {
			// A busy process may see the deadline before a request that came in time.
			err, expired = c.conn.TryFill(), true
		}
		if err != nil {
			c.fate = closeNow
			return false
		}
	}
	return true
}

// skipEmptyLines drops those that may come before a request (RFC 9112, section 2.2).
func (c *client) skipEmptyLines() {
	for bytes.HasPrefix(c.conn.Buffered(), []byte("\r\n")) {
		c.conn.Discard(2)
	}
}

func (c *client) beginWait(what wait, patience time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unwelcome || what == forRequest && c.server.stopping.Load() {
		patience = min(patience, grace)
	}
	c.waiting, c.waitingSince = what, time.Now()
	_ = c.conn.SetReadDeadline(c.waitingSince.Add(patience))
}

func (c *client) endWait() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = notWaiting
}

// retire has the connection closed if it has been in this wait for so long, unless the wait ends soon.
func (c *client) retire(what wait, age time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == what && time.Since(c.waitingSince) >= age {
		c.waiting = notWaiting
		_ = c.conn.SetReadDeadline(time.Now().Add(grace))
	}
}
