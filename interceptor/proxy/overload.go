package proxy

import (
	"errors"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// fewRequests are never to blame for a lack of memory.
	fewRequests = 256
	// fullPercent of Go's memory limit leaves the collector room to work.
	fullPercent    = 75
	sampleInterval = 10 * time.Millisecond
)

var errMemoryFull = errors.New("open requests have used up the memory")

// overloadGuard refuses requests and connections while those that are open fill the memory.
// Descriptors bound HTTP/1 requests; nothing else bounds HTTP/2 streams.
type overloadGuard struct {
	// limit is Go's memory limit.
	limit int64
	open  atomic.Int64
	full  atomic.Bool

	mu                 sync.Mutex
	sampled, collected time.Time
}

// enter reports whether a request may be served. Either way, leave must follow.
func (g *overloadGuard) enter() bool {
	if g.open.Add(1) <= fewRequests {
		return true
	}
	if g.mu.TryLock() {
		g.sample()
		g.mu.Unlock()
	}
	return !g.full.Load()
}

func (g *overloadGuard) leave() { g.open.Add(-1) }

func (g *overloadGuard) sample() {
	now := time.Now()
	if now.Sub(g.sampled) < sampleInterval {
		return
	}
	g.sampled = now
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	full := int64(samples[0].Value.Uint64()+samples[1].Value.Uint64()) > g.limit/100*fullPercent
	g.full.Store(full)
	if full && now.Sub(g.collected) > time.Second {
		// What is live is known only after a collection, and refusals make too little garbage to cause one.
		g.collected = now
		go runtime.GC()
	}
}
