package proxy

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"rouse.example/rouse/interceptor/socket"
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
	// http1Calls counts the streams with an HTTP/1.1 backend. All of them may fill a read buffer at once.
	http1Calls atomic.Int64
	inUse      atomic.Int64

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
	return !g.full()
}

func (g *overloadGuard) leave() { g.open.Add(-1) }

func (g *overloadGuard) full() bool {
	return g.inUse.Load()+g.http1Calls.Load()*socket.ReadSize > g.limit/100*fullPercent
}

func (g *overloadGuard) sample() {
	now := time.Now()
	if now.Sub(g.sampled) < sampleInterval {
		return
	}
	g.sampled = now
	g.inUse.Store(readMemory().live)
	if g.full() && now.Sub(g.collected) > time.Second {
		// What is live is known only after a collection, and refusals make too little garbage to cause one.
		g.collected = now
		go runtime.GC()
	}
}
