package demand

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/route"
)

var shop = route.Key{Namespace: "default", Name: "shop"}

// inbox collects a follower's reports.
type inbox struct {
	mu      sync.Mutex
	reports []*Report
}

func follow(t *testing.T, ms *Meters) *inbox {
	t.Helper()
	in := &inbox{}
	go func() {
		_ = ms.Follow(t.Context(), func(r *Report) error {
			in.mu.Lock()
			defer in.mu.Unlock()
			in.reports = append(in.reports, r)
			return nil
		})
	}()
	synctest.Wait()
	return in
}

// take returns the reports since the last call, after waiting for the given time.
func (in *inbox) take(after time.Duration) []*Report {
	time.Sleep(after)
	synctest.Wait()
	in.mu.Lock()
	defer in.mu.Unlock()
	reports := in.reports
	in.reports = nil
	return reports
}

func samples(reports []*Report) (all []Sample) {
	for _, r := range reports {
		all = append(all, r.Routes...)
	}
	return all
}

func last(t *testing.T, reports []*Report) Sample {
	t.Helper()
	all := samples(reports)
	require.NotEmpty(t, all)
	return all[len(all)-1]
}

func TestShortRequestBetweenTwoTicksIsMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ms := NewMeters()
		m, in := ms.Meter(shop), follow(t, ms)
		time.Sleep(100 * time.Millisecond)
		m.Begin(time.Now())
		time.Sleep(2 * time.Millisecond)
		m.End(time.Now())
		require.Equal(t,
			Sample{Namespace: "default", Name: "shop", Count: 1, Busy: 2 * time.Millisecond, IdleAt: 102 * time.Millisecond},
			last(t, in.take(Tick)))
	})
}

func TestRequestTimeSurvivesTheWrapAround(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const open = 50_000
		ms := NewMeters()
		m := ms.Meter(shop)
		for range open {
			m.Begin(time.Now())
		}
		for hours := 1; hours <= 24; hours++ {
			time.Sleep(time.Hour)
			require.Equal(t, open*time.Duration(hours)*time.Hour, m.sample(ms.uptime(time.Now())).Busy)
		}
	})
}

func TestNewsDoesNotWaitForTheTick(t *testing.T) {
	for name, starve := range map[string]func(*Meter){"held": (*Meter).Hold, "turned away": (*Meter).Miss} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ms := NewMeters()
				m, first, second := ms.Meter(shop), follow(t, ms), follow(t, ms)
				for range 3 {
					first.take(5 * time.Second)
					second.take(10 * time.Millisecond)
					m.Begin(time.Now())
					require.Equal(t, 1, last(t, first.take(0)).Open, "the first request after a quiet time")
					require.Equal(t, 1, last(t, second.take(0)).Open)

					before := last(t, first.take(2*Tick))
					starve(m)
					after := last(t, first.take(0))
					require.Equal(t, before.Held+int(before.Misses)+1, after.Held+int(after.Misses))
					if after.Held > 0 {
						m.Release()
					}
					m.End(time.Now())
				}
			})
		})
	}
}

func TestBusyRouteIsReportedOncePerTick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ms := NewMeters()
		m, in := ms.Meter(shop), follow(t, ms)
		for range 10_000 {
			m.Begin(time.Now())
			time.Sleep(time.Millisecond)
			m.End(time.Now())
		}
		reports := in.take(Tick)
		require.InDelta(t, 10*time.Second/Tick, len(reports), 3)
		require.Equal(t, 10*time.Second, last(t, reports).Busy)
	})
}

func TestIdleRoutesCostNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ms := NewMeters()
		for i := range 20_000 {
			m := ms.Meter(route.Key{Namespace: "default", Name: strconv.Itoa(i)})
			m.Begin(time.Now())
			m.End(time.Now())
		}
		ms.Meter(shop)
		in := follow(t, ms)
		require.Len(t, samples(in.take(2*time.Second)), 20_000, "the first report has the routes that were ever used")

		reports := in.take(time.Minute)
		require.Len(t, reports, 60)
		require.Empty(t, samples(reports))
		for f := range ms.followers {
			require.Empty(t, f.live)
		}
	})
}

func TestDeletedRouteIsReportedUntilItsRequestsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ms := NewMeters()
		m, in := ms.Meter(shop), follow(t, ms)
		m.Begin(time.Now())
		ms.Retain(func(route.Key) bool { return false })
		require.Equal(t, 1, last(t, in.take(time.Second)).Open)
		require.Same(t, m, ms.Meter(shop), "a route that comes back keeps its open requests")

		ms.Retain(func(route.Key) bool { return false })
		m.End(time.Now())
		require.True(t, last(t, in.take(2*time.Second)).Gone)
		require.Empty(t, ms.byKey)

		m.Begin(time.Now())
		require.Empty(t, samples(in.take(time.Second)), "a request that was routed by an old table brings nothing back")
	})
}

func TestFollowersAreCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ms := NewMeters()
		for range maxFollowers {
			follow(t, ms)
		}
		require.ErrorIs(t, ms.Follow(t.Context(), nil), ErrTooManyFollowers)
	})
}

func TestConcurrentRequestsAreAllCounted(t *testing.T) {
	ms := NewMeters()
	m := ms.Meter(shop)
	var final Sample
	followed := make(chan error)
	go func() {
		followed <- ms.Follow(context.Background(), func(r *Report) error {
			if len(r.Routes) > 0 {
				final = r.Routes[0]
			}
			return nil
		})
	}()
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range 5000 {
				now := time.Now()
				m.Begin(now)
				m.Hold()
				m.Release()
				m.End(now.Add(time.Millisecond))
			}
		})
	}
	clients.Wait()
	ms.Close()
	require.NoError(t, <-followed)
	require.Equal(t, Sample{Namespace: "default", Name: "shop", Count: 40_000, Busy: 40 * time.Second, IdleAt: final.IdleAt}, final)
}

func TestMeterDoesNotAllocate(t *testing.T) {
	ms := NewMeters()
	var meters []*Meter
	for i := range 1001 {
		meters = append(meters, ms.Meter(route.Key{Name: strconv.Itoa(i)}))
	}
	now := time.Now()
	require.Zero(t, testing.AllocsPerRun(1000, func() {
		m := meters[0]
		meters = meters[1:]
		m.Begin(now)
		m.Hold()
		m.Release()
		m.End(now)
	}))
}

func BenchmarkMeter(b *testing.B) {
	m, now := NewMeters().Meter(shop), time.Now()
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			m.Begin(now)
			m.End(now)
		}
	})
}
