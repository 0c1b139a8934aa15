package upstream

import (
	"math"
	"slices"
	"sync"
	"time"
)

const (
	forever = time.Duration(math.MaxInt64)
	// sweepEvery is how soon a connection that its backend has closed gives its descriptor back.
	sweepEvery = 5 * time.Second
)

// host holds the idle connections to one destination. It leaves the pool when a sweep finds it empty.
type host struct {
	pool        *Pool
	destination destination

	mu      sync.Mutex
	idle    []*Conn // oldest first
	sweeper *time.Timer
	retired bool
}

// add reports false if the host has left the pool.
func (h *host) add(conn *Conn) bool {
	h.mu.Lock()
	if h.retired {
		h.mu.Unlock()
		return false
	}
	var surplus *Conn
	if len(h.idle) < h.pool.options.MaxIdlePerHost {
		h.pool.idle.Add(1)
	} else {
		surplus, h.idle[0] = h.idle[0], nil
		h.idle = h.idle[1:]
	}
	h.idle = append(h.idle, conn)
	if h.sweeper == nil {
		h.sweeper = time.AfterFunc(h.sweepInterval(), h.sweep)
	}
	h.mu.Unlock()
	if surplus != nil {
		_ = surplus.Close()
	}
	return true
}

// takeNewest returns the connection used last, if any.
func (h *host) takeNewest() *Conn {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := len(h.idle) - 1
	if last < 0 {
		return nil
	}
	conn := h.idle[last]
	h.idle[last], h.idle = nil, h.idle[:last]
	h.pool.idle.Add(-1)
	return conn
}

// oldest returns when the oldest connection became idle.
func (h *host) oldest() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.idle) == 0 {
		return forever
	}
	return h.idle[0].idleSince
}

// closeIdle closes the connections that became idle no later than until.
func (h *host) closeIdle(until time.Duration) {
	h.closeWhere(func(conn *Conn) bool { return conn.idleSince <= until })
}

func (h *host) closeWhere(unwanted func(*Conn) bool) {
	var closing []*Conn
	h.mu.Lock()
	h.idle = slices.DeleteFunc(h.idle, func(conn *Conn) bool {
		if !unwanted(conn) {
			return false
		}
		closing = append(closing, conn)
		return true
	})
	h.pool.idle.Add(-int64(len(closing)))
	h.mu.Unlock()
	for _, conn := range closing {
		_ = conn.Close()
	}
}

func (h *host) sweepInterval() time.Duration { return min(sweepEvery, h.pool.options.IdleTimeout) }

func (h *host) sweep() {
	now := h.pool.now()
	h.closeWhere(func(conn *Conn) bool {
		age := now - conn.idleSince
		return age >= h.pool.options.IdleTimeout || age > freshFor && conn.HungUp()
	})

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.retired = len(h.idle) == 0; h.retired {
		h.pool.hosts.Delete(h.destination)
	} else {
		h.sweeper.Reset(h.sweepInterval())
	}
}
