package proxy

import (
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

const (
	stallInterval = 250 * time.Millisecond
	// stalledFootprint is the most that a response keeps in memory while its client takes nothing.
	stalledFootprint = responseWindow + largeRead + 64<<10
)

// stallLimits bounds the responses that wait for their clients, in time and in
// number. An HTTP/2 client can stall a thousand on a connection that still reads.
type stallLimits struct {
	timeout time.Duration
	// Past most blocked writes, those that are stalled are ended at once.
	most    int64
	blocked atomic.Int64
}

// affordableStalls fills a quarter of Go's memory limit.
func affordableStalls() int64 { return debug.SetMemoryLimit(-1) / 4 / stalledFootprint }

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
	case stalled < s.limits.timeout && s.limits.blocked.Load() <= s.limits.most:
		s.timer.Reset(stallInterval)
	default:
		s.release()
		_ = s.control.SetWriteDeadline(time.Unix(1, 0))
	}
}
