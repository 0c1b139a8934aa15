package admit

import (
	"cmp"
	"container/list"
	"errors"
	"math"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
)

const (
	defaultFootprint = 16 << 10
	// reservedMemory is what the interceptor needs apart from requests.
	reservedMemory = 24 << 20
	minRoomBytes   = 4 << 20
	// unlimitedRoomBytes applies where the process has no memory limit.
	unlimitedRoomBytes = 1 << 30
)

var errRoomFull = errors.New("held requests have used up their share of memory or open files")

// room bounds the held requests of all routes. One route may fill it, but then
// gives up its newest seats to routes that hold less, so it crowds nobody out.
type room struct {
	maxSeats int
	maxBytes int64

	mu      sync.Mutex
	seats   int
	bytes   int64
	tenants map[*tenant]struct{} // those with seats
}

// tenant is one route's part of the room, whose mutex guards it.
type tenant struct {
	seats list.List // oldest first
	bytes int64
}

// seat is one request's part of the room.
type seat struct {
	request interface{ Unpark() }
	bytes   int64
	// taken is true from enter to leave, and routeFull says why enter refused.
	// Only the request's goroutine uses them.
	taken, routeFull bool
	evicted          atomic.Bool

	// The room's mutex guards these.
	tenant  *tenant
	element *list.Element
}

func newRoom(maxSeats int, maxBytes int64) *room {
	return &room{
		maxSeats: cmp.Or(maxSeats, seatsForOpenFiles()),
		maxBytes: cmp.Or(maxBytes, bytesForMemory(debug.SetMemoryLimit(-1))),
		tenants:  map[*tenant]struct{}{},
	}
}

// seatsForOpenFiles leaves each held request a descriptor for its pod, and as many for warm traffic.
func seatsForOpenFiles() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return math.MaxInt32
	}
	return int(min(files.Cur/3, math.MaxInt32))
}

// bytesForMemory gives held requests half of the free memory. The other half is
// for their sockets, for garbage, and for forwarding them when the pod is up.
func bytesForMemory(limit int64) int64 {
	if limit == math.MaxInt64 {
		return unlimitedRoomBytes
	}
	return max((limit-reservedMemory)/2, minRoomBytes)
}

func footprint(head *Head) int64 { return int64(cmp.Or(head.Footprint, defaultFootprint)) }

// enter seats a request, unless its route has routeLimit seats already (0: no
// limit) or no room can be made. One that returns after a failed dial has been
// let in before, and is not turned away for those who came since.
func (r *room) enter(s *seat, t *tenant, routeLimit int, returning bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !returning {
		if s.routeFull = routeLimit > 0 && t.seats.Len() >= routeLimit; s.routeFull {
			return false
		}
		if !r.makeRoom(t, s.bytes) {
			return false
		}
	}
	s.taken, s.tenant, s.element = true, t, t.seats.PushBack(s)
	s.evicted.Store(false)
	t.bytes += s.bytes
	r.bytes += s.bytes
	r.seats++
	r.tenants[t] = struct{}{}
	return true
}

// makeRoom evicts from the tenant that has most of what is short, as long as it keeps more than t gets.
func (r *room) makeRoom(t *tenant, bytes int64) bool {
	for r.seats >= r.maxSeats || r.bytes+bytes > r.maxBytes {
		share, wanted := func(t *tenant) int64 { return t.bytes }, bytes
		if r.seats >= r.maxSeats {
			share, wanted = func(t *tenant) int64 { return int64(t.seats.Len()) }, 1
		}
		largest := t
		for other := range r.tenants {
			if share(other) > share(largest) {
				largest = other
			}
		}
		if share(largest) <= share(t)+wanted {
			return false
		}
		newest, _ := largest.seats.Back().Value.(*seat)
		r.vacate(newest)
		newest.evicted.Store(true)
		newest.request.Unpark()
	}
	return true
}

// leave ends a seat. The room does not wake its request after that.
func (r *room) leave(s *seat) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.taken = false
	if s.tenant != nil {
		r.vacate(s)
	}
}

func (r *room) vacate(s *seat) {
	t := s.tenant
	t.seats.Remove(s.element)
	t.bytes -= s.bytes
	r.bytes -= s.bytes
	r.seats--
	if t.seats.Len() == 0 {
		delete(r.tenants, t)
	}
	s.tenant, s.element = nil, nil
}

func (r *room) unparkAll(t *tenant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for e := t.seats.Front(); e != nil; e = e.Next() {
		s, _ := e.Value.(*seat)
		s.request.Unpark()
	}
}
