package gate

import (
	"container/heap"
	"time"
)

// Waiter is a request's place at a gate. It can be used again after Leave,
// also at another gate.
type Waiter struct {
	// Request is woken when the wait is over.
	Request interface{ Unpark() }
	// Arrived orders the queue, so a request that comes back after a failed
	// dial keeps its place. Any clock will do that all waiters share.
	Arrived time.Duration
	Wish    Wish

	// The gate's mutex guards the rest.
	ticket   uint64 // orders equal arrivals
	in       *queue
	index    int
	pinnedTo *Pod
	granted  *Pod
	failure  *Failure
}

// Enqueue makes w wait for a pod. It is woken, perhaps before Enqueue returns,
// when it has been granted one or the gate is Failing. Leave must follow.
func (g *Gate) Enqueue(w *Waiter) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.join(&g.queue, w)
	g.queued.Store(int64(len(g.queue)))
	g.serveQueue()
	g.announce()
}

// Watch makes w wait until the gate is Open or Failing, without taking a pod. Leave must follow.
func (g *Gate) Watch(w *Waiter) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.join(&g.watchers, w)
	g.serveWatchers()
	g.announce()
}

// Leave ends w's wait. It returns the pod that w was granted, or the failure
// that it was woken for, or neither. The gate does not wake w after that.
func (g *Gate) Leave(w *Waiter) (*Pod, *Failure) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w.in != nil {
		heap.Remove(w.in, w.index)
		if w.pinnedTo != nil {
			g.dropPin(w)
		}
		g.serveQueue()
		g.announce()
	}
	p, failure := w.granted, w.failure
	w.granted, w.failure = nil, nil
	return p, failure
}

func (g *Gate) join(q *queue, w *Waiter) {
	if w.ticket == 0 {
		g.tickets++
		w.ticket = g.tickets
	}
	heap.Push(q, w)
}

// dispatch serves everybody who can be served.
func (g *Gate) dispatch() {
	if g.pinned > 0 {
		for _, p := range g.pods {
			g.servePinned(p)
		}
	}
	g.serveQueue()
	g.serveWatchers()
	g.announce()
}

func (g *Gate) serveWatchers() {
	if c := g.Condition(); c != Open && c != Failing {
		return
	}
	g.endInterest()
	for len(g.watchers) > 0 {
		dismiss(g.watchers.next(), g.failure)
	}
}

func (g *Gate) serveQueue() {
	v := g.view.Load()
	for len(g.queue) > 0 {
		w := g.queue[0]
		if v.condition == Failing {
			dismiss(g.queue.next(), g.failure)
			continue
		}
		if p := v.bySession(w.Wish.Session); p != nil {
			g.pin(g.queue.next(), p)
			continue
		}
		p := v.takeLeastLoaded(w.Wish.Avoid, true)
		if p == nil {
			g.keepPace(v)
			break
		}
		grant(g.queue.next(), p)
	}
	g.queued.Store(int64(len(g.queue)))
}

// pin moves a session to its pod's own queue, where it keeps no request for another pod waiting.
func (g *Gate) pin(w *Waiter, p *Pod) {
	w.pinnedTo = p
	heap.Push(&p.queue, w)
	g.pinned++
	p.queued.Add(1)
	g.servePinned(p)
}

func (g *Gate) servePinned(p *Pod) {
	for len(p.queue) > 0 {
		if p.pace.credit == 0 {
			g.keepPace(g.view.Load())
			return
		}
		if !p.take(g.share) {
			return
		}
		grant(g.nextPinned(p), p)
	}
}

// unpin frees the sessions that wait for a pod which is gone.
func (g *Gate) unpin(p *Pod) {
	for len(p.queue) > 0 {
		heap.Push(&g.queue, g.nextPinned(p))
	}
	g.queued.Store(int64(len(g.queue)))
}

func (g *Gate) nextPinned(p *Pod) *Waiter {
	w := p.queue.next()
	g.dropPin(w)
	return w
}

// dropPin settles the counts for a waiter that has left its pod's queue.
func (g *Gate) dropPin(w *Waiter) {
	w.pinnedTo.queued.Add(-1)
	w.pinnedTo = nil
	g.pinned--
}

func dismiss(w *Waiter, failure *Failure) {
	w.failure = failure
	w.Request.Unpark()
}

func grant(w *Waiter, p *Pod) {
	p.pace.spend()
	w.granted = p
	w.Request.Unpark()
}

// queue is a heap of waiters, the earliest arrival on top.
type queue []*Waiter

func (q *queue) next() *Waiter {
	w := (*q)[0]
	heap.Pop(q)
	return w
}

func (q *queue) Len() int { return len(*q) }

func (q *queue) Less(i, j int) bool {
	a, b := (*q)[i], (*q)[j]
	if a.Arrived != b.Arrived {
		return a.Arrived < b.Arrived
	}
	return a.ticket < b.ticket
}

func (q *queue) Swap(i, j int) {
	s := *q
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (q *queue) Push(x any) {
	w, _ := x.(*Waiter)
	w.in, w.index = q, len(*q)
	*q = append(*q, w)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	w := (*q)[last]
	w.in = nil
	(*q)[last] = nil
	if *q = (*q)[:last]; last == 0 && cap(*q) > 64 {
		*q = nil // a flood's array would otherwise stay for good
	}
	return w
}
