package upstream

import (
	"errors"
	"time"

	"rouse.example/rouse/interceptor/admit"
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

// Conn is one HTTP/1.1 connection to a backend.
type Conn struct {
	*socket.Conn
	// Reused says that the connection has carried a request before.
	Reused bool
	// EndedWithBody says that the last response had one. Careless backends
	// send a body that they should not, as for HEAD, in a later write.
	EndedWithBody bool

	pool        *Pool
	destination destination
	host        *host
	idleSince   time.Duration
	checks      int
	impatient   bool
}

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
