package socket

import (
	"sync/atomic"
	"time"
)

// A write may stall for crowdedPatience when too many do, which spares slow
// clients, and for desperatePatience when memory is about to run out.
const (
	crowdedPatience   = 5 * time.Second
	desperatePatience = 100 * time.Millisecond
)

// Crowd bounds the number of writes that wait for slow readers, since each pins memory.
type Crowd struct {
	// Most is how many writes may wait for their whole timeout.
	Most int64
	// Blocked counts the writes that wait now.
	Blocked atomic.Int64
}

// Patience returns how long a write with this timeout may stall, as things stand.
func (c *Crowd) Patience(timeout time.Duration) time.Duration {
	switch blocked := c.Blocked.Load(); {
	case blocked > 2*c.Most:
		return min(timeout, desperatePatience)
	case blocked > c.Most:
		return min(timeout, crowdedPatience)
	}
	return timeout
}

// Join makes the connection's stalled writes count in the crowd, and shortens their limit when it is large.
func (c *Conn) Join(crowd *Crowd) { c.wire.crowd = crowd }
