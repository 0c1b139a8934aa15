package proxy

import (
	"net/http"
	"sync"
	"time"

	"rouse.example/rouse/interceptor/socket"
)

const (
	// stalledFootprint is the most that a response keeps in memory while its client takes nothing.
	stalledFootprint = responseWindow + largeRead + 32<<10
	stallInterval    = 100 * time.Millisecond
)

// stallLimits bounds the responses that wait for their clients, in time and in
// number. An HTTP/2 client can stall a thousand on a connection that still reads.
type stallLimits struct {
	timeout time.Duration
	socket.Crowd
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
	s.limits.Blocked.Add(1)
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
		s.limits.Blocked.Add(-1)
	}
}

func (s *stallWatch) check() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch stalled := time.Since(s.since); {
	case s.since.IsZero() || stalled < stallInterval:
	case stalled < s.limits.Patience(s.limits.timeout):
		s.timer.Reset(min(stalled, time.Second))
	default:
		s.release()
		_ = s.control.SetWriteDeadline(time.Unix(1, 0))
	}
}
