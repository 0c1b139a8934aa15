// Package gate stands between requests and the pods of one Service port. A
// Gate hands out the least loaded pod, and queues requests first come, first
// served while there is none to give.
//
// A source of pods (the cluster's EndpointSlices, or local processes) calls
// [Registry.Set]. The request path calls [Gate.TryAcquire], and [Gate.Enqueue]
// if that finds nothing.
package gate

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"rouse.example/rouse/internal/route"
)

// Backend is a pod that may take requests.
type Backend struct {
	// Address is the host and port to dial.
	Address string
	// Pod tells this pod from an earlier one at the same address. Session
	// cookies are a hash of it, so it should be hard to guess, as a UID is.
	Pod string
	// H2C says that the pod speaks HTTP/2 without TLS.
	H2C bool
}

// Service is all that a source knows of one Service port.
type Service struct {
	Backends []Backend
	// Address, if set, is dialled in place of the backends, which then only
	// say how many pods are behind it.
	Address string
	// Failure, if set, fails every request at once.
	Failure *Failure
}

// Failure says why waiting for a pod would be in vain.
type Failure struct {
	// Reason is a short, stable word that clients and metrics may show.
	Reason string
	// Detail goes to the log only.
	Detail string
}

// Reasons for a Failure.
const (
	ServiceNotFound = "service-not-found"
	PortNotFound    = "port-not-found"
	CommandFailed   = "command-failed"
)

// Options configure a Registry.
type Options struct {
	// Probe reports whether a pod that could not be dialled accepts
	// connections again. Nil opens and closes a TCP connection.
	Probe func(ctx context.Context, address string) error
}

// Registry holds a gate for each Service port that a source has set or a route has opened.
type Registry struct {
	probe        func(ctx context.Context, address string) error
	onWaiting    atomic.Pointer[func(route.ServicePort, bool)]
	interceptors atomic.Int64

	mu    sync.Mutex
	gates map[route.ServicePort]*entry
}

type entry struct {
	gate  *Gate
	set   bool
	users int
}

// NewRegistry returns a registry without gates.
func NewRegistry(options Options) *Registry {
	r := &Registry{probe: options.Probe, gates: map[route.ServicePort]*entry{}}
	if r.probe == nil {
		r.probe = connect
	}
	r.interceptors.Store(1)
	return r
}

func connect(ctx context.Context, address string) error {
	dialer := net.Dialer{Timeout: time.Second}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

// Set replaces what is known of a Service port. A backend that is listed
// again keeps its load and its back-off.
func (r *Registry) Set(port route.ServicePort, service Service) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entry(port)
	e.set = true
	e.gate.set(service)
}

// Forget undoes Set.
func (r *Registry) Forget(port route.ServicePort) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.gates[port]; e != nil {
		r.forget(e)
	}
}

// Close forgets every Service port, which ends all probing.
func (r *Registry) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.gates {
		r.forget(e)
	}
}

// SetInterceptors says how many ready interceptors share each per-pod cap.
func (r *Registry) SetInterceptors(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	count := int64(max(n, 1))
	if r.interceptors.Swap(count) == count {
		return
	}
	for _, e := range r.gates {
		e.gate.mu.Lock()
		e.gate.applyCap()
		e.gate.mu.Unlock()
	}
}

// OnWaiting sets the function that is told when a gate starts and stops being
// waited for. It runs under the gate's lock, so it must not block or call back.
func (r *Registry) OnWaiting(notify func(port route.ServicePort, waiting bool)) {
	r.onWaiting.Store(&notify)
}

// InFlight counts the requests at an address, even if it is no longer listed.
func (r *Registry) InFlight(port route.ServicePort, address string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.gates[port]; e != nil {
		return e.gate.inFlight(address)
	}
	return 0
}

// User is one route's interest in a gate.
type User struct {
	// MaxPerPod caps the requests at one pod, over all interceptors; 0 means
	// no cap. A cap describes the pod, so the lowest holds for all users.
	MaxPerPod int
	// Changed, if set, is called with the gate's condition, at once and on
	// every change. It runs under the gate's lock and must not call back.
	Changed func(Condition)
	// Refused, if set, is called in the same way whenever a probe fails while the gate is Unreachable and waited for.
	Refused func()
}

// Open returns the gate of a Service port, which lasts at least until Leave.
func (r *Registry) Open(port route.ServicePort, user *User) *Gate {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entry(port)
	e.users++
	e.gate.addUser(user)
	return e.gate
}

// Leave undoes Open.
func (r *Registry) Leave(g *Gate, user *User) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.gates[g.port]
	e.users--
	g.removeUser(user)
	r.dropIfUnused(e)
}

func (r *Registry) entry(port route.ServicePort) *entry {
	e := r.gates[port]
	if e == nil {
		e = &entry{gate: newGate(r, port)}
		r.gates[port] = e
	}
	return e
}

func (r *Registry) forget(e *entry) {
	e.set = false
	e.gate.set(Service{})
	r.dropIfUnused(e)
}

func (r *Registry) dropIfUnused(e *entry) {
	if !e.set && e.users == 0 {
		delete(r.gates, e.gate.port)
	}
}
