package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

// sleepsAtOnce shortens the wait between runs. It has no bearing on a wake, which is pushed.
const sleepsAtOnce = "scaledownPeriod: 0\nscaledObject: {pollingInterval: 2}\n"

// sleeper deploys an app with a route, and waits until KEDA has found it idle.
func (b *bench) sleeper(app harness.App, spec string) *harness.History {
	app.CloseAtSIGTERM = true
	b.Deploy(app)
	b.Route(app.Name, spec)
	b.waitIdle(app.Name)
	return b.WatchReplicas("Deployment", app.Name)
}

func (b *bench) waitIdle(name string) {
	b.WaitField("ScaledObject", name, `.status.conditions[?(@.type=="Active")].status`, "False")
}

func (b *bench) scaleByHand(name string, replicas int) {
	b.Patch("Deployment", name, fmt.Sprintf("spec: {replicas: %d}", replicas))
}

// anyMoment keeps a run from starting at the same point of the kubelet's one-second loop each time.
func anyMoment() time.Time {
	time.Sleep(rand.N(time.Second)) //nolint:gosec // It is only jitter.
	return time.Now()
}

// coldRequest takes turns between the floor and a request. The kubelet's loop
// spreads both by a second, so the stages that are rouse's own are the steadier figure.
func (b *bench) coldRequest(title string, app harness.App, runs int) {
	const floorTotal, total = "floor: scaling by hand until the port answers", "rouse: request until its answer"
	history := b.sleeper(app, sleepsAtOnce)
	floor := app
	floor.Name, floor.CloseAtSIGTERM = app.Name+"-floor", true
	b.Deploy(floor)
	floorHistory := b.WatchReplicas("Deployment", floor.Name)

	var t table
	defer t.print(title)
	for range runs {
		started, began := b.pods.expect(floor.Name), anyMoment()
		b.scaleByHand(floor.Name, 1)
		byHand := floorHistory.Wait(1, began).At.Sub(began)
		t.add(floorTotal, started().answered.Sub(began))
		t.add("  until replicas: 1", byHand)
		b.scaleByHand(floor.Name, 0)
		b.WaitAsleep(floor.Name)

		started, began = b.pods.expect(app.Name), anyMoment()
		response := b.rouse.Get(app.Name+".test", "/")
		require.NoError(b.T, response.Check())
		require.True(b.T, response.Cold)
		woken, pod := history.Wait(1, began).At, started()
		admission := lag(pod.answered, began.Add(response.Took))
		t.add(total, response.Took)
		t.add("  request until replicas: 1", woken.Sub(began))
		t.add("  then until the API shows the pod's IP", pod.addressed.Sub(woken))
		t.add("  then until its port answers", pod.answered.Sub(pod.addressed))
		t.add("  then until the client has its answer", admission)
		t.add("    of which until an EndpointSlice lists the pod", b.pods.reachable(pod).Sub(pod.answered))
		t.add("rouse and KEDA add, by these stages", woken.Sub(began)-byHand+admission)
		b.WaitAsleep(app.Name)
	}
	t.note("over the floor's median: the median by %s, the slowest by %s",
		ms(t.median(total)-t.median(floorTotal)), ms(t.worst(total)-t.median(floorTotal)))
	t.note("the slowest over the floor's slowest: %s", ms(t.worst(total)-t.worst(floorTotal)))
	b.retire(app.Name)
}

// fallingAsleep sends a request the moment that replicas: 0 shows, while the pod is still listed.
func (b *bench) fallingAsleep(runs int) {
	// The cooldown lets each pod turn ready before it is stopped.
	history := b.sleeper(harness.App{Name: "drowsy"}, "scaledownPeriod: 5")
	b.rouse.WaitOK("drowsy.test", "/")
	woken := history.Wait(1, time.Time{}).At
	var t table
	defer t.print("Request just as the app is put to sleep")
	for range runs {
		asleep := history.Wait(0, woken).At
		began := time.Now()
		response := b.rouse.Get("drowsy.test", "/")
		require.NoError(b.T, response.Check())
		woken = history.Wait(1, asleep).At
		t.add("request until replicas: 1", woken.Sub(began))
		if response.Cold {
			t.add("request until its answer, after a wake", response.Took)
		} else {
			t.add("request until its answer, with no wait for a wake", response.Took)
		}
	}
	b.retire("drowsy")
}

// newRoute sends requests from the moment that a route is applied, and once it is said to be ready.
func (b *bench) newRoute(runs int) {
	var t table
	defer t.print("Request right after the route was created")
	for run := range 2 * runs {
		name := fmt.Sprint("new-", run)
		b.Deploy(harness.App{Name: name, CloseAtSIGTERM: true})
		history, applied := b.WatchReplicas("Deployment", name), time.Now()
		b.Route(name, "")
		if run%2 == 0 {
			response := b.rouse.Get(name+".test", "/")
			for response.Status == http.StatusNotFound && time.Since(applied) < harness.Patience {
				time.Sleep(time.Millisecond)
				response = b.rouse.Get(name+".test", "/")
			}
			require.NoError(b.T, response.Check())
			t.add("apply until replicas: 1, with KEDA's set-up", history.Wait(1, applied).At.Sub(applied))
		} else {
			b.WaitCondition("HTTPScaledObject", name, "Ready", "True", "")
			began := time.Now()
			require.NoError(b.T, b.rouse.Get(name+".test", "/").Check())
			t.add("request on Ready=True until replicas: 1", history.Wait(1, began).At.Sub(began))
		}
		b.retire(name)
	}
}

// retire removes an app's route and pods.
func (b *bench) retire(name string) {
	b.Delete("HTTPScaledObject", name)
	b.WaitGone("ScaledObject", name)
	b.scaleByHand(name, 0)
	b.WaitAsleep(name)
}
