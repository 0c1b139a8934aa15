package telemetry

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/internal/route"
)

// routeStats is all that is counted for one route.
type routeStats struct {
	telemetry *Telemetry
	key       route.Key
	state     func() admit.State
	started   time.Time
	// labels are the route's labels as Prometheus reads them.
	labels string

	requests   series[requestKind, histogram]
	coldStarts series[admit.ColdStart, histogram]
	reasons    tally[admit.Reason]
	rejections atomic.Uint64
	wakes      series[struct{}, histogram]
	lastWake   atomic.Int64
}

// requestKind holds the labels of a request, packed for a quick comparison.
type requestKind struct {
	code   uint16
	method uint8 // an index of methods
	cold   bool
}

// maxRequestKinds bounds a route's series when an app answers with any code that
// it is asked for. Further requests are counted by the class of their code alone.
const maxRequestKinds = 100

// otherMethod is the index that stands for all methods that are not standard.
const otherMethod = len(methods) - 1

var methods = [...]string{
	http.MethodGet, http.MethodPost, http.MethodHead, http.MethodPut, http.MethodDelete,
	http.MethodPatch, http.MethodOptions, http.MethodConnect, http.MethodTrace, "_OTHER",
}

func methodIndex(method string) uint8 {
	if i := slices.Index(methods[:], method); i >= 0 {
		return uint8(i)
	}
	return uint8(otherMethod)
}

// Finished counts and logs a request.
func (s *routeStats) Finished(ex admit.Exchange, record *admit.Record) {
	kind := requestKind{code: uint16(record.Status), method: methodIndex(record.Method), cold: record.ColdStart != admit.Warm}
	durations := s.requests.find(kind)
	if durations == nil {
		if len(s.requests.all()) >= maxRequestKinds {
			kind.code, kind.method = kind.code/100*100, uint8(otherMethod)
		}
		durations = s.requests.of(kind)
	}
	durations.observe(record.Duration)
	if kind.cold {
		s.coldStarts.of(record.ColdStart).observe(record.Waited)
	}
	if record.Reason != "" {
		s.reasons.of(record.Reason).Add(1)
	}
	if record.Overflowed {
		s.rejections.Add(1)
	}
	if log := s.telemetry.accessLog; log != nil && ex != nil {
		log.write(ex, record)
	}
}

// Woke counts a wake.
func (s *routeStats) Woke(took time.Duration) {
	s.wakes.of(struct{}{}).observe(took)
	s.lastWake.Store(int64(took))
}

// Close ends the route's series.
func (s *routeStats) Close() { s.telemetry.forget(s) }

// series is a small map that only grows, and is read without a lock.
type series[K comparable, V any] struct {
	entries atomic.Pointer[[]entry[K, V]]
	adding  sync.Mutex
}

type entry[K comparable, V any] struct {
	key   K
	value *V
}

// tally is a counter for each key.
type tally[K comparable] = series[K, atomic.Uint64]

func (s *series[K, V]) all() []entry[K, V] {
	if entries := s.entries.Load(); entries != nil {
		return *entries
	}
	return nil
}

func (s *series[K, V]) find(key K) *V {
	for _, e := range s.all() {
		if e.key == key {
			return e.value
		}
	}
	return nil
}

// of returns the key's value, which it adds if need be.
func (s *series[K, V]) of(key K) *V {
	if value := s.find(key); value != nil {
		return value
	}
	s.adding.Lock()
	defer s.adding.Unlock()
	value := s.find(key)
	if value == nil {
		value = new(V)
		entries := append(slices.Clip(s.all()), entry[K, V]{key, value})
		s.entries.Store(&entries)
	}
	return value
}

// bounds are the upper ends of the add-on's buckets.
var bounds = [...]time.Duration{
	5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 75 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond, 750 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 7500 * time.Millisecond, 10 * time.Second,
	15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute,
}

type histogram struct {
	// micros is the sum. In nanoseconds, 10,000 open streams would overflow it in three weeks.
	micros atomic.Uint64
	// buckets are not cumulative; the last has no upper end.
	buckets [len(bounds) + 1]atomic.Uint64
}

func (h *histogram) observe(d time.Duration) {
	i := 0
	for i < len(bounds) && d > bounds[i] {
		i++
	}
	h.buckets[i].Add(1)
	h.micros.Add(uint64((d + time.Microsecond/2) / time.Microsecond))
}

func (h *histogram) seconds() float64 { return float64(h.micros.Load()) / 1e6 }

func (h *histogram) count() uint64 {
	var n uint64
	for i := range h.buckets {
		n += h.buckets[i].Load()
	}
	return n
}
