package gate

import (
	"crypto/sha256"
	"encoding/binary"
	"sync/atomic"
)

// Pod is a backend with its load. Whoever is given one calls Release or Unreachable, once.
type Pod struct {
	Backend
	gate    *Gate
	session Session

	// weight is the number of pods behind the address.
	weight atomic.Int64
	load   atomic.Int64
	// queued is len(queue), for those who hold no lock.
	queued atomic.Int64

	// The gate's mutex guards the rest.
	listed  bool
	queue   queue // sessions that wait for room at this pod
	pace    pace
	backoff backoff
}

// Session names a pod among those of its gate, alike on every interceptor and
// without giving its address away. The zero Session names none.
type Session uint64

func newPod(g *Gate, backend Backend) *Pod {
	identity := backend.Pod
	if identity == "" {
		identity = backend.Address
	}
	sum := sha256.Sum256([]byte(g.port.Namespace + "/" + g.port.Service + "/" + identity))
	return &Pod{Backend: backend, gate: g, session: Session(binary.BigEndian.Uint64(sum[:]) | 1), pace: firstPace()}
}

// Session returns the name under which a client can ask for this pod again.
func (p *Pod) Session() Session { return p.session }

func (p *Pod) full(load, share int64) bool {
	return share > 0 && load >= share*p.weight.Load()
}

// take adds a request to the pod's load, unless the pod is at its cap.
func (p *Pod) take(share int64) bool {
	if share == 0 {
		p.load.Add(1)
		return true
	}
	for {
		load := p.load.Load()
		if p.full(load, share) {
			return false
		}
		if p.load.CompareAndSwap(load, load+1) {
			return true
		}
	}
}

// Release ends a request at the pod, and lets the next waiter in.
func (p *Pod) Release() {
	// A waiter counts itself and then looks at the load; this does the
	// opposite, so one of the two sees the other.
	load := p.load.Add(-1)
	g := p.gate
	if g.queued.Load() == 0 && p.queued.Load() == 0 {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	p.pace.finished(load)
	g.servePinned(p)
	g.serveQueue()
	g.announce()
}
