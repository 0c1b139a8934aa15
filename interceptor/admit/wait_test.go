package admit_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/admit/admittest"
	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/route"
)

func TestOnlyTheRequestThatWaitedIsAColdStart(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a"))
		time.Sleep(time.Hour)
		first := w.get("a")
		time.Sleep(3 * time.Second)
		assert.Equal(t, admit.State{Open: 1, Held: 1, Waking: 3 * time.Second, Asleep: time.Hour}, w.state("a"))
		assert.True(t, w.waitedFor("a"))

		w.list("a", "a1")
		w.servedBy("a1", first)
		assert.Equal(t, "true", first.header.Get("X-KEDA-HTTP-Cold-Start"))
		assert.Equal(t, admit.ColdReady, first.record.ColdStart)
		assert.Equal(t, 3*time.Second, first.record.Waited)
		assert.Equal(t, "false", w.get("a").wait().header.Get("X-KEDA-HTTP-Cold-Start"))

		time.Sleep(time.Hour)
		assert.Equal(t, admit.State{Asleep: time.Hour}, w.state("a"))
		assert.Equal(t, []time.Duration{3 * time.Second}, w.wakes)
		assert.False(t, w.waitedFor("a"))
	})
}

func TestUnknownHostGets404AndWakesNothing(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.failed(w.get("a"), 404, admit.NoRoute, 0)
		w.route(app("a"))
		w.failed(w.get("b"), 404, admit.NoRoute, 0)
		assert.Zero(t, w.state("a").Waking)
	})
}

func TestWaitEndsAtTheFirstLimit(t *testing.T) {
	request := func(r *route.Route) { r.Timeouts.Request = new(7 * time.Second) }
	for name, test := range map[string]struct {
		config admit.Config
		route  *route.Route
		after  time.Duration
	}{
		"default":               {admit.Config{}, app("a"), 15 * time.Minute},
		"installation":          {admit.Config{ReadinessTimeout: new(time.Minute)}, app("a"), time.Minute},
		"route":                 {admit.Config{ReadinessTimeout: new(time.Minute)}, app("a", readiness(time.Hour)), time.Hour},
		"route's request":       {admit.Config{RequestTimeout: time.Second}, app("a", request), 7 * time.Second},
		"lifted by route":       {admit.Config{RequestTimeout: 99 * time.Hour}, app("a", readiness(0)), 99 * time.Hour},
		"lifted for all routes": {admit.Config{RequestTimeout: 99 * time.Hour, ReadinessTimeout: new(time.Duration)}, app("a"), 99 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, test.config, func(t *testing.T, w *world) {
				w.route(test.route)
				c := w.get("a")
				w.failed(c, 504, admit.WakeTimeout, test.after)
				assert.Empty(t, c.header.Get(admit.ColdStartHeader))
				assert.Equal(t, admit.ColdTimeout, c.record.ColdStart)
				assert.Equal(t, test.after, c.record.Waited)
			})
		})
	}
}

func TestClientThatLeavesIsNeverForwarded(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a"))
		c := w.get("a")
		c.HangUp()
		assert.Equal(t, 499, c.wait().record.Status)
		assert.Equal(t, admit.ColdCancelled, c.record.ColdStart)
		w.list("a", "a1")
		assert.Empty(t, c.attempts)
		assert.Empty(t, w.log.String())
	})
}

func TestAbandonedWakeCountsAsSleepAgain(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", readiness(10*time.Minute)))
		w.get("a").wait()
		assert.Equal(t, admit.State{Waking: 10 * time.Minute}, w.state("a"))
		time.Sleep(time.Hour)
		assert.Equal(t, admit.State{Asleep: 55 * time.Minute}, w.state("a"))
		assert.Empty(t, w.wakes)
	})
}

func TestHandoverLosesNoRequest(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a"))
		var calls []*call
		for i := range 700 {
			if i == 200 {
				w.list("a", "a1")
			}
			calls = append(calls, w.get("a", "Delay", "3ms"))
			time.Sleep(10 * time.Millisecond)
		}
		w.servedBy("a1", calls...)
		assert.Equal(t, 700, w.pod("a1").served)
	})
}

func TestFailingGateFailsHeldAndNewRequestsAtOnce(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a"))
		held := w.get("a")
		time.Sleep(time.Second)
		w.gates.Set(service("a"), gate.Service{Failure: &gate.Failure{Reason: gate.CommandFailed}})
		w.list("a")
		w.failed(held, 502, gate.CommandFailed, time.Second)

		w.gates.Set(service("a"), gate.Service{Failure: &gate.Failure{Reason: gate.PortNotFound, Detail: "Service ns/a has no port 80"}})
		c := w.get("a")
		w.failed(c, 500, admit.PortNotFound, 0)
		assert.Equal(t, "Internal Server Error\n", c.Answered.Body)
		assert.Contains(t, w.log.String(), "Service ns/a has no port 80")
		assert.Zero(t, w.state("a").Waking)
	})
}

func TestBurstOnOneCappedPod(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", maxPerPod(40)))
		w.list("a", "a1")
		calls := w.flood("a", 150, "Delay", "10s")
		assert.Equal(t, admit.State{Open: 150, Held: 110}, w.state("a"))

		w.list("a", "a1", "a2", "a3")
		time.Sleep(time.Second)
		assert.Equal(t, admit.State{Open: 150, Held: 30}, w.state("a"))
		for i, c := range calls {
			require.Equal(t, 200, c.wait().record.Status)
			assert.Equal(t, i >= 120, c.record.Duration >= 20*time.Second, "request %d was served out of turn", i)
			assert.Equal(t, "false", c.header.Get(admit.ColdStartHeader))
		}
		for _, p := range w.pods {
			assert.Equal(t, 40, p.peak)
		}
	})
}

func TestWaitBehindACapTimesOut(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", maxPerPod(1), readiness(time.Second)))
		w.list("a", "a1")
		slow := w.get("a", "Delay", "1m")
		w.failed(w.get("a"), 504, admit.QueueTimeout, time.Second)
		w.servedBy("a1", slow)
	})
}

func fallback(r *route.Route) { r.Fallback = new(service("spare")) }

func TestFallbackTakesOverAtTheReadinessTimeout(t *testing.T) {
	for after, r := range map[time.Duration]*route.Route{
		5 * time.Second:  app("a", fallback, readiness(5*time.Second)),
		30 * time.Second: app("a", fallback),
	} {
		inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
			w.route(r)
			w.list("spare", "spare1")
			ex := admittest.New(http.MethodPost, "a.test", "/")
			ex.Request.TLS = true
			c := w.send(ex)
			w.servedBy("spare1", c)
			assert.Equal(t, after, c.record.Duration)
			assert.Equal(t, "spare.ns", c.attempts[0].ServerName)
			assert.Empty(t, c.header)
			assert.Equal(t, admit.Fallback, c.record.Reason)
			assert.Equal(t, admit.ColdTimeout, c.record.ColdStart)
			assert.Empty(t, w.wakes)
		})
	}
}

func TestFallbackTakesOverFromAMissingServiceAtOnce(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", fallback))
		w.list("spare", "spare1")
		w.gates.Set(service("a"), gate.Service{Failure: &gate.Failure{Reason: gate.ServiceNotFound}})
		c := w.get("a")
		w.servedBy("spare1", c)
		assert.Zero(t, c.record.Duration)
	})
}

func TestFallbackWithoutPodsIsWaitedForAMinute(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", fallback, readiness(time.Second)))
		w.failed(w.get("a"), 504, admit.FallbackUnavailable, 61*time.Second)
	})
}

func TestTargetThatWakesIsPreferredToAFallbackWithoutPods(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", fallback, readiness(time.Second)))
		c := w.get("a")
		time.Sleep(10 * time.Second)
		w.list("a", "a1")
		w.servedBy("a1", c)
		assert.LessOrEqual(t, c.record.Duration, 11*time.Second)
	})
}

func dependsOn(names ...string) func(*route.Route) {
	return func(r *route.Route) {
		for _, name := range names {
			r.DependsOn = append(r.DependsOn, route.Dependency{Name: name, Wait: name != "lazy"})
		}
	}
}

func TestRequestWaitsForItsDependencies(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", dependsOn("b", "c", "lazy", "missing", "a")), app("b", dependsOn("a")), app("c"), app("lazy"))
		c := w.get("a")
		for _, name := range []string{"a", "b", "c"} {
			assert.True(t, w.waitedFor(name), "the pods of %s are not admitted early", name)
		}
		for _, name := range []string{"c", "a", "b"} {
			time.Sleep(1500 * time.Millisecond)
			require.False(t, c.ended())
			w.list(name, name+"1")
		}
		w.servedBy("a1", c)
		assert.Equal(t, 4500*time.Millisecond, c.record.Duration)

		w.list("b")
		w.failed(w.get("a"), 504, admit.DependencyTimeout, 15*time.Minute)
	})
}

func TestDeletedDependencyIsNoLongerWaitedFor(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		a := app("a", dependsOn("b"))
		w.route(a, app("b"))
		w.list("a", "a1")
		c := w.get("a")
		w.route(a)
		w.servedBy("a1", c)
		assert.LessOrEqual(t, c.record.Duration, time.Second)
	})
}
