package discovery

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/mirror"
	"rouse.example/rouse/internal/route"
)

// grace is how long things may be out of step before that counts: requests
// wait this long for a Service that was applied just after its route, and a
// port that no route names is kept this long for requests already on their way.
const grace = 3 * time.Second

// directory joins what is known of each Service, and publishes the backends of the ports that routes name.
type directory struct {
	watches   *watches
	config    Config
	gates     Gates
	clients   clients
	named     map[route.ServicePort]struct{}
	watchPace *rate.Limiter

	mu      sync.Mutex
	entries map[types.NamespacedName]*entry
	// wakes counts the entries whose pods are being watched.
	wakes  int
	closed bool
}

// entry is one Service, which may exist so far only in a slice's label or in a route.
type entry struct {
	name    types.NamespacedName
	service *service
	slices  sliceSet
	ports   []*publishedPort
	wake    *wake
	lookup  *lookup
}

// publishedPort is a port that has a gate.
type publishedPort struct {
	route.ServicePort
	waiting bool
	// brokenSince and unnamedSince are zero unless the port cannot be resolved, or no route names it.
	brokenSince, unnamedSince time.Time
}

func newDirectory(w *watches, config Config, gates Gates, clients clients) *directory {
	d := &directory{
		watches: w, config: config, gates: gates, clients: clients,
		entries: map[types.NamespacedName]*entry{}, watchPace: rate.NewLimiter(watchesPerSecond, watchBurst),
	}
	waiters := newWaiters()
	gates.OnWaiting(waiters.announce)
	w.tasks.Go(func() { waiters.run(w.ctx, d.setWaiting) })
	return d
}

// close makes the directory deaf to timers and watches, so that it starts no more goroutines.
func (d *directory) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
}

func (d *directory) setServices(changes []mirror.Change[service]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range changes {
		e := d.entry(c.Name)
		e.service = c.After
		d.refresh(e)
	}
}

func (d *directory) setSlices(changes []mirror.Change[slice]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	touched := map[*entry]struct{}{}
	for _, c := range changes {
		if c.Before != nil {
			e := d.entry(types.NamespacedName{Namespace: c.Name.Namespace, Name: c.Before.service})
			e.slices, touched[e] = e.slices.without(c.Before), struct{}{}
		}
		if c.After != nil {
			e := d.entry(types.NamespacedName{Namespace: c.Name.Namespace, Name: c.After.service})
			e.slices, touched[e] = e.slices.with(c.After), struct{}{}
		}
	}
	for e := range touched {
		d.refresh(e)
	}
}

// name sets the ports that routes name. Only one goroutine calls it, so it
// compares without the lock, which a wake may need meanwhile.
func (d *directory) name(ports map[route.ServicePort]struct{}) {
	for port := range ports {
		if _, known := d.named[port]; !known {
			d.editPort(port, func(_ *entry, p *publishedPort) { p.unnamedSince = time.Time{} })
		}
	}
	for port := range d.named {
		if _, kept := ports[port]; !kept {
			d.editPort(port, func(e *entry, p *publishedPort) { p.unnamedSince = d.startGrace(e) })
		}
	}
	d.named = ports
}

// hasPods reports whether a port's Service lists a pod, ready or not, that is not being stopped.
func (d *directory) hasPods(port route.ServicePort) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.entries[types.NamespacedName(port.ServiceKey())]
	return e != nil && slices.ContainsFunc(e.slices, func(s *slice) bool { return len(s.ready) > 0 || s.starting })
}

func (d *directory) setWaiting(port route.ServicePort, waiting bool) {
	d.editPort(port, func(_ *entry, p *publishedPort) { p.waiting = waiting })
}

func (d *directory) editPort(port route.ServicePort, edit func(*entry, *publishedPort)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.entry(types.NamespacedName(port.ServiceKey()))
	i := slices.IndexFunc(e.ports, func(p *publishedPort) bool { return p.ServicePort == port })
	if i < 0 {
		i = len(e.ports)
		e.ports = append(e.ports, &publishedPort{ServicePort: port, unnamedSince: time.Now().Add(-grace)})
	}
	edit(e, e.ports[i])
	d.refresh(e)
}

func (d *directory) entry(name types.NamespacedName) *entry {
	e := d.entries[name]
	if e == nil {
		e = &entry{name: name}
		d.entries[name] = e
	}
	return e
}

// startGrace returns the present time, and has the entry looked at again when the grace has passed.
func (d *directory) startGrace(e *entry) time.Time {
	now := time.Now()
	time.AfterFunc(grace, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.refresh(d.entry(e.name))
	})
	return now
}

// refresh acts on an entry's present state.
func (d *directory) refresh(e *entry) {
	if d.closed {
		return
	}
	e.ports = slices.DeleteFunc(e.ports, func(p *publishedPort) bool {
		unused := !p.waiting && !p.unnamedSince.IsZero() && time.Since(p.unnamedSince) >= grace
		if unused {
			d.gates.Forget(p.ServicePort)
		}
		return unused
	})
	d.adjustLookup(e)
	if len(e.ports) == 0 && e.wake == nil {
		if e.service == nil && len(e.slices) == 0 {
			delete(d.entries, e.name)
		}
		return
	}
	listed := e.slices.pods()
	d.adjustWake(e, listed)
	for _, p := range e.ports {
		d.gates.Set(p.ServicePort, d.describe(e, p, listed))
	}
}

func (d *directory) describe(e *entry, p *publishedPort, listed map[string]bool) gate.Service {
	port, failure := e.service.resolve(p.ServicePort, d.config.AllowExternalNames)
	if failure != nil {
		if p.brokenSince.IsZero() {
			p.brokenSince = d.startGrace(e)
		}
		if time.Since(p.brokenSince) < grace {
			return gate.Service{}
		}
		return gate.Service{Failure: failure}
	}
	p.brokenSince = time.Time{}

	if e.lookup != nil {
		return gate.Service{Backends: e.lookup.backends(port)}
	}
	byPod := e.wake.backends(port, e.service.ipv6)
	for _, s := range e.slices {
		number := s.portNumber(port)
		for _, endpoint := range s.ready {
			if _, seen := byPod[endpoint.pod]; number != 0 && listed[endpoint.pod] && (!seen || endpoint.ip.Is6() == e.service.ipv6) {
				byPod[endpoint.pod] = port.backend(endpoint.ip, number, e.service.salt+endpoint.pod)
			}
		}
	}
	described := gate.Service{Backends: slices.Collect(maps.Values(byPod))}
	// A headless Service's name leads straight to its pods, for a mesh too.
	if !d.config.DirectPodRouting && e.service.clusterIP.IsValid() {
		described.Address = joinAddress(e.service.clusterIP, port.number)
	}
	return described
}

// update changes an entry on behalf of one of its goroutines, unless that has been stopped meanwhile.
func (d *directory) update(ctx context.Context, e *entry, change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if ctx.Err() == nil {
		change()
		d.refresh(e)
	}
}
