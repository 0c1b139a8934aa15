package scaling

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/route"
)

const poll = 15 * time.Second

func key(name string) route.Key { return route.Key{Namespace: "default", Name: name} }

// bench joins real meters to a ledger.
type bench struct {
	t      *testing.T
	ledger *Ledger
	listed []Interceptor

	mu   sync.Mutex
	news map[string]News
}

func onBench(t *testing.T, test func(*bench)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t, news: map[string]News{}}
		b.restart()
		test(b)
		time.Sleep(time.Second)
	})
}

func (b *bench) restart() {
	b.ledger, b.listed = NewLedger(time.Now()), nil
	b.ledger.Listen(func(key route.Key, news News) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.news[key.Name] |= news
	})
}

func (b *bench) takeNews() map[string]News {
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	news := b.news
	b.news = map[string]News{}
	return news
}

func (b *bench) route(name string, scaling route.Scaling, dependsOn ...string) {
	r := &route.Route{Key: key(name), Kind: route.InterceptorRoute, Scaling: scaling}
	for _, dependency := range dependsOn {
		r.DependsOn = append(r.DependsOn, route.Dependency{Name: dependency})
	}
	b.ledger.SetRoute(time.Now(), r)
}

func (b *bench) list(interceptors ...Interceptor) {
	b.listed = interceptors
	b.ledger.SetInterceptors(time.Now(), interceptors)
}

// connect follows meters until the returned function is called.
func (b *bench) connect(address string, meters *demand.Meters) (disconnect func()) {
	ctx, cancel := context.WithCancel(b.t.Context())
	ledger := b.ledger
	go func() {
		_ = meters.Follow(ctx, func(r *demand.Report) error {
			ledger.Record(time.Now(), address, r)
			return nil
		})
		ledger.Disconnected(time.Now(), address)
	}()
	synctest.Wait()
	return func() {
		cancel()
		time.Sleep(5 * time.Millisecond)
	}
}

// interceptor starts, lists and follows an interceptor.
func (b *bench) interceptor(address string) (*demand.Meters, func()) {
	meters := demand.NewMeters()
	b.list(append(b.listed, Interceptor{Address: address, Ready: true})...)
	return meters, b.connect(address, meters)
}

func (b *bench) demand(name string) *Demand {
	synctest.Wait()
	d := b.ledger.Demand(time.Now(), route.InterceptorRoute, key(name))
	return &d
}

func (b *bench) verdict(name string) Verdict { return b.demand(name).Verdict(time.Now(), poll) }

func times(n int, do func()) {
	for range n {
		do()
	}
}

func begin(m *demand.Meter, n int) { times(n, func() { m.Begin(time.Now()) }) }
func end(m *demand.Meter, n int)   { times(n, func() { m.End(time.Now()) }) }

func request(m *demand.Meter, takes time.Duration) {
	begin(m, 1)
	time.Sleep(takes)
	end(m, 1)
}

var (
	byConcurrency = route.Scaling{Concurrency: 10}
	byRate        = route.Scaling{Rate: 10, Window: time.Minute, Granularity: time.Second}
)

func TestRouteIsActiveUntilAPollAfterItsLastRequest(t *testing.T) {
	onBench(t, func(b *bench) {
		b.route("shop", byConcurrency)
		meters, _ := b.interceptor("a")
		require.Equal(b.t, Idle, b.verdict("shop"))
		m := meters.Meter(key("shop"))
		begin(m, 1)
		time.Sleep(40 * time.Second)
		require.Equal(b.t, Active, b.verdict("shop"))
		require.InDelta(b.t, 1, b.demand("shop").Mean.Concurrency, 0)
		end(m, 1)
		time.Sleep(poll)
		require.Equal(b.t, Active, b.verdict("shop"))
		require.Equal(b.t, Active, b.verdict("shop"), "reading resets nothing")
		time.Sleep(2 * demand.Tick)
		require.Equal(b.t, Idle, b.verdict("shop"))
	})
}

func TestSteadyConcurrencyReadsExactlyAtAnyMoment(t *testing.T) {
	onBench(t, func(b *bench) {
		b.route("shop", byConcurrency)
		for address, open := range map[string]int{"a": 7, "b": 12, "c": 1} {
			time.Sleep(77 * time.Millisecond)
			meters, _ := b.interceptor(address)
			begin(meters.Meter(key("shop")), open)
		}
		time.Sleep(Averaging + time.Second)
		for range 200 {
			time.Sleep(93 * time.Millisecond)
			require.Equal(b.t, Load{Concurrency: 20}, Load{Concurrency: b.demand("shop").Remembered(1).Concurrency})
			require.InDelta(b.t, 20, b.ledger.Total(time.Now()).Mean.Concurrency, 0)
		}
	})
}

func TestMetricsStayExactAcrossRestartsAndBrokenStreams(t *testing.T) {
	onBench(t, func(b *bench) {
		b.route("shop", byRate)
		meters, disconnect := b.interceptor("a")
		var meter atomic.Pointer[demand.Meter]
		meter.Store(meters.Meter(key("shop")))
		// 20 requests a second of 25 ms each, for a whole number of seconds.
		load := func(seconds int) {
			times(20*seconds, func() {
				request(meter.Load(), 25*time.Millisecond)
				time.Sleep(25 * time.Millisecond)
			})
		}
		check := func(when string) {
			d := b.demand("shop")
			require.InDelta(b.t, 20, d.Mean.Rate, 0.1, when)
			require.InDelta(b.t, 0.5, d.Mean.Concurrency, 0.01, when)
		}
		load(70)
		check("steady")

		disconnect()
		load(20)
		b.connect("a", meters)
		check("after a gap in the stream")

		for range 5 {
			meters.Close()
			meters = demand.NewMeters()
			meter.Store(meters.Meter(key("shop")))
			load(2) // before the operator has connected
			b.connect("a", meters)
			load(3)
			check("after a restart")
		}
	})
}

func TestRateIsPerGranularityAndAYoungWindowIsShort(t *testing.T) {
	onBench(t, func(b *bench) {
		b.route("shop", route.Scaling{Rate: 1, Window: time.Hour, Granularity: 10 * time.Second})
		meters, _ := b.interceptor("a")
		times(100, func() { request(meters.Meter(key("shop")), 500*time.Millisecond) })
		require.InDelta(b.t, 20, b.demand("shop").Mean.Rate, 0.01)
		time.Sleep(time.Hour + 2*time.Minute)
		require.Zero(b.t, b.demand("shop").Mean.Rate)
	})
}

func TestNewLedgerTakesOldCountersAsABaseline(t *testing.T) {
	onBench(t, func(b *bench) {
		meters := demand.NewMeters()
		times(1000, func() { request(meters.Meter(key("old")), time.Millisecond) })
		time.Sleep(time.Minute)
		request(meters.Meter(key("recent")), time.Millisecond)
		begin(meters.Meter(key("busy")), 50)
		time.Sleep(5 * time.Second)

		b.restart()
		for _, name := range []string{"old", "recent", "busy"} {
			b.route(name, byRate)
			require.Equal(b.t, Unknown, b.verdict(name))
		}
		b.list(Interceptor{Address: "a", Ready: true})
		require.Equal(b.t, Unknown, b.verdict("old"))
		b.connect("a", meters)
		require.Equal(b.t, []Verdict{Idle, Active, Active}, []Verdict{b.verdict("old"), b.verdict("recent"), b.verdict("busy")})
		require.Zero(b.t, b.demand("old").Mean.Rate)
		require.True(b.t, b.demand("busy").Partial)
		time.Sleep(Averaging)
		require.False(b.t, b.demand("busy").Partial)
		require.InDelta(b.t, 50, b.demand("busy").Mean.Concurrency, 0)
	})
}

func TestSilentInterceptorIsDroppedOnlyWhenLongUnready(t *testing.T) {
	onBench(t, func(b *bench) {
		b.route("busy", byConcurrency)
		b.route("quiet", byConcurrency)
		b.interceptor("a")
		meters, disconnect := b.interceptor("b")
		begin(meters.Meter(key("busy")), 30)
		time.Sleep(time.Minute)
		disconnect()
		time.Sleep(10 * time.Minute)
		require.Equal(b.t, Unknown, b.verdict("quiet"))
		require.InDelta(b.t, 30, b.demand("busy").Mean.Concurrency, 0)

		b.list(Interceptor{Address: "a", Ready: true}, Interceptor{Address: "b"})
		time.Sleep(Patience - time.Second)
		require.Equal(b.t, Unknown, b.verdict("quiet"))
		require.Equal(b.t, []string{"b"}, b.ledger.Snapshot(time.Now(), "").Silent)
		time.Sleep(2 * time.Second)
		require.Equal(b.t, Idle, b.verdict("quiet"))
		require.Zero(b.t, b.demand("busy").Open)

		b.connect("b", meters)
		require.Equal(b.t, 30, b.demand("busy").Open, "it counts again when it reports")
	})
}

func TestWhichInterceptorsMakeDemandUnknown(t *testing.T) {
	other := Interceptor{Address: "a", Ready: true}
	for name, test := range map[string]struct {
		then func(*bench)
		want Verdict
	}{
		"one that is starting":      {func(b *bench) { b.list(other, Interceptor{Address: "b"}) }, Idle},
		"a ready one not yet heard": {func(b *bench) { b.list(other, Interceptor{Address: "b", Ready: true}) }, Unknown},
		"a draining one not heard":  {func(b *bench) { b.list(other, Interceptor{Address: "b", Terminating: true}) }, Unknown},
		"one that was killed": {func(b *bench) {
			_, disconnect := b.interceptor("b")
			disconnect()
		}, Unknown},
		"one that was killed and is gone": {func(b *bench) {
			_, disconnect := b.interceptor("b")
			disconnect()
			b.list(other)
		}, Idle},
		"one that said goodbye": {func(b *bench) {
			meters, _ := b.interceptor("b")
			b.list(other, Interceptor{Address: "b", Terminating: true})
			meters.Close()
		}, Idle},
		"one that is unlisted but has a request": {func(b *bench) {
			meters, _ := b.interceptor("b")
			b.list(other)
			begin(meters.Meter(key("shop")), 1)
		}, Active},
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, func(b *bench) {
				b.route("shop", byConcurrency)
				b.interceptor("a")
				test.then(b)
				time.Sleep(30 * time.Second)
				require.Equal(b.t, test.want, b.verdict("shop"))
			})
		})
	}
}

func TestInterceptorUnderTwoAddressesCountsOnce(t *testing.T) {
	onBench(t, func(b *bench) {
		b.route("shop", byConcurrency)
		meters, _ := b.interceptor("[fd00::1]:9090")
		b.list(Interceptor{Address: "10.0.0.1:9090", Ready: true})
		b.connect("10.0.0.1:9090", meters)
		begin(meters.Meter(key("shop")), 3)
		time.Sleep(time.Minute)
		require.Equal(b.t, 3, b.demand("shop").Open)
		require.False(b.t, b.demand("shop").Blind)
	})
}

func TestAddOnInterceptorCanWakeARouteButNotProveOneIdle(t *testing.T) {
	onBench(t, func(b *bench) {
		b.route("shop", byConcurrency)
		b.route("quiet", byConcurrency)
		b.list(Interceptor{Address: "old", Ready: true})
		b.takeNews()
		b.ledger.Record(time.Now(), "old", &demand.Report{
			Instance: "old", Scope: demand.All, Polled: true, Routes: []demand.Sample{{Namespace: "default", Name: "shop", Open: 1}},
		})
		require.Equal(b.t, map[string]News{"shop": Activated}, b.takeNews())
		require.Equal(b.t, []Verdict{Active, Unknown}, []Verdict{b.verdict("shop"), b.verdict("quiet")})
	})
}

func TestNoInterceptorAndAnInvalidRouteAreUnknown(t *testing.T) {
	onBench(t, func(b *bench) {
		b.route("shop", byConcurrency)
		b.list()
		require.Equal(b.t, Unknown, b.verdict("shop"))
		b.interceptor("a")
		b.ledger.SetInvalid(time.Now(), route.InterceptorRoute, key("shop"))
		require.Equal(b.t, Unknown, b.verdict("shop"))
		require.Equal(b.t, byConcurrency, b.demand("shop").Route.Scaling)
		b.route("shop", byConcurrency)
		require.Equal(b.t, Idle, b.verdict("shop"))
	})
}

func TestRequestThatCameBeforeItsRouteIsNotLost(t *testing.T) {
	onBench(t, func(b *bench) {
		meters, _ := b.interceptor("a")
		request(meters.Meter(key("shop")), 0)
		time.Sleep(time.Second)
		require.False(b.t, b.demand("shop").Exists)
		require.Empty(b.t, b.ledger.accounts, "an unknown name has no account")
		b.route("shop", byConcurrency)
		require.Equal(b.t, Active, b.verdict("shop"))
		require.NotZero(b.t, b.takeNews()["shop"]&Activated)

		meters.Retain(func(route.Key) bool { return false })
		b.ledger.DeleteRoute(time.Now(), route.InterceptorRoute, key("shop"))
		time.Sleep(time.Second)
		synctest.Wait()
		require.Empty(b.t, b.ledger.accounts)
		require.Empty(b.t, b.ledger.peers["a"].shares)
	})
}

func TestDependenciesWakeAtOnceAndCarryNoLoad(t *testing.T) {
	onBench(t, func(b *bench) {
		b.route("front", byConcurrency, "api", "missing")
		b.route("api", byConcurrency, "db")
		b.route("db", byConcurrency, "api", "db")
		b.route("admin", byConcurrency, "db")
		meters, _ := b.interceptor("a")
		b.takeNews()
		m := meters.Meter(key("front"))
		begin(m, 1)
		m.Hold()
		time.Sleep(5 * time.Millisecond)
		require.Equal(b.t, map[string]News{
			"front": Activated | Starving | HoldChanged, "api": Activated | Starving, "db": Activated | Starving,
		}, b.takeNews())
		time.Sleep(time.Minute)
		require.Equal(b.t, []Verdict{Active, Active, Idle}, []Verdict{b.verdict("api"), b.verdict("db"), b.verdict("admin")})
		require.True(b.t, b.demand("db").Starved)
		require.Zero(b.t, b.demand("db").Mean)

		b.route("front", byConcurrency)
		require.Equal(b.t, []Verdict{Idle, Idle}, []Verdict{b.verdict("api"), b.verdict("db")}, "a cycle keeps nothing awake")
	})
}

func TestInUseNamesRequestedRoutesAndTheirDependencies(t *testing.T) {
	onBench(t, func(b *bench) {
		b.route("front", byConcurrency, "api")
		b.route("api", byConcurrency)
		b.route("admin", byConcurrency, "api")
		meters, _ := b.interceptor("a")
		began := time.Now()
		require.Empty(b.t, b.ledger.InUse(time.Now(), began))

		m := meters.Meter(key("front"))
		begin(m, 1)
		time.Sleep(time.Minute)
		require.Equal(b.t, []route.Key{key("front"), key("api")}, b.ledger.InUse(time.Now(), time.Now()))
		m.End(time.Now())
		time.Sleep(time.Minute)
		require.Equal(b.t, []route.Key{key("front"), key("api")}, b.ledger.InUse(time.Now(), began))
		require.Empty(b.t, b.ledger.InUse(time.Now(), time.Now().Add(-59*time.Second)))
	})
}

func TestHiddenResourceKeepsItsOwnTargets(t *testing.T) {
	onBench(t, func(b *bench) {
		b.ledger.SetRoute(time.Now(), &route.Route{Key: key("shop"), Kind: route.HTTPScaledObject, Scaling: byRate})
		b.route("shop", byConcurrency)
		meters, _ := b.interceptor("a")
		m := meters.Meter(key("shop"))
		begin(m, 3)
		m.Hold()
		m.Refused()
		m.Woke(time.Now(), 1500*time.Millisecond)
		time.Sleep(Averaging)
		synctest.Wait()
		hidden := b.ledger.Demand(time.Now(), route.HTTPScaledObject, key("shop"))
		require.Equal(b.t, byRate, hidden.Route.Scaling)
		require.Equal(b.t, 3, hidden.Open)
		require.Equal(b.t, []RouteDemand{{
			Namespace: "default", Name: "shop", Kind: route.InterceptorRoute, Verdict: Active, Held: 1, InFlight: 2,
			Concurrency: 3, RatePerSecond: 0.2, LastActive: time.Now(), LastWakeSeconds: 1.5,
		}}, b.ledger.Snapshot(time.Now(), "default").Routes)
		require.Empty(b.t, b.ledger.Snapshot(time.Now(), "other").Routes)
		m.Refused()
		time.Sleep(2 * demand.Tick)
		require.True(b.t, b.demand("shop").Refused)
	})
}

func TestSurgeNeedsASecondOfLoadWhileAPodServes(t *testing.T) {
	hold := func(m *demand.Meter, n int, d time.Duration) {
		begin(m, n)
		times(n, m.Hold)
		time.Sleep(d)
		times(n, m.Release)
	}
	for name, test := range map[string]struct {
		scaling route.Scaling
		traffic func(*demand.Meter)
		want    int
	}{
		"a lasting burst": {byConcurrency, func(m *demand.Meter) {
			hold(m, 200, time.Second)
			time.Sleep(1600 * time.Millisecond)
		}, 20},
		"clients that pause together": {byConcurrency, func(m *demand.Meter) {
			time.Sleep(30 * time.Millisecond) // The pauses fall between two ticks.
			times(3, func() {
				begin(m, 200)
				time.Sleep(980 * time.Millisecond)
				end(m, 200)
				time.Sleep(20 * time.Millisecond)
			})
		}, 20},
		"a lasting queue behind a cap": {byConcurrency, func(m *demand.Meter) {
			begin(m, 40)
			hold(m, 110, 2*time.Second)
		}, 15},
		"more than the maximum": {byConcurrency, func(m *demand.Meter) { begin(m, 5000); time.Sleep(2 * time.Second) }, 30},
		"within the tolerance":  {byConcurrency, func(m *demand.Meter) { begin(m, 11); time.Sleep(2 * time.Second) }, 1},
		"a spike": {byConcurrency, func(m *demand.Meter) {
			begin(m, 200)
			time.Sleep(950 * time.Millisecond)
			end(m, 200)
			time.Sleep(2 * time.Second)
		}, 1},
		"the backlog of a slow wake": {byConcurrency, func(m *demand.Meter) {
			hold(m, 1000, 20*time.Second)
			times(1000, func() { time.Sleep(800 * time.Microsecond); end(m, 1) })
			times(300, func() { request(m, 10*time.Millisecond) })
		}, 1},
		"a lasting rate": {byRate, func(m *demand.Meter) {
			times(9000, func() { request(m, 10*time.Millisecond) })
		}, 10},
		"a rate that its window has not caught up with": {byRate, func(m *demand.Meter) {
			times(300, func() { request(m, 10*time.Millisecond) })
		}, 1},
		"a rate of placeholders": {byRate, func(m *demand.Meter) {
			times(9000, func() { begin(m, 1); m.Miss(); end(m, 1); time.Sleep(10 * time.Millisecond) })
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			for offset := time.Duration(0); offset < demand.Tick; offset += 83 * time.Millisecond {
				onBench(t, func(b *bench) {
					b.route("shop", test.scaling)
					meters, _ := b.interceptor("a")
					time.Sleep(time.Minute + offset)
					var replicas atomic.Int64
					replicas.Store(1)
					b.ledger.Listen(func(key route.Key, news News) {
						if d := b.ledger.Demand(time.Now(), route.InterceptorRoute, key); news&Pressed != 0 {
							replicas.Store(int64(d.Surge(int(replicas.Load()), 30)))
						}
					})
					test.traffic(meters.Meter(key("shop")))
					d := b.demand("shop")
					require.EqualValues(b.t, test.want, replicas.Load())
					require.Zero(b.t, d.Surge(0, 30), "surge never wakes")
					require.Equal(b.t, 40, d.Surge(40, 30), "surge never lowers")
					require.GreaterOrEqual(b.t, int(math.Ceil(d.need(d.Remembered(1)))), test.want, "the HPA's value supports it")
				})
			}
		})
	}
}

func TestReplicasWithoutACluster(t *testing.T) {
	onBench(t, func(b *bench) {
		workload := &route.Workload{MaxReplicas: 8, Cooldown: 5 * time.Minute}
		replicas := 0
		after := func(d time.Duration) int {
			time.Sleep(d)
			replicas = b.demand("shop").Replicas(time.Now(), replicas, workload)
			return replicas
		}
		b.route("shop", byConcurrency)
		meters := demand.NewMeters()
		b.connect("local", meters)
		m := meters.Meter(key("shop"))
		require.Equal(b.t, 0, after(time.Minute))
		begin(m, 50)
		times(50, m.Hold)
		require.Equal(b.t, 1, after(0))
		require.Equal(b.t, 1, after(20*time.Second), "held requests start one replica")
		times(50, m.Release)
		require.Equal(b.t, 5, after(2*time.Second))
		end(m, 50)
		require.Equal(b.t, 5, after(PeakMemory-time.Second))
		require.Equal(b.t, 1, after(2*time.Second))
		require.Equal(b.t, 1, after(4*time.Minute))
		require.Equal(b.t, 0, after(time.Minute))
	})
}

// FuzzRecord feeds the ledger whatever the decoder lets through.
func FuzzRecord(f *testing.F) {
	f.Add(int64(5e9), int64(6e9), uint16(3), uint64(7), int64(9e9), int64(4e9), false)
	f.Add(int64(math.MaxInt64), int64(0), uint16(65535), uint64(math.MaxUint64), int64(math.MinInt64), int64(math.MinInt64), true)
	f.Fuzz(func(t *testing.T, first, second int64, open uint16, count uint64, busy, idleAt int64, urgent bool) {
		now := time.Unix(1e9, 0)
		ledger := NewLedger(now)
		ledger.SetRoute(now, &route.Route{Key: key("shop"), Kind: route.InterceptorRoute, Scaling: byRate})
		sample := demand.Sample{Namespace: "default", Name: "shop", Open: int(open), Count: count, Busy: time.Duration(busy), IdleAt: time.Duration(idleAt)}
		scopes := map[bool]demand.Scope{true: demand.Urgent, false: demand.Changed}
		for i, uptime := range []int64{first, second, first} {
			now = now.Add(time.Second)
			ledger.Record(now, "a", &demand.Report{
				Instance: "a", Uptime: time.Duration(uptime & math.MaxInt64), Scope: scopes[urgent], Routes: []demand.Sample{sample},
			})
			sample.Count, sample.Busy = sample.Count*3+uint64(i), sample.Busy*2
		}
		ledger.Record(now, "a", &demand.Report{Instance: "b", Scope: demand.All})
		for range 3 {
			now = now.Add(time.Minute)
			ledger.Record(now, "a", &demand.Report{Instance: "b", Scope: demand.Changed})
		}
		d := ledger.Demand(now, route.InterceptorRoute, key("shop"))
		require.Equal(t, Idle, d.Verdict(now, poll), "nothing of a past instance stays")
		require.Zero(t, d.Remembered(1))
	})
}
