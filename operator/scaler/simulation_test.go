package scaler_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
)

var seeds = flag.Uint64("seeds", 5, "number of seeds that TestSimulation runs")

const (
	simulatedCooldown = 10 * time.Second
	simulatedPolling  = 5 * time.Second
)

// TestSimulation throws random traffic, restarts and lost reports at the whole control plane.
func TestSimulation(t *testing.T) {
	sleeps := 0
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, func(w *world) {
				s := &simulation{world: w, random: rand.New(rand.NewPCG(seed, 0))} //nolint:gosec // It must repeat.
				s.start()
				for end := time.Now().Add(10 * time.Minute); time.Now().Before(end); {
					w.pass(s.upTo(4 * time.Second))
					s.step()
				}
				s.heal()
				s.check()
				sleeps += s.sleeps
			})
		})
	}
	require.Greater(t, sleeps, int(*seeds), "the faults must leave room for sleep, or little is checked") //nolint:gosec // It is small.
}

type simulation struct {
	*world
	random   *rand.Rand
	serving  []*interceptor
	used     []*app
	unused   *app
	requests []*request
	killed   []*interceptor
	sleeps   int
}

func (s *simulation) upTo(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

func pick[T any](s *simulation, from []T) T { return from[s.random.IntN(len(from))] }

func (s *simulation) start() {
	for range 3 {
		s.serving = append(s.serving, s.startInterceptor())
	}
	s.startOperator()
	s.startOperator()
	for i, name := range []string{"plain", "rate", "capped", "front", "custom", "unused"} {
		r := newRoute(name)
		switch name {
		case "rate":
			r.Scaling = route.Scaling{Rate: 2, Window: 20 * time.Second, Granularity: time.Second}
		case "capped":
			r.MaxPerPod = 6
		case "front":
			r.DependsOn = []route.Dependency{{Name: "plain", Wait: true}}
		}
		s.setRoute(r)
		s.pass(s.upTo(time.Second))
		s.used = append(s.used, s.deploy(name, cooldown(simulatedCooldown), func(a *app) {
			a.object.PollingInterval, a.unwatched = simulatedPolling, name == "custom"
			a.startIn = time.Duration(i+1) * 700 * time.Millisecond
			a.onSleep = func() { s.checkSleep(a) }
		}))
	}
	s.used, s.unused = s.used[:5], s.used[5]
}

func (s *simulation) step() {
	switch roll := s.random.IntN(100); {
	case roll < 35:
		s.traffic(1, pick(s, []time.Duration{2 * time.Millisecond, time.Second, 40 * time.Second}))
	case roll < 40:
		s.traffic(s.random.IntN(60), s.upTo(4*time.Second))
	case roll < 42:
		s.drain(s.replace())
	case roll < 44:
		in := s.replace()
		s.killed = append(s.killed, in)
		in.kill()
		s.after(s.upTo(10*time.Second), func() { s.remove(in) })
	case roll < 47:
		in := pick(s, s.serving)
		if !in.muted.Load() {
			in.mute()
			s.after(s.upTo(pick(s, []time.Duration{time.Second, 30 * time.Second})), in.unmute)
		}
	case roll < 49:
		if operators := s.runningOperators(); len(operators) > 0 {
			pick(s, operators).stop()
		}
	case roll < 60 && len(s.runningOperators()) < 2:
		s.startOperator()
	}
}

func (s *simulation) traffic(n int, takes time.Duration) {
	a := pick(s, s.used)
	for range n {
		s.requests = append(s.requests, s.send(pick(s, s.serving), a.name, takes))
	}
}

// replace starts a new interceptor in the place of one that it returns.
func (s *simulation) replace() *interceptor {
	i := s.random.IntN(len(s.serving))
	old := s.serving[i]
	s.serving[i] = s.startInterceptor()
	return old
}

// checkSleep holds that nothing sleeps with a request open, unless nobody could
// know of it: it came after KEDA asked, or its report was lost just now.
func (s *simulation) checkSleep(a *app) {
	s.sleeps++
	for r := range a.open {
		excused := 2 * apiCall
		if r.via.lostReport(r.sent) {
			excused += demand.Silence
		}
		if age := time.Since(r.sent); age > excused {
			s.t.Errorf("%s was put to sleep with a request open for %s", a.name, age)
		}
	}
}

// heal ends the faults and lets the longest queue of the longest requests pass.
func (s *simulation) heal() {
	if len(s.runningOperators()) == 0 {
		s.startOperator()
	}
	s.pass(3 * time.Minute)
}

func (s *simulation) check() {
	for _, r := range s.requests {
		select {
		case <-r.done:
		default:
			s.t.Fatalf("a request for %s has been open for %s", r.head.Host, time.Since(r.sent))
		}
		if !slices.Contains(s.killed, r.via) {
			require.Equal(s.t, http.StatusOK, r.status, r.head.Host)
			require.Less(s.t, r.waited, 3*time.Minute, r.head.Host)
		}
	}
	require.Empty(s.t, s.unused.history(), "an app without requests was woken")
	for _, a := range s.used {
		if history := a.history(); len(history) > 0 {
			require.Equal(s.t, "keda 0", history[len(history)-1], "%s is idle but awake", a.name)
		}
		for _, in := range s.serving {
			meter := in.meters.Meter(newRoute(a.name).Key)
			require.Zero(s.t, meter.Open()+meter.Held())
		}
		for _, o := range s.runningOperators() {
			d := o.ledger.Demand(time.Now(), route.InterceptorRoute, newRoute(a.name).Key)
			require.Equal(s.t, scaling.Demand{Route: d.Route, Exists: true, LastActive: d.LastActive, LastWake: d.LastWake}, d)
		}
	}
	for _, o := range s.runningOperators() {
		known, _ := o.ledger.Interceptors(time.Now())
		require.Equal(s.t, len(s.serving), known)
		require.Zero(s.t, o.ledger.Total(time.Now()).Open)
	}
}
