package proxy

import (
	"cmp"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Reading stops at alarmPercent of Go's memory limit, garbage included, until what is live is under safePercent.
	alarmPercent = 90
	safePercent  = 82
	lookInterval = 2 * time.Millisecond
	// readsPerLook serves where the count of streams does not: readers can open thousands before one of them starts.
	readsPerLook = 128
	// shedPause lets the streams of closed connections end.
	shedPause = 20 * time.Millisecond
)

// shedder is the last resort against running out of memory. A stream that was
// small when it was admitted can fill its windows later, and thousands can do
// so faster than any stall limit ends them. Those bytes all come in through
// the readers of HTTP/2 connections, so that is where they are held back.
type shedder struct {
	// limit is Go's memory limit.
	limit int64
	log   *slog.Logger
	// active is the sum of the clients' active streams.
	active atomic.Int64
	reads  atomic.Uint64

	// looking is held, and alarmed is set, for as long as reading must wait.
	alarmed  atomic.Bool
	looking  sync.Mutex
	nextLook time.Time

	mu      sync.Mutex
	clients map[*batchingConn]*client
}

func newShedder(limit int64, log *slog.Logger) *shedder {
	return &shedder{limit: limit, log: log, clients: map[*batchingConn]*client{}}
}

func (s *shedder) add(conn *batchingConn, c *client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[conn] = c
}

func (s *shedder) remove(conn *batchingConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clients, conn)
}

// count adds to a client's active streams.
func (s *shedder) count(c *client, streams int64) {
	if c.http2() {
		c.active.Add(streams)
		s.active.Add(streams)
	}
}

// makeRoom returns once there is memory for more frames, or no flood of streams to blame.
func (s *shedder) makeRoom() {
	due := s.reads.Add(1)%readsPerLook == 0
	if !due && !s.flooded() && !s.alarmed.Load() {
		return
	}
	s.looking.Lock()
	defer s.looking.Unlock()
	if !due && time.Now().Before(s.nextLook) {
		return
	}
	if readMemory().withGarbage > s.limit/100*alarmPercent {
		s.alarmed.Store(true)
		runtime.Gosched() // so that new streams start, and are counted
		for s.flooded() && s.exhausted() && s.shed() {
			time.Sleep(shedPause)
		}
		s.alarmed.Store(false)
	}
	s.nextLook = time.Now().Add(lookInterval)
}

func (s *shedder) flooded() bool { return s.active.Load() > fewRequests }

func (s *shedder) exhausted() bool {
	// Pooled buffers outlive one collection.
	for range 2 {
		if runtime.GC(); readMemory().live <= s.limit/100*safePercent {
			return false
		}
	}
	return true
}

// shed closes the busiest connections, which have an eighth of the active streams, and reports whether it found any.
func (s *shedder) shed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var total, ended int64
	streams := make(map[*batchingConn]int64, len(s.clients))
	for conn, client := range s.clients {
		streams[conn] = client.active.Load()
		total += streams[conn]
	}
	if total <= fewRequests {
		return false
	}
	busiestFirst := func(a, b *batchingConn) int { return cmp.Compare(streams[b], streams[a]) }
	for _, conn := range slices.SortedFunc(maps.Keys(streams), busiestFirst) {
		if ended > total/8 {
			break
		}
		ended += streams[conn]
		s.clients[conn].evict()
		delete(s.clients, conn)
		_ = conn.Close()
	}
	s.log.Warn("closed HTTP/2 connections whose streams had used up the memory", "streams", ended)
	return true
}
