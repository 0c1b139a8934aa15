package main

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

const soakSamples = 5

// soak churns routes and pods under load, and samples both pods at the same point of each round.
func soak(env *harness.Env, length time.Duration) {
	rouse := env.Install("profiling.interceptor.enabled=true", "profiling.scaler.enabled=true")
	defer stopPods(env)
	env.Deploy(harness.App{Name: "steady", Replicas: 2})
	env.Route("steady", "replicas: {min: 2, max: 2}")
	rouse.WaitOK("steady.test", "/")
	traffic := rouse.Send(harness.Load{Host: "steady.test", Clients: 8, Posts: true})
	backend := startBackend(env.T)
	interceptor, operator := inPod(env, harness.InterceptorPods), inPod(env, harness.OperatorPods)

	var results table
	defer results.print()
	began, rounds := time.Now(), 0
	for sample := 1; sample <= soakSamples; sample++ {
		for more := true; more; more = time.Since(began) < length*time.Duration(sample)/soakSamples {
			churn(env, rouse.Client, rounds, backend)
			rounds++
		}
		results.add("Soak", time.Since(began).Round(time.Second).String())
		results.add("rounds of 3 new pods and 21 new routes", fmt.Sprint(rounds))
		addFootprint(env, &results, "interceptor", interceptor, 8086)
		addFootprint(env, &results, "operator", operator, 8087)
	}
	report := traffic.Stop()
	results.add("requests", fmt.Sprintf("%d, %d failed", len(report.Answered), len(report.Failed)))
	assert.Empty(env.T, report.Failed)
}

// churn rolls the steady app, wakes a new one, and uses 20 new routes. No name is used twice, and none is left.
func churn(env *harness.Env, rouse *harness.Client, round int, backend int32) {
	env.Patch("Deployment", "steady", fmt.Sprintf(`spec: {revisionHistoryLimit: 0, template: {metadata: {annotations: {round: "%d"}}}}`, round))
	woken := fmt.Sprint("woken-", round)
	env.Deploy(harness.App{Name: woken, StartDelay: 200 * time.Millisecond})
	env.Route(woken, "")

	for i := round * 20; i < (round+1)*20; i++ {
		name := appName(i)
		env.Apply(service(name) + "\n---\n" + slice(name, backend) + "\n---\n" + interceptorRoute(name, name))
		rouse.WaitOK(name+".test", "/")
		for _, kind := range []string{"InterceptorRoute", "EndpointSlice", "Service"} {
			env.Delete(kind, name)
		}
	}

	rouse.WaitOK(woken+".test", "/")
	for _, kind := range []string{"HTTPScaledObject", "Deployment", "Service"} {
		env.Delete(kind, woken)
	}
	env.WaitRollout("steady")
}

func addFootprint(env *harness.Env, results *table, name string, p process, profilingPort int) {
	profiles := env.ConnectTo(fmt.Sprint(p.ip, ":", profilingPort))
	defer profiles.HTTP.CloseIdleConnections()
	number := func(path, pattern string) int {
		found := regexp.MustCompile(pattern).FindStringSubmatch(profiles.Get("profiles", "/debug/pprof/"+path).Body)
		require.NotNil(env.T, found, path)
		n, _ := strconv.Atoi(found[1])
		return n
	}
	results.add(name+", resident", mebibytes(p.resident()))
	results.add(name+", live heap", mebibytes(number("heap?gc=1&debug=1", `# HeapAlloc = (\d+)`)))
	results.add(name+", goroutines", fmt.Sprint(number("goroutine?debug=1", `total (\d+)`)))
	results.add(name+", descriptors", fmt.Sprint(p.descriptors()))
}
