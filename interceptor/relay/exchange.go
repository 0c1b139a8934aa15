package relay

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/socket"
	"rouse.example/rouse/internal/route"
)

// headroom is the space left in a buffer for the fields that rouse adds. If they need more, append finds it.
const headroom = 1 << 10

func (c *client) Head() *admit.Head { return &c.head }

// footprint estimates the memory that the request keeps alive while it is parked.
func (c *client) footprint() int {
	const stackAndState, tlsState = 10 << 10, 24 << 10
	size := stackAndState + len(c.headBuffer.Bytes) + 2*len(c.conn.Buffered())
	if c.head.TLS {
		size += tlsState
	}
	return size
}

func (c *client) Header(name string, index int) (string, bool) { return c.request.Header(name, index) }

// Park waits on the client's socket, so a held request needs no second goroutine to notice a hang-up.
func (c *client) Park(deadline time.Time) bool {
	if c.standIn != nil {
		return c.standIn.Park(deadline)
	}
	c.conn.Shrink()
	c.mu.Lock()
	wait := !c.unparked
	c.parked = true
	_ = c.conn.SetReadDeadline(deadline)
	c.mu.Unlock()

	gone := wait && c.conn.AwaitHangUp() || c.conn.HungUp()

	c.mu.Lock()
	c.parked, c.unparked = false, false
	c.mu.Unlock()
	if gone {
		c.fate = closeNow
	}
	return !gone
}

func (c *client) Unpark() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.standIn != nil:
		c.standIn.Unpark()
	case c.parked:
		c.conn.Interrupt()
	default:
		c.unparked = true
	}
}

func (c *client) Answer(answer *admit.Answer) {
	if c.standIn != nil {
		c.standIn.Answer(answer)
		return
	}
	buffer := socket.NewBuffer(len(answer.Body) + headroom)
	defer buffer.Free()
	out := strconv.AppendInt(append(buffer.Bytes[:0], "HTTP/1.1 "...), int64(answer.Status), 10)
	out = append(append(append(out, ' '), http.StatusText(answer.Status)...), "\r\n"...)
	out = http1.AppendFields(out, answer.Header...)
	if !slices.ContainsFunc(answer.Header, func(field route.Field) bool { return field.Name == "Date" }) {
		out = append(time.Now().UTC().AppendFormat(append(out, "Date: "...), http.TimeFormat), "\r\n"...)
	}
	hasBody := http1.StatusAllowsBody(answer.Status)
	if hasBody {
		out = append(strconv.AppendInt(append(out, "Content-Length: "...), int64(len(answer.Body)), 10), "\r\n"...)
	}
	if answer.Status == http.StatusServiceUnavailable && c.fate == keepOpen && c.server.crowded() {
		c.fate = closeNow
	}
	out = c.endHead(out, !c.gatherBody())
	if hasBody && c.request.Method != http.MethodHead {
		out = append(out, answer.Body...)
	}
	if _, err := c.conn.Write(out); err != nil {
		c.fate = reset
	}
}

// gatherBody reads as much of a small body as has arrived, and reports whether
// the rest of the body is now in the buffer. It does not wait, since a client
// may send no more until the response begins.
func (c *client) gatherBody() bool {
	missing := c.request.Body.Opaque()
	for int64(len(c.conn.Buffered())) < missing {
		if missing > socket.ReadSize || c.conn.TryFill() != nil {
			return false
		}
	}
	return true
}
