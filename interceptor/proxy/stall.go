package proxy

import (
	"net/http"
	"sync"
	"time"

	"rouse.example/rouse/interceptor/socket"
	"rouse.example/rouse/interceptor/socket/deadline"
)

const (
	// stalledFootprint is the most that a response keeps in memory while its client takes nothing.
	stalledFootprint = responseWindow + largeRead + 32<<10
	stallInterval    = 100 * time.Millisecond
	// smallStall is when a small write joins the crowd. Thousands may be under way after a wake, and none stalled.
	smallStall = time.Second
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
	since   time.Time
	counted bool
}

func (s *stallWatch) begin(large bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if large {
		s.count()
	}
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

// count and release put the write in the crowd, and take it out. The caller holds mu.
func (s *stallWatch) count() {
	if !s.counted {
		s.counted = true
		s.limits.Blocked.Add(1)
	}
}

func (s *stallWatch) release() {
	if s.since = (time.Time{}); s.counted {
		s.counted = false
		s.limits.Blocked.Add(-1)
	}
}

func (s *stallWatch) check() {
	s.mu.Lock()
	defer s.mu.Unlock()
	stalled := time.Since(s.since)
	if s.since.IsZero() || stalled < stallInterval {
		return
	}
	if stalled >= smallStall {
		s.count()
	}
	if !s.counted || stalled < s.limits.Patience(s.limits.timeout) {
		s.timer.Reset(min(stalled, time.Second))
		return
	}
	s.release()
	_ = s.control.SetWriteDeadline(deadline.Expired())
}
