package upstream

import (
	"errors"
	"fmt"
	"time"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/socket"
)

// A connection that has passed provenAfter checks, and is idle for less than warmFor, may be
// reused without one. A check misses whatever is still on the network, so skipping it for about
// a round trip gives up little.
const (
	provenAfter = 16
	warmFor     = time.Millisecond
)

// deliveryTimeout is how long a request that cannot be replayed waits for a pod that drops packets.
const deliveryTimeout = 10 * time.Second

var errLongHead = fmt.Errorf("head over %d bytes", http1.MaxResponseHead)

// Conn is one HTTP/1.1 connection to a backend.
type Conn struct {
	*socket.Conn
	// Reused says that the connection has carried a request before.
	Reused bool
	// EndedWithBody may be set before Release if the response had one, and holds
	// until the next Get. Careless backends send a body that they should not,
	// as for HEAD, in a later write.
	EndedWithBody bool

	pool        *Pool
	destination destination
	host        *host
	idleSince   time.Duration
	checks      int
	impatient   bool
	// heads counts the response heads that have come for the present request.
	heads int
}

// NextHead returns the next response head, interim or final, where it lies in
// Buffered. It calls fill, which reads from c, for as long as the head has not
// ended. The caller discards the head before it asks for another.
func (c *Conn) NextHead(fill func() error) ([]byte, error) {
	if c.heads > http1.MaxInterim {
		return nil, http1.ErrManyInterim
	}
	for searched := 0; ; {
		data := c.Buffered()
		switch length := http1.HeadLength(data, searched); {
		case length > http1.MaxResponseHead, length == 0 && len(data) >= http1.MaxResponseHead:
			return nil, errLongHead
		case length > 0:
			c.heads++
			return data[:length], nil
		}
		searched = len(data)
		if err := fill(); err != nil {
			return nil, err
		}
	}
}

// Heard reports whether the backend has sent anything for the present request.
func (c *Conn) Heard() bool { return c.heads > 0 || len(c.Buffered()) > 0 }

// ExpectDelivery makes reads fail soon if the backend's kernel never takes the
// request, as when its pod drops packets. Call it once a request that was sent
// in one piece has waited a moment: a long upload may rightly be kept waiting.
func (c *Conn) ExpectDelivery(attempt *admit.Attempt) {
	limit := deliveryTimeout
	if attempt.Replayable {
		limit = time.Second
	}
	c.impatient = true
	c.LimitDelivery(limit)
}

// Release gives the connection back after a whole request and a whole
// response. It is closed instead if the backend has sent anything more.
func (c *Conn) Release() {
	if len(c.Buffered()) > 0 {
		_ = c.Close()
		return
	}
	if c.impatient {
		c.impatient = false
		c.LimitDelivery(0)
	}
	_ = c.SetDeadline(time.Time{})
	c.Reused, c.idleSince = true, c.pool.now()
	c.pool.keep(c)
}

func (c *Conn) warm(age time.Duration) bool {
	return age < warmFor && c.checks >= provenAfter && c.EndedWithBody && c.Drained()
}

// check reports whether the connection has stayed silent. Nobody watches an idle one,
// and whatever came meanwhile, be it a close or a stale 408, is no answer to the next request.
func (c *Conn) check() bool {
	c.checks++
	return errors.Is(c.TryFill(), socket.ErrNoData)
}
