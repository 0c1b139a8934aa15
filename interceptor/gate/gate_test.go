package gate_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/route"
)

var port = route.ServicePort{Namespace: "shop", Service: "cart", Port: 80}

type fixture struct {
	*gate.Gate
	registry  *gate.Registry
	listening atomic.Bool
	probes    atomic.Int64
}

func newFixture(tb testing.TB, maxPerPod, pods int) *fixture {
	f := &fixture{}
	f.registry = gate.NewRegistry(gate.Options{Probe: func(context.Context, string) error {
		f.probes.Add(1)
		if f.listening.Load() {
			return nil
		}
		return errors.New("refused")
	}})
	tb.Cleanup(f.registry.Close)
	f.Gate = f.registry.Open(port, &gate.User{MaxPerPod: maxPerPod})
	f.list(pods)
	return f
}

func backends(n int) []gate.Backend {
	var all []gate.Backend
	for i := range n {
		all = append(all, gate.Backend{Address: "pod" + strconv.Itoa(i) + ":80", Pod: "uid" + strconv.Itoa(i)})
	}
	return all
}

func (f *fixture) list(pods int) { f.registry.Set(port, gate.Service{Backends: backends(pods)}) }

// fill takes pods until none has room, and returns them.
func (f *fixture) fill() []*gate.Pod {
	var taken []*gate.Pod
	for p := f.TryAcquire(gate.Wish{}); p != nil; p = f.TryAcquire(gate.Wish{}) {
		taken = append(taken, p)
	}
	return taken
}

type waiter struct {
	gate.Waiter
	woken chan struct{}
}

func newWaiter(arrived int, wish gate.Wish) *waiter {
	w := &waiter{woken: make(chan struct{}, 1)}
	w.Request, w.Arrived, w.Wish = w, time.Duration(arrived), wish
	return w
}

func (w *waiter) Unpark()       { w.woken <- struct{}{} }
func (w *waiter) isWoken() bool { return len(w.woken) > 0 }

func (f *fixture) enqueue(arrived int, wish gate.Wish) *waiter {
	w := newWaiter(arrived, wish)
	f.Enqueue(&w.Waiter)
	return w
}

func (f *fixture) granted(t *testing.T, w *waiter) *gate.Pod {
	t.Helper()
	require.True(t, w.isWoken(), "the waiter was not woken")
	p, _ := f.Leave(&w.Waiter)
	require.NotNil(t, p)
	return p
}

func TestLoadSpreadsEvenly(t *testing.T) {
	for _, test := range []struct{ pods, slack int }{{1, 0}, {2, 0}, {20, 0}, {32, 0}, {1000, 3}} {
		t.Run(strconv.Itoa(test.pods), func(t *testing.T) {
			f := newFixture(t, 0, test.pods)
			load := map[string]int{}
			for range 10 * test.pods {
				load[f.TryAcquire(gate.Wish{}).Address]++
			}
			require.Len(t, load, test.pods)
			for _, n := range load {
				assert.LessOrEqual(t, n, 10+test.slack)
			}
		})
	}
}

func TestTiesAreBrokenEvenlyBesideABusyPod(t *testing.T) {
	f := newFixture(t, 0, 5)
	busy := f.TryAcquire(gate.Wish{})
	chosen := map[*gate.Pod]int{}
	for range 40_000 {
		p := f.TryAcquire(gate.Wish{})
		chosen[p]++
		p.Release()
	}
	assert.NotContains(t, chosen, busy)
	for _, n := range chosen {
		assert.InDelta(t, 10_000, n, 1000) // Over eleven standard deviations.
	}
}

func TestAvoidedPodIsTheLastResort(t *testing.T) {
	f := newFixture(t, 2, 2)
	avoided := f.TryAcquire(gate.Wish{})
	avoided.Release()
	wish := gate.Wish{Avoid: avoided}
	assert.NotSame(t, avoided, f.TryAcquire(wish))
	assert.NotSame(t, avoided, f.TryAcquire(wish))
	assert.Same(t, avoided, f.TryAcquire(wish))
}

func TestWaitersAreServedInOrderOfArrival(t *testing.T) {
	f := newFixture(t, 1, 0)
	waiters := map[int]*waiter{}
	for _, arrived := range []int{3, 1, 4, 0, 2} {
		waiters[arrived] = f.enqueue(arrived, gate.Wish{})
	}
	f.Leave(&waiters[1].Waiter)
	f.list(1)
	for _, arrived := range []int{0, 2, 3, 4} {
		assert.Nil(t, f.TryAcquire(gate.Wish{}), "a newcomer passed the queue")
		f.granted(t, waiters[arrived]).Release()
	}
	assert.False(t, waiters[1].isWoken())
	assert.NotNil(t, f.TryAcquire(gate.Wish{}))
}

func TestCapIsSplitAmongInterceptors(t *testing.T) {
	for _, test := range []struct{ limit, interceptors, share int }{{40, 1, 40}, {40, 3, 13}, {1, 3, 1}, {40, 0, 40}} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			f := newFixture(t, test.limit, 2)
			f.registry.SetInterceptors(test.interceptors)
			assert.Len(t, f.fill(), 2*test.share)
		})
	}
}

func TestLowestCapOfAGatesUsersHolds(t *testing.T) {
	f := newFixture(t, 5, 1)
	strict := &gate.User{MaxPerPod: 2}
	f.registry.Open(port, strict)
	require.Len(t, f.fill(), 2)
	w := f.enqueue(0, gate.Wish{})
	assert.False(t, w.isWoken())
	f.registry.Leave(f.Gate, strict)
	f.granted(t, w)
}

func TestServiceAddressStandsForAllPods(t *testing.T) {
	f := newFixture(t, 2, 0)
	f.registry.Set(port, gate.Service{Address: "cart.shop:80"})
	assert.Equal(t, gate.Empty, f.Condition())
	f.registry.Set(port, gate.Service{Address: "cart.shop:80", Backends: backends(3)})
	taken := f.fill()
	require.Len(t, taken, 6)
	assert.Equal(t, "cart.shop:80", taken[5].Address)
}

func TestPodKeepsItsLoadAcrossListings(t *testing.T) {
	f := newFixture(t, 2, 1)
	taken := f.fill()
	f.list(0)
	assert.Equal(t, 2, f.registry.InFlight(port, "pod0:80"))
	f.registry.Set(port, gate.Service{Backends: append(backends(1), backends(1)...)})
	assert.Empty(t, f.fill())
	taken[0].Release()
	assert.Len(t, f.fill(), 1)
}

func TestFailureReachesWaitersEvenIfItIsOverAtOnce(t *testing.T) {
	f := newFixture(t, 0, 0)
	queued, watching := f.enqueue(0, gate.Wish{}), newWaiter(0, gate.Wish{})
	f.Watch(&watching.Waiter)
	failure := &gate.Failure{Reason: gate.CommandFailed}
	f.registry.Set(port, gate.Service{Failure: failure})
	f.list(0)
	for _, w := range []*waiter{queued, watching} {
		require.True(t, w.isWoken())
		p, got := f.Leave(&w.Waiter)
		assert.Nil(t, p)
		assert.Same(t, failure, got)
	}
}

func TestSessionWaitsForItsPodAndBlocksNobody(t *testing.T) {
	f := newFixture(t, 1, 2)
	taken := f.fill()
	wish := gate.Wish{Session: taken[0].Session()}
	sticky, other := f.enqueue(0, wish), f.enqueue(1, gate.Wish{})
	taken[1].Release()
	assert.False(t, sticky.isWoken())
	f.granted(t, other).Release()
	assert.Nil(t, f.TryAcquire(wish))
	taken[0].Release()
	assert.Same(t, taken[0], f.granted(t, sticky))
}

func TestSessionMovesWhenItsPodGoes(t *testing.T) {
	f := newFixture(t, 1, 1)
	first := f.fill()[0]
	f.list(3)
	sticky := f.enqueue(0, gate.Wish{Session: first.Session()})
	assert.False(t, sticky.isWoken())
	f.registry.Set(port, gate.Service{Backends: backends(3)[1:]})
	assert.NotSame(t, first, f.granted(t, sticky))
}

func TestSessionsAgreeAcrossInterceptorsButNotServices(t *testing.T) {
	a, b := newFixture(t, 0, 1), newFixture(t, 0, 1)
	session := a.TryAcquire(gate.Wish{}).Session()
	assert.Equal(t, session, b.TryAcquire(gate.Wish{}).Session())
	elsewhere := route.ServicePort{Namespace: "bank", Service: "cart", Port: 80}
	b.registry.Set(elsewhere, gate.Service{Backends: backends(1)})
	assert.NotEqual(t, session, b.registry.Open(elsewhere, &gate.User{}).TryAcquire(gate.Wish{}).Session())
}

func TestUnreachablePodIsProbedEverMoreRarelyUntilSomebodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0, 1)
		f.TryAcquire(gate.Wish{}).Unreachable()
		f.list(1)
		time.Sleep(time.Minute)
		assert.Equal(t, gate.Unreachable, f.Condition())
		assert.Less(t, f.probes.Load(), int64(20))

		f.listening.Store(true)
		w := f.enqueue(0, gate.Wish{})
		time.Sleep(30 * time.Millisecond)
		f.granted(t, w)
		before := f.probes.Load()
		time.Sleep(time.Minute)
		assert.Equal(t, before, f.probes.Load())
	})
}

func TestProbingEndsWithThePod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0, 1)
		f.TryAcquire(gate.Wish{}).Unreachable()
		f.list(0)
		time.Sleep(time.Minute)
		assert.Zero(t, f.probes.Load())
	})
}

func TestProbesOfManyPodsShareOneRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 1, 1000)
		for _, p := range f.fill() {
			p.Unreachable()
		}
		f.enqueue(0, gate.Wish{})
		time.Sleep(10 * time.Second)
		assert.Less(t, f.probes.Load(), int64(5000))
	})
}

func TestSourceIsToldWhenWaitingStartsAndStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0, 0)
		told := make(chan bool, 10)
		f.registry.OnWaiting(func(_ route.ServicePort, waiting bool) { told <- waiting })
		expect := func(waiting bool) {
			t.Helper()
			synctest.Wait()
			require.Len(t, told, 1)
			assert.Equal(t, waiting, <-told)
		}

		first, second := f.enqueue(0, gate.Wish{}), f.enqueue(1, gate.Wish{})
		f.Leave(&first.Waiter)
		expect(true)
		f.Leave(&second.Waiter)
		expect(false)

		f.Want()
		expect(true)
		time.Sleep(time.Minute)
		expect(false)

		f.Want()
		expect(true)
		f.list(1)
		expect(false)
	})
}

// A lost wake-up leaves a goroutine blocked, which fails the bubble.
func TestNoWaiterIsLostAndNoCapPassedUnderChurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 2
		f := newFixture(t, limit, 3)
		f.listening.Store(true)
		var loads sync.Map
		var clients sync.WaitGroup
		for client := range 16 {
			clients.Go(func() {
				var wish gate.Wish
				for i := range 1000 {
					p := f.TryAcquire(wish)
					if p == nil {
						w := f.enqueue(i, wish)
						<-w.woken
						p, _ = f.Leave(&w.Waiter)
					}
					counter, _ := loads.LoadOrStore(p, new(atomic.Int64))
					load, _ := counter.(*atomic.Int64)
					assert.LessOrEqual(t, load.Add(1), int64(limit))
					if client%2 == 0 {
						wish.Session = p.Session()
					}
					if i%50 == client {
						f.list(1 + (i/50+client)%4)
						time.Sleep(time.Millisecond)
					}
					load.Add(-1)
					if i%97 == client {
						p.Unreachable()
					} else {
						p.Release()
					}
				}
			})
		}
		clients.Wait()
		for _, backend := range backends(4) {
			assert.Zero(t, f.registry.InFlight(port, backend.Address))
		}
	})
}

func BenchmarkChoice(b *testing.B) {
	for _, pods := range []int{1, 20, 1000} {
		b.Run("busy-pods="+strconv.Itoa(pods), func(b *testing.B) {
			f := newFixture(b, 0, pods)
			for range 4 * pods {
				f.TryAcquire(gate.Wish{})
			}
			b.ReportAllocs()
			for b.Loop() {
				f.TryAcquire(gate.Wish{}).Release()
			}
		})
	}
}

// BenchmarkFullPods is the turn of one waiter while all pods are at their cap.
func BenchmarkFullPods(b *testing.B) {
	for _, pods := range []int{1, 20, 1000} {
		b.Run("pods="+strconv.Itoa(pods), func(b *testing.B) {
			f := newFixture(b, 1, pods)
			p, w := f.fill()[0], newWaiter(0, gate.Wish{})
			for b.Loop() {
				f.Enqueue(&w.Waiter)
				p.Release()
				<-w.woken
				p, _ = f.Leave(&w.Waiter)
			}
		})
	}
}

func BenchmarkSet(b *testing.B) {
	for _, pods := range []int{10, 100, 1000} {
		b.Run("pods="+strconv.Itoa(pods), func(b *testing.B) {
			f, service := newFixture(b, 0, pods), gate.Service{Backends: backends(pods)}
			for b.Loop() {
				f.registry.Set(port, service)
			}
		})
	}
}
