package main

import (
	"fmt"
	"time"

	"rouse.example/rouse/e2e/harness"
)

// idleWindow is long enough to hold several heartbeats and probes.
const idleWindow = 10 * time.Second

// measureIdle weighs a one-replica installation with one sleeping app.
func measureIdle(env *harness.Env) {
	env.Install()
	defer stopPods(env)
	env.Deploy(harness.App{Name: "shop"})
	env.Route("shop", "")
	env.WaitCondition("HTTPScaledObject", "shop", "Ready", "True", "")

	var results table
	defer results.print()
	results.add("Idle installation", "1 route")
	interceptor, operator := inPod(env, harness.InterceptorPods), inPod(env, harness.OperatorPods)
	addIdleCost(&results, interceptor, operator)
	results.add("both, resident", mebibytes(interceptor.resident()+operator.resident()))
	results.add("both, with shared pages counted once", mebibytes(interceptor.proportional()+operator.proportional()))
}

// addIdleCost watches two pods while nothing happens.
func addIdleCost(results *table, interceptor, operator process) {
	pods := []process{interceptor, operator}
	cpu := []time.Duration{interceptor.cpu(), operator.cpu()}
	traffic := []int{interceptor.traffic(), operator.traffic()}
	time.Sleep(idleWindow)
	for i, name := range []string{"idle interceptor", "idle operator"} {
		results.add(name+", resident", mebibytes(pods[i].resident()))
		results.add(name+", of that private", mebibytes(pods[i].private()))
		results.add(name+", CPU", fmt.Sprintf("%.2f millicores", 1000*(pods[i].cpu()-cpu[i]).Seconds()/idleWindow.Seconds()))
		results.add(name+", network", kibibytes((pods[i].traffic()-traffic[i])/int(idleWindow.Seconds()))+"/s")
	}
}
