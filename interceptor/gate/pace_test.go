package gate_test

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/gate"
)

func TestSlowRequestsAreLetOutInGrowingSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0, 0)
		for i := range 5000 {
			f.enqueue(i, gate.Wish{})
		}
		f.list(1)
		time.Sleep(time.Millisecond)
		assert.LessOrEqual(t, f.registry.InFlight(port, "pod0:80"), 5, "more than the smallest backlog")
		for range 83 {
			before := f.registry.InFlight(port, "pod0:80")
			time.Sleep(5 * time.Millisecond)
			assert.LessOrEqual(t, f.registry.InFlight(port, "pod0:80")-before, 64)
		}
		assert.Equal(t, 5000, f.registry.InFlight(port, "pod0:80"))
	})
}

func TestQuickPodThatPausesIsNotBuried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0, 0)
		var waiters []*waiter
		for i := range 5000 {
			waiters = append(waiters, f.enqueue(i, gate.Wish{}))
		}
		f.list(1)
		for _, w := range waiters[:1000] {
			f.granted(t, w).Release()
		}
		connections := f.registry.InFlight(port, "pod0:80")
		assert.LessOrEqual(t, connections, 64)
		time.Sleep(100 * time.Millisecond)
		assert.Less(t, f.registry.InFlight(port, "pod0:80")-connections, 128)
		time.Sleep(time.Second)
		assert.Equal(t, 4000, f.registry.InFlight(port, "pod0:80"), "the rest were slow requests after all")
	})
}

// After any history, and with no request finishing, the slowest pace is 4 requests in 5 ms.
func TestPaceNeverStalls(t *testing.T) {
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			f := newFixture(t, 0, 1)
			f.listening.Store(true)
			var waiters []*waiter
			var wishes [2]gate.Wish // none, and a session
			// collect takes the woken waiters out of line, and lets that many of their requests finish.
			collect := func(finishing int) {
				synctest.Wait()
				var rest []*waiter
				for _, w := range waiters {
					if !w.isWoken() {
						rest = append(rest, w)
						continue
					}
					p := f.granted(t, w)
					wishes[1].Session = p.Session()
					if finishing--; finishing == 0 {
						p.Unreachable()
					} else if finishing > 0 {
						p.Release()
					}
				}
				waiters = rest
			}
			for step := range 20 {
				for range random.IntN(300) {
					waiters = append(waiters, f.enqueue(step, wishes[random.IntN(2)]))
				}
				collect(random.IntN(400))
				if random.IntN(4) == 0 {
					f.list(1 + random.IntN(3))
				}
				time.Sleep(time.Duration(random.IntN(8)) * time.Millisecond)
			}

			time.Sleep(200 * time.Millisecond) // for the probes
			for i := range 200 {
				waiters = append(waiters, f.enqueue(20+i, wishes[random.IntN(2)]))
			}
			for collect(0); len(waiters) > 0; {
				before := len(waiters)
				time.Sleep(10 * time.Millisecond)
				collect(0)
				require.LessOrEqual(t, len(waiters), max(before-8, 0), "seed %d", seed)
			}
		})
	}
}
