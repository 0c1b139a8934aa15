package demand

import (
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"rouse.example/rouse/internal/route"
)

// Meters holds one interceptor's meters.
type Meters struct {
	instance string
	started  time.Time
	closed   chan struct{}
	close    sync.Once

	mu    sync.Mutex
	byKey map[route.Key]*Meter
	// news has room for every meter, so announcing one never allocates.
	news      []*Meter
	followers map[*follower]struct{}
}

// NewMeters returns an empty set of meters.
func NewMeters() *Meters {
	return &Meters{
		instance:  rand.Text(),
		started:   time.Now(),
		closed:    make(chan struct{}),
		byKey:     map[route.Key]*Meter{},
		followers: map[*follower]struct{}{},
	}
}

// Meter returns a route's meter, which it makes if need be. Call it when the
// route table changes, not for each request.
func (ms *Meters) Meter(key route.Key) *Meter {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.byKey[key]
	if m == nil {
		m = &Meter{key: key, meters: ms}
		ms.byKey[key] = m
		ms.news = slices.Grow(ms.news, max(0, len(ms.byKey)-len(ms.news)))
	}
	m.retired = false
	return m
}

// Retain forgets the routes that keep rejects, each once its open requests have ended.
func (ms *Meters) Retain(keep func(route.Key) bool) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.spreadNews()
	for key, m := range ms.byKey {
		m.retired = !keep(key)
		ms.dropIfDone(m)
	}
}

// Followed reports whether anybody receives the reports.
func (ms *Meters) Followed() bool {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return len(ms.followers) > 0
}

// InUse returns the routes that have had an open request since a time.
func (ms *Meters) InUse(since time.Time) (keys []route.Key) {
	from := max(ms.uptime(since), 0)
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for key, m := range ms.byKey {
		if m.Open() > 0 || time.Duration(m.idleAt.Load()) > from {
			keys = append(keys, key)
		}
	}
	return keys
}

// Close sends each follower a final report and ends its stream. Call it when
// the last request has ended, so that operators do not take the exit for silence.
func (ms *Meters) Close() {
	ms.close.Do(func() { close(ms.closed) })
}

func (ms *Meters) uptime(now time.Time) time.Duration { return now.Sub(ms.started) }

// announce has every follower report m at once.
func (ms *Meters) announce(m *Meter) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m.queued || ms.byKey[m.key] != m {
		return
	}
	m.queued = true
	ms.news = append(ms.news, m)
	for f := range ms.followers {
		select {
		case f.alarm <- struct{}{}:
		default:
		}
	}
}

// spreadNews hands the announced meters to every follower. The caller holds mu.
func (ms *Meters) spreadNews() {
	for _, m := range ms.news {
		m.queued = false
		if ms.byKey[m.key] != m {
			continue
		}
		for f := range ms.followers {
			f.inbox[m.key] = m
		}
	}
	clear(ms.news)
	ms.news = ms.news[:0]
}

// dropIfDone forgets a deleted route that has no open request. The caller holds mu.
func (ms *Meters) dropIfDone(m *Meter) {
	if !m.retired || m.Open() > 0 || ms.byKey[m.key] != m {
		return
	}
	delete(ms.byKey, m.key)
	if m.count.Load() == 0 {
		return
	}
	for f := range ms.followers {
		f.inbox[m.key] = nil
	}
}
