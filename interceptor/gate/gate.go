package gate

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rouse.example/rouse/internal/route"
)

// Condition says whether a gate has pods to give.
type Condition uint8

// The conditions of a gate.
const (
	// Empty: no pod is listed.
	Empty Condition = iota
	// Unreachable: pods are listed, but none accepts connections.
	Unreachable
	// Open: a pod takes requests, though it may be at its cap.
	Open
	// Failing: the source has set a Failure.
	Failing
)

// Gate is the way to the pods of one Service port. While nobody waits, taking
// and releasing a pod needs no lock.
type Gate struct {
	registry *Registry
	port     route.ServicePort

	view atomic.Pointer[view]
	// queued is len(queue), for those who hold no lock.
	queued atomic.Int64

	mu      sync.Mutex
	failure *Failure
	users   []*User
	share   int64  // this interceptor's part of the per-pod cap; 0 means no cap
	pods    []*Pod // listed, whether reachable or not
	leaving []*Pod // no longer listed, with requests in flight
	down    int    // how many of pods are backed off

	queue    queue // waiting for any pod
	pinned   int   // waiting in the queue of one pod
	watchers queue // waiting for the gate to open
	tickets  uint64

	pacer     *time.Timer // non-nil while waiters are kept back by pace alone
	interest  *time.Timer // non-nil for a while after Want
	announced bool        // what OnWaiting was last told
}

func newGate(registry *Registry, port route.ServicePort) *Gate {
	g := &Gate{registry: registry, port: port}
	g.view.Store(&view{})
	return g
}

// Port returns the Service port that the gate leads to.
func (g *Gate) Port() route.ServicePort { return g.port }

// Condition returns the gate's present condition.
func (g *Gate) Condition() Condition { return g.view.Load().condition }

// Failure returns the reason why the gate is Failing, or nil.
func (g *Gate) Failure() *Failure { return g.view.Load().failure }

// TryAcquire takes a pod if one is free and nobody waits for it, or returns nil.
func (g *Gate) TryAcquire(wish Wish) *Pod {
	if g.queued.Load() > 0 {
		return nil
	}
	v := g.view.Load()
	if p := v.bySession(wish.Session); p != nil {
		if p.queued.Load() == 0 && p.take(v.share) {
			return p
		}
		return nil
	}
	return v.takeLeastLoaded(wish.Avoid, false)
}

func (g *Gate) set(service Service) {
	backends, weight := service.Backends, 1
	switch {
	case service.Failure != nil:
		backends = nil
	case service.Address != "" && len(backends) > 0:
		weight = len(backends)
		backends = []Backend{{Address: service.Address, H2C: backends[0].H2C}}
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	known := make(map[Backend]*Pod, len(g.pods)+len(g.leaving))
	for _, p := range slices.Concat(g.pods, g.leaving) {
		known[p.Backend] = p
	}
	listed := make(map[Backend]bool, len(backends))
	g.pods, g.leaving = make([]*Pod, 0, len(backends)), nil
	for _, backend := range backends {
		if listed[backend] {
			continue
		}
		listed[backend] = true
		p := known[backend]
		if p == nil {
			p = newPod(g, backend)
		}
		delete(known, backend)
		p.listed = true
		p.weight.Store(int64(weight))
		g.pods = append(g.pods, p)
	}
	for _, p := range known {
		p.listed = false
		g.stopProbing(p)
		g.unpin(p)
		if p.load.Load() > 0 {
			g.leaving = append(g.leaving, p)
		}
	}
	g.failure = service.Failure
	g.publish()
}

func (g *Gate) inFlight(address string) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	n := 0
	for _, p := range slices.Concat(g.pods, g.leaving) {
		if p.Address == address {
			n += int(p.load.Load())
		}
	}
	return n
}

func (g *Gate) addUser(user *User) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.users = append(g.users, user)
	if user.Changed != nil {
		user.Changed(g.Condition())
	}
	if user.MaxPerPod > 0 {
		g.applyCap()
	}
}

func (g *Gate) removeUser(user *User) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.Index(g.users, user); i >= 0 {
		g.users = slices.Delete(g.users, i, i+1)
	}
	if user.MaxPerPod > 0 {
		g.applyCap()
	}
}

// applyCap works out this interceptor's share of the cap. It rounds down so
// that the shares stay within the cap, but not to 0, which would serve nothing.
func (g *Gate) applyCap() {
	var share int64
	for _, user := range g.users {
		if user.MaxPerPod > 0 {
			part := max(int64(user.MaxPerPod)/g.registry.interceptors.Load(), 1)
			if share == 0 || part < share {
				share = part
			}
		}
	}
	if share != g.share {
		g.share = share
		g.publish()
	}
}

// publish makes a change of pods, cap or failure visible, and acts on it.
func (g *Gate) publish() {
	v := newView(g.pods, g.share, g.failure)
	if g.view.Swap(v).condition != v.condition {
		for _, user := range g.users {
			if user.Changed != nil {
				user.Changed(v.condition)
			}
		}
	}
	g.dispatch()
}

// interestSpan outlasts the usual gap between a placeholder's refreshes.
const interestSpan = 30 * time.Second

// Want makes the gate count as waited for until it opens, for half a minute at
// most. It stands in for a request that was answered instead of held.
func (g *Gate) Want() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.interest != nil {
		g.interest.Reset(interestSpan)
		return
	}
	g.interest = time.AfterFunc(interestSpan, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.endInterest()
		g.announce()
	})
	g.dispatch()
}

func (g *Gate) endInterest() {
	if g.interest != nil {
		g.interest.Stop()
		g.interest = nil
	}
}

// announce tells the source when the gate starts or stops being waited for.
func (g *Gate) announce() {
	waiting := len(g.queue)+g.pinned+len(g.watchers) > 0 || g.interest != nil
	if waiting == g.announced {
		return
	}
	g.announced = waiting
	if waiting {
		g.hurryProbes()
	}
	if notify := g.registry.onWaiting.Load(); notify != nil {
		(*notify)(g.port, waiting)
	}
}
