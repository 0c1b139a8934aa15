// Package demand measures what each route is asked to do, and carries the
// measurements from the interceptors to the operators.
//
// An interceptor keeps a [Meter] for each route in [Meters], which turns them
// into a series of [Report]s: in process through [Meters.Follow], or over HTTP
// through [Meters.Register] and [Client.Follow].
package demand

import (
	"sync"
	"sync/atomic"
	"time"

	"rouse.example/rouse/internal/route"
)

const (
	// openBits is the part of Meter.load that counts open requests: four million.
	openBits = 22
	openMask = 1<<openBits - 1
	// resolution is the unit of time in the rest of Meter.load.
	resolution = 100 * time.Microsecond
)

// Meter counts one route's requests. Its methods are safe for concurrent use
// and never allocate. They take a lock only to announce news: the first request
// after a quiet second, or the first in a tick that finds no pod.
type Meter struct {
	// load packs the number of open requests with the sum of all end times less
	// the sum of all begin times, so that one atomic read gives request-seconds.
	load  atomic.Uint64
	count atomic.Uint64
	// followed says that every follower will look at this meter on its next tick.
	followed atomic.Bool
	// alerted says that the lack of a pod has been announced in this tick.
	alerted atomic.Bool

	held             atomic.Int64
	misses, refusals atomic.Uint64
	idleAt           atomic.Int64

	key    route.Key
	meters *Meters
	// queued and retired are guarded by meters.mu.
	queued, retired bool

	mu sync.Mutex
	// busy extends the request time in load, last read as area, past its wrap-around.
	busy         time.Duration
	area         uint64
	wake, wokeAt time.Duration
}

// Begin counts a request, which is open until End.
func (m *Meter) Begin(now time.Time) {
	m.count.Add(1)
	m.load.Add(1 - stamp(m.meters.uptime(now)))
	if !m.followed.Load() && m.followed.CompareAndSwap(false, true) {
		m.meters.announce(m)
	}
}

// End closes a request.
func (m *Meter) End(now time.Time) {
	uptime := m.meters.uptime(now)
	if m.load.Add(stamp(uptime)-1)&openMask == 0 {
		m.idleAt.Store(int64(uptime))
	}
}

// Hold marks an open request as waiting for a pod, until Release. A route whose
// open requests are all held is starved.
func (m *Meter) Hold() {
	m.held.Add(1)
	m.alert()
}

// Release ends a Hold.
func (m *Meter) Release() { m.held.Add(-1) }

// Miss records that an open request found no pod and is answered without being
// held, by a placeholder for instance.
func (m *Meter) Miss() {
	m.misses.Add(1)
	m.alert()
}

// Refused records that a ready pod did not accept a connection that a request needed.
func (m *Meter) Refused() { m.refusals.Add(1) }

// Woke records a wake that has just ended. A request must be open.
func (m *Meter) Woke(now time.Time, took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wake, m.wokeAt = took, m.meters.uptime(now)
}

// Open returns the number of requests that are held or in flight.
func (m *Meter) Open() int { return int(m.load.Load() & openMask) }

// Held returns the number of requests that wait for a pod.
func (m *Meter) Held() int { return int(m.held.Load()) }

func (m *Meter) alert() {
	if !m.alerted.Load() && m.alerted.CompareAndSwap(false, true) {
		m.meters.announce(m)
	}
}

func (m *Meter) sample(uptime time.Duration) Sample {
	m.mu.Lock()
	defer m.mu.Unlock()
	load := m.load.Load()
	open := load & openMask
	area := load - open + open*stamp(uptime)
	m.busy += time.Duration(int64(area-m.area)>>openBits) * resolution //nolint:gosec // The difference is signed.
	m.area = area
	return Sample{
		Namespace: m.key.Namespace,
		Name:      m.key.Name,
		Open:      int(open),
		Held:      min(m.Held(), int(open)),
		Count:     m.count.Load(),
		Busy:      m.busy,
		Misses:    m.misses.Load(),
		Refusals:  m.refusals.Load(),
		IdleAt:    time.Duration(m.idleAt.Load()),
		Wake:      m.wake,
		WokeAt:    m.wokeAt,
	}
}

// stamp places a time in the upper part of Meter.load.
func stamp(uptime time.Duration) uint64 {
	return uint64(uptime/resolution) << openBits //nolint:gosec // The sums wrap around by design.
}
