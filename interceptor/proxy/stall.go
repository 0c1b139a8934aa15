package proxy

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// stalledFootprint is the most that a response keeps in memory while its client takes nothing.
	stalledFootprint = responseWindow + largeRead + 32<<10
	// A write may stall for crowdedPatience when too many do, which spares slow
	// clients, and for stallInterval when memory is about to run out.
	crowdedPatience = 5 * time.Second
	stallInterval   = 100 * time.Millisecond
)

// stallLimits bounds the responses that wait for their clients, in time and in
// number. An HTTP/2 client can stall a thousand on a connection that still reads.
type stallLimits struct {
	timeout time.Duration
	// most is how many writes may be blocked for the whole timeout.
	most    int64
	blocked atomic.Int64
}

// patience is how long a write may stall, as things stand.
func (l *stallLimits) patience() time.Duration {
	switch blocked := l.blocked.Load(); {
	case blocked > 2*l.most:
		return 0
	case blocked > l.most:
		return min(l.timeout, crowdedPatience)
	}
	return l.timeout
}

// affordableStalls fills a fifth of Go's memory limit.
func affordableStalls(memoryLimit int64) int64 { return memoryLimit / 5 / stalledFootprint }

// stallWatch holds one response's writes to the limits.
type stallWatch struct {
	limits  *stallLimits
	control *http.ResponseController

	// mu keeps the timer from touching a response whose handler has returned.
	mu    sync.Mutex
	timer *time.Timer
	// since is zero between writes.
	since time.Time
}

func (s *stallWatch) begin() {
	s.limits.blocked.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.since = time.Now(); s.timer == nil {
		s.timer = time.AfterFunc(stallInterval, s.check)
	} else {
		s.timer.Reset(stallInterval)
	}
}

func (s *stallWatch) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer.Stop()
	s.release()
}

// release stops counting the write. The caller holds mu.
func (s *stallWatch) release() {
	if !s.since.IsZero() {
		s.since = time.Time{}
		s.limits.blocked.Add(-1)
	}
}

func (s *stallWatch) check() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch stalled := time.Since(s.since); {
	case s.since.IsZero() || stalled < stallInterval:
	case stalled < s.limits.patience():
		s.timer.Reset(min(stalled, time.Second))
	default:
		s.release()
		_ = s.control.SetWriteDeadline(time.Unix(1, 0))
	}
}
