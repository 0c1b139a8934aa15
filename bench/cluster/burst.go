package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"

	"rouse.example/rouse/e2e/harness"
)

// burst sends 200 clients to a sleeping app, with requests of a second and a target of 10.
func (b *bench) burst(runs int) {
	const clients, replicas, sample = 200, 20, 1000
	lastOf := func(started func() start) (last time.Time) {
		for range replicas {
			last = started().answered
		}
		return last
	}
	var t table
	defer t.print("200 clients from zero, 1 s requests, target 10, max 20")
	for run := range runs {
		floor, name := fmt.Sprint("burst-floor-", run), fmt.Sprint("burst-", run)
		b.Deploy(harness.App{Name: floor, CloseAtSIGTERM: true})
		started, began := b.pods.expect(floor), anyMoment()
		b.scaleByHand(floor, replicas)
		t.add("floor: scaling to 20 by hand until all answer", lastOf(started).Sub(began))
		b.scaleByHand(floor, 0)
		b.WaitAsleep(floor)

		history := b.sleeper(harness.App{Name: name}, "replicas: {max: 20}\nscalingMetric: {concurrency: {targetValue: 10}}")
		started, began = b.pods.expect(name), anyMoment()
		traffic := b.rouse.Send(harness.Load{Host: name + ".test", Target: "/?delay=1s", Clients: clients, Pause: time.Nanosecond})
		defer traffic.Stop() // After a failure it must not load the next row.
		t.add("rouse: until replicas: 1", history.Wait(1, began).At.Sub(began))
		t.add("rouse: until replicas: 20", history.Wait(replicas, began).At.Sub(began))
		t.add("rouse: until all answer", lastOf(started).Sub(began))

		b.WaitReplicas(name, replicas)
		b.WaitAnswers(traffic, 2*clients)
		before := traffic.Report().Pods
		b.WaitAnswers(traffic, sample)
		served := traffic.Report().Pods
		assert.Empty(b.T, traffic.Stop().Failed)
		for pod := range served {
			served[pod] -= before[pod]
		}
		maps.DeleteFunc(served, func(_ string, answers int) bool { return answers == 0 })
		shares := slices.Sorted(maps.Values(served))
		t.note("replicas went %v; %d pods then served, %d to %d requests each", history.Values(), len(shares), shares[0], shares[len(shares)-1])
		b.retire(name)
	}
}
