package scaler_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
)

// promptly is the longest that rouse, and the model's caches, may add to a wake.
const promptly = 50 * time.Millisecond

// oneOfEach starts an interceptor, an operator and the app "cart", and lets them settle.
func (w *world) oneOfEach(r *route.Route, edits ...func(*app)) (*interceptor, *app) {
	in := w.startInterceptor()
	w.startOperator()
	w.setRoute(r)
	w.pass(time.Second)
	a := w.deploy("cart", edits...)
	w.pass(61 * time.Second)
	return in, a
}

func TestRateOnlyRouteWakesAfterALongSleepAndStaysActiveWhileHeld(t *testing.T) {
	inWorld(t, func(w *world) {
		r := newRoute("cart")
		r.Scaling = route.Scaling{Rate: 10, Window: time.Minute, Granularity: time.Second}
		in, cart := w.oneOfEach(r, cooldown(10*time.Second), func(a *app) { a.startIn = 3 * time.Minute })
		w.pass(45 * time.Minute)
		sent := time.Now()
		w.served(w.send(in, "cart", time.Millisecond))
		require.Equal(w.t, []string{"keda 1"}, cart.history())
		require.Equal(w.t, apiCall, cart.written(0).Sub(sent), "no timer lies between a request and KEDA")
	})
}

func TestLightTrafficKeepsTheAppAwakeUntilTheCooldownEnds(t *testing.T) {
	inWorld(t, func(w *world) {
		in, cart := w.oneOfEach(newRoute("cart"))
		var last time.Time
		for range 60 {
			w.served(w.send(in, "cart", 5*time.Millisecond))
			last = time.Now()
			w.pass(time.Minute)
		}
		w.pass(5 * time.Minute)
		require.Equal(w.t, []string{"keda 1", "keda 0"}, cart.history())
		require.WithinRange(w.t, cart.written(1), last.Add(5*time.Minute), last.Add(5*time.Minute+31*time.Second))
	})
}

func TestManyBusyRoutesPushLittleAndAllSleep(t *testing.T) {
	inWorld(t, func(w *world) {
		in := w.startInterceptor()
		w.startOperator()
		var apps []*app
		for i := range 60 {
			w.setRoute(newRoute(strconv.Itoa(i)))
			apps = append(apps, w.deploy(strconv.Itoa(i), cooldown(2*time.Minute)))
		}
		w.pass(20 * time.Second)
		for _, a := range apps {
			w.clients(in, a.name, 1, 500*time.Millisecond, 90*time.Second)
		}
		quiet := time.Now().Add(90 * time.Second)
		w.pass(5 * time.Minute)
		for _, a := range apps {
			require.LessOrEqual(w.t, len(a.pushed()), 5)
			require.Equal(w.t, []string{"keda 1", "keda 0"}, a.history())
			require.WithinRange(w.t, a.written(1), quiet.Add(2*time.Minute), quiet.Add(2*time.Minute+32*time.Second))
		}
	})
}

func TestStuckWakesLeaveKEDAMostOfItsRate(t *testing.T) {
	inWorld(t, func(w *world) {
		in := w.startInterceptor()
		w.startOperator()
		var apps []*app
		for i := range 100 {
			w.setRoute(newRoute(strconv.Itoa(i)))
			apps = append(apps, w.deploy(strconv.Itoa(i), func(a *app) { a.object.WakePausedBy = keda.PausedScaleOutAnnotation }))
		}
		w.pass(time.Second)
		sent := time.Now()
		for _, a := range apps {
			w.send(in, a.name, 0)
		}
		w.pass(time.Minute)
		repeats := 0
		for _, a := range apps {
			require.WithinDuration(w.t, sent, a.pushed()[0], 5*time.Millisecond)
			repeats += len(a.pushed()) - 1
		}
		require.LessOrEqual(w.t, repeats, 5*60+10)
	})
}

func TestRequestWakesTheAppAtAnyMomentAroundItsSleep(t *testing.T) {
	for _, unwatched := range []bool{false, true} {
		for offset := -10 * time.Millisecond; offset <= 25*time.Millisecond; offset += time.Millisecond {
			inWorld(t, func(w *world) {
				in := w.startInterceptor()
				w.startOperator()
				w.setRoute(newRoute("cart"))
				cart := w.deploy("cart", cooldown(5*time.Second), func(a *app) { a.replicas, a.unwatched = 1, unwatched })
				// The second poll puts it to sleep.
				w.pass(15*time.Second + offset)
				first := w.send(in, "cart", 20*time.Millisecond)
				w.served(first)
				second := w.send(in, "cart", 0)
				require.Less(w.t, w.served(second), podStart+promptly, "offset %s", offset)
				require.Less(w.t, first.waited, podStart+promptly, "offset %s", offset)
				require.Contains(w.t, [][]string{nil, {"keda 0", "keda 1"}}, cart.history())
			})
		}
	}
}

func TestDroppedPushIsRepeatedQuickly(t *testing.T) {
	inWorld(t, func(w *world) {
		r := newRoute("cart")
		r.Placeholder = &route.Response{Status: http.StatusServiceUnavailable}
		in, cart := w.oneOfEach(r, func(a *app) { a.deaf = true })
		sent := time.Now()
		<-w.send(in, "cart", 0).done
		w.pass(30 * time.Millisecond)
		w.locked(func() { cart.deaf = false })
		w.pass(time.Second)
		require.Equal(w.t, []string{"keda 1"}, cart.history())
		require.Less(w.t, cart.written(0).Sub(sent), 100*time.Millisecond)
	})
}

func TestOtherTriggerKeepsOnePodWithoutFlapping(t *testing.T) {
	inWorld(t, func(w *world) {
		in, cart := w.oneOfEach(newRoute("cart"), func(a *app) { a.otherTrigger = true })
		w.pass(20 * time.Minute)
		require.Equal(w.t, []string{"keda 1"}, cart.history())
		require.Empty(w.t, cart.pushed())
		w.locked(func() { cart.otherTrigger = false })
		w.pass(6 * time.Minute)
		w.served(w.send(in, "cart", 0))
		require.Equal(w.t, []string{"keda 1", "keda 0", "keda 1"}, cart.history())
	})
}

func TestAppWakesWhenScalerAndRouteComeAfterTheScaledObject(t *testing.T) {
	inWorld(t, func(w *world) {
		in := w.startInterceptor()
		w.deploy("cart")
		w.pass(5 * time.Minute)
		w.startOperator()
		w.pass(5 * time.Minute)
		w.setRoute(newRoute("cart"))
		require.Less(w.t, w.served(w.send(in, "cart", 0)), podStart+promptly)
	})
}

func TestRequestHeldWhileTheScalerIsAwayWakesItsAppOnTheNextStream(t *testing.T) {
	inWorld(t, func(w *world) {
		in, _ := w.oneOfEach(newRoute("cart"), func(a *app) { a.object.PollingInterval = time.Hour })
		w.runningOperators()[0].stop()
		held := w.send(in, "cart", 0)
		w.pass(time.Second)
		w.startOperator()
		require.Less(w.t, w.served(held), 2*time.Second+podStart+promptly, "the stream ended OK, so KEDA reopens it after 2 s")
	})
}

func TestFrozenInterceptorCausesNoWrongSleepOrWake(t *testing.T) {
	inWorld(t, func(w *world) {
		frozen, cart := w.oneOfEach(newRoute("cart"), cooldown(10*time.Second))
		other := w.startInterceptor()
		apps := map[string]*app{}
		for _, name := range []string{"unseen", "asleep", "woken"} {
			w.setRoute(newRoute(name))
			apps[name] = w.deploy(name, cooldown(10*time.Second))
		}
		w.clients(frozen, "cart", 50, time.Second, time.Hour)
		w.pass(time.Minute)
		w.served(w.send(other, "unseen", 0))
		frozen.mute()
		w.clients(frozen, "unseen", 1, time.Second, time.Hour)
		w.pass(10 * time.Minute)

		require.Less(w.t, w.served(w.send(other, "woken", 0)), podStart+promptly)
		require.Equal(w.t, []string{"keda 1", "surge 5"}, cart.history())
		require.Equal(w.t, []string{"keda 1"}, apps["unseen"].history())
		require.Empty(w.t, apps["asleep"].history())

		w.relist(frozen, scaling.Interceptor{})
		w.pass(scaling.Patience + time.Minute)
		require.Equal(w.t, "keda 0", cart.history()[2])
	})
}

func TestRestartedScalerNeverReportsBusyAsIdleNorAsleepAsActive(t *testing.T) {
	inWorld(t, func(w *world) {
		r := newRoute("cart")
		r.Scaling = route.Scaling{Rate: 2, Window: time.Minute, Granularity: time.Second}
		in, cart := w.oneOfEach(r)
		w.setRoute(newRoute("asleep"))
		asleep := w.deploy("asleep")
		w.clients(in, "cart", 1, 105*time.Millisecond, time.Hour)
		w.pass(3 * time.Minute)

		w.runningOperators()[0].stop()
		in.mute()
		w.after(5*time.Second, in.unmute)
		o := w.startOperator()
		for range 300 {
			require.True(w.t, isActive(w, o, cart.ref))
			require.False(w.t, isActive(w, o, asleep.ref))
			wanted, err := cart.wantedByHPA()
			require.NoError(w.t, err)
			require.GreaterOrEqual(w.t, wanted, 5)
			w.pass(333 * time.Millisecond)
		}
	})
}

func TestCooldownCountsFromARequestThatKEDADidNotHearOf(t *testing.T) {
	inWorld(t, func(w *world) {
		in, cart := w.oneOfEach(newRoute("cart"))
		w.served(w.send(in, "cart", 0))
		w.runningOperators()[0].stop()
		w.pass(10 * time.Minute)
		w.served(w.send(in, "cart", 0))
		last := time.Now()
		w.pass(time.Minute)
		w.startOperator()
		w.pass(10 * time.Minute)
		require.Equal(w.t, []string{"keda 1", "keda 0"}, cart.history())
		require.Greater(w.t, cart.written(1).Sub(last), 5*time.Minute)
	})
}

func TestRunningWorkloadGetsItsCooldownUnderANewScaledObject(t *testing.T) {
	inWorld(t, func(w *world) {
		_, cart := w.oneOfEach(newRoute("cart"), func(a *app) { a.replicas = 1 })
		require.Empty(w.t, cart.history())
		w.pass(5 * time.Minute)
		require.Equal(w.t, []string{"keda 0"}, cart.history())
	})
}

func TestChainAndWorkerWakeWithTheFront(t *testing.T) {
	inWorld(t, func(w *world) {
		front, api := newRoute("cart"), newRoute("api")
		front.DependsOn, api.DependsOn = []route.Dependency{{Name: "api"}}, []route.Dependency{{Name: "db"}, {Name: "cart"}}
		in, _ := w.oneOfEach(front, cooldown(10*time.Second))
		w.setRoute(api)
		w.setRoute(newRoute("db"))
		followers := []*app{
			w.deploy("api", cooldown(10*time.Second)),
			w.deploy("db", cooldown(10*time.Second)),
			w.deploy("worker", cooldown(10*time.Second), func(a *app) {
				a.ref.ScalerMetadata[keda.InterceptorRouteKey], a.ref.ScalerMetadata[keda.WakeOnlyKey] = "cart", "true"
			}),
		}
		w.pass(time.Minute)
		sent := time.Now()
		w.clients(in, "cart", 50, time.Second, 2*time.Minute)
		w.pass(3 * time.Minute)
		for _, a := range followers {
			require.Equal(w.t, []string{"keda 1", "keda 0"}, a.history(), a.name)
			require.Less(w.t, a.written(0).Sub(sent), promptly)
			require.Greater(w.t, a.written(1).Sub(sent), 2*time.Minute)
		}
	})
}

func TestBurstScalesInOneStepAndFallsOnlyWithTheHPAsWindow(t *testing.T) {
	for _, unwatched := range []bool{false, true} {
		for offset := time.Duration(0); offset < hpaPeriod; offset += 3700 * time.Millisecond {
			inWorld(t, func(w *world) {
				in, cart := w.oneOfEach(newRoute("cart"), cooldown(time.Hour), func(a *app) { a.unwatched = unwatched })
				w.startOperator()
				w.pass(time.Minute + offset)
				sent := time.Now()
				w.clients(in, "cart", 200, time.Second, 3*time.Second)
				w.pass(hpaWindow)
				history := cart.history()
				require.Equal(w.t, "surge 20", history[len(history)-1])
				require.Less(w.t, cart.written(len(history)-1).Sub(sent), 3*time.Second)
				w.pass(time.Minute)
				require.Equal(w.t, "hpa 1", cart.history()[len(cart.history())-1])
			})
		}
	}
}

func TestBacklogOfASlowWakeStartsNoExtraPod(t *testing.T) {
	for _, startIn := range []time.Duration{3 * time.Second, time.Minute} {
		for offset := time.Duration(0); offset < hpaPeriod; offset += 3700 * time.Millisecond {
			inWorld(t, func(w *world) {
				in, cart := w.oneOfEach(newRoute("cart"), func(a *app) { a.startIn, a.unwatched = startIn, offset > hpaPeriod/2 })
				w.pass(offset)
				for i := range 1000 {
					w.send(in, "cart", time.Duration(i)*800*time.Microsecond)
				}
				w.pass(startIn + time.Minute)
				require.Equal(w.t, []string{"keda 1"}, cart.history())
			})
		}
	}
}

func TestHPAScalesOnSpikesOnceTheBacklogIsPast(t *testing.T) {
	inWorld(t, func(w *world) {
		in, cart := w.oneOfEach(newRoute("cart"))
		for range 20 {
			w.clients(in, "cart", 110, 500*time.Millisecond, time.Millisecond)
			w.pass(3 * time.Second)
		}
		require.Equal(w.t, []string{"keda 1", "hpa 2"}, cart.history())
	})
}

func TestHeldRequestsKeepTheReplicasWhileNoPodIsReady(t *testing.T) {
	inWorld(t, func(w *world) {
		in, cart := w.oneOfEach(newRoute("cart"))
		w.clients(in, "cart", 50, time.Second, time.Hour)
		w.pass(time.Minute)
		w.locked(func() { cart.setPods(0) })
		w.pass(2 * hpaWindow)
		require.Equal(w.t, []string{"keda 1", "surge 5"}, cart.history())
	})
}

func TestSurgeTopsUpOnlyAFreshRaise(t *testing.T) {
	inWorld(t, func(w *world) {
		in, cart := w.oneOfEach(newRoute("cart"), func(a *app) { a.object.MaxReplicas = 30 })
		for _, clients := range []int{190, 10} {
			w.clients(in, "cart", clients, 10*time.Second, time.Minute)
			w.pass(2 * time.Second)
		}
		w.pass(6 * time.Second)
		w.clients(in, "cart", 10, 10*time.Second, time.Minute)
		w.pass(3 * time.Second)
		require.Equal(w.t, []string{"keda 1", "surge 19", "surge 20"}, cart.history())
	})
}

func TestSurgeReassertsWhatAWakeHasOverwritten(t *testing.T) {
	inWorld(t, func(w *world) {
		in, cart := w.oneOfEach(newRoute("cart"))
		w.clients(in, "cart", 80, time.Second, time.Minute)
		w.pass(4 * time.Second)
		w.locked(func() { cart.scale("keda", 1) })
		w.pass(time.Second)
		require.Equal(w.t, []string{"keda 1", "surge 8", "keda 1", "surge 8"}, cart.history())
	})
}

func TestSurgeStandsBack(t *testing.T) {
	for name, edit := range map[string]func(*keda.ScaledObject){
		"paused":             func(o *keda.ScaledObject) { o.WakePausedBy = keda.PausedAnnotation },
		"scale-in paused":    func(o *keda.ScaledObject) { o.ScaleInPaused = true },
		"scale-up behaviour": func(o *keda.ScaledObject) { o.ScaleUpBehavior = true },
		"formula":            func(o *keda.ScaledObject) { o.Formula = true },
		"no HPA":             func(o *keda.ScaledObject) { o.HPAName = "" },
		"being deleted":      func(o *keda.ScaledObject) { o.Deleting = true },
		"cached metrics":     func(o *keda.ScaledObject) { o.Triggers[0].UseCachedMetrics = true },
		"metric type Value":  func(o *keda.ScaledObject) { o.Triggers[0].MetricType = autoscalingv2.ValueMetricType },
		"at the maximum":     func(o *keda.ScaledObject) { o.MaxReplicas = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				in, cart := w.oneOfEach(newRoute("cart"), func(a *app) { a.replicas = 1; edit(a.object) })
				w.clients(in, "cart", 80, time.Second, 10*time.Second)
				w.pass(10 * time.Second)
				require.Empty(w.t, cart.history())
			})
		})
	}
}
