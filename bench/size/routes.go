package main

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/e2e/harness"
)

// roomy lifts the chart's memory limits, so that a size is measured and not cut short.
var roomy = []string{"interceptor.resources.limits.memory=4Gi", "scaler.resources.limits.memory=4Gi"}

// measureRoutes grows one installation's routes, and measures the data plane at each size.
func measureRoutes(env *harness.Env, sizes []int) {
	rouse := env.Install(roomy...)
	backends := [2]int32{startBackend(env.T), startBackend(env.T)}

	var results table
	defer results.print()
	stored := 0
	for _, n := range sizes {
		// Running pods would rebuild their tables all through the storing, on the API server's cores.
		stopPods(env)
		restart := stopControllers(env)
		createApps(env, stored, n, func(name string) []string {
			return []string{service(name), slice(name, backends[0]), interceptorRoute(name, name)}
		})
		restart()
		stored = n
		operator := startPod(env, harness.Operator, harness.OperatorPods)
		awaitStatus(env, v1beta1.InterceptorRouteResource, n)
		interceptor := startPod(env, harness.Interceptor, harness.InterceptorPods)
		rouse.WaitOK(appName(n-1)+".test", "/")

		results.add("Routes, each with a Service and a slice", fmt.Sprint(n))
		addIdleCost(&results, interceptor, operator)

		addStart(env, &results, appName(n-1)+".test")
		addNewRoute(env, &results, rouse.Client)
		addEndpointChange(env, &results, rouse.Client, interceptor, backends)
		results.add("CPU for a request, 10 routes in use", short(requestCost(env, rouse.Client, interceptor, min(n, 10))))
		results.add("CPU for a request, all routes in use", short(requestCost(env, rouse.Client, interceptor, n)))
		addScrape(env, &results, "interceptor", interceptor)
		results.add("interceptor's peak memory", mebibytes(interceptor.peak()))
	}
}

// addStart takes a median, since the API server may wait 100 ms or more for its cache before a first list.
func addStart(env *harness.Env, results *table, host string) {
	var peak, private int
	results.add("from start to first answer", short(median(3, func(int) time.Duration {
		fresh, began, stop := startBeside(env, nil, "interceptor", "--watch-namespace", env.Namespace)
		defer stop()
		took := timeUntil(env, began, "a new interceptor", func() bool { return fresh.answers(8080, host, "/") })
		peak, private = max(peak, fresh.peak()), max(private, fresh.private())
		return took
	})))
	results.add("peak memory of a start", mebibytes(peak))
	results.add("private memory after it", mebibytes(private))
}

func addNewRoute(env *harness.Env, results *table, rouse *harness.Client) {
	results.add("from creating a route to its answer", short(median(9, func(i int) time.Duration {
		name := fmt.Sprint("new-", i)
		route := object(env, interceptorRoute(name, appName(0)))
		began := time.Now()
		require.NoError(env.T, env.Client.Create(env.T.Context(), route))
		took := timeUntil(env, began, name, func() bool { return rouse.Get(name+".test", "/").Check() == nil })
		env.Delete("InterceptorRoute", name)
		time.Sleep(500 * time.Millisecond) // lets the status and the deletion pass, so that each sample is a lone change
		return took
	})))
}

// addEndpointChange moves one app between two backends. An even number of moves leaves it as it was.
func addEndpointChange(env *harness.Env, results *table, rouse *harness.Client, interceptor process, backends [2]int32) {
	const moves = 200
	name, cpu := appName(0), interceptor.cpu()
	took := median(moves, func(i int) time.Duration {
		port := backends[(i+1)%2]
		moved := object(env, slice(name, port))
		began := time.Now()
		require.NoError(env.T, env.Client.Update(env.T.Context(), moved))
		return timeUntil(env, began, "the new endpoint", func() bool { return rouse.Get(name+".test", "/").Body == fmt.Sprint(port) })
	})
	results.add("from changing an endpoint to its answer", short(took))
	results.add("CPU for that, polling included", short((interceptor.cpu()-cpu)/moves))
}

// requestCost spreads requests over the first routes, once to warm them and once to measure.
func requestCost(env *harness.Env, rouse *harness.Client, interceptor process, routes int) time.Duration {
	const clients, requests = 32, 20_000
	send := func(total int) {
		var group errgroup.Group
		for client := range clients {
			group.Go(func() (err error) {
				for i := client; i < total && err == nil; i += clients {
					err = rouse.Get(appName(i%routes)+".test", "/").Check()
				}
				return err
			})
		}
		require.NoError(env.T, group.Wait())
	}
	send(routes)
	cpu := interceptor.cpu()
	send(requests)
	return (interceptor.cpu() - cpu) / requests
}

func addScrape(env *harness.Env, results *table, name string, p process) {
	metrics, size := env.ConnectTo(p.ip+":2223"), 0
	took := median(3, func(int) time.Duration {
		response := metrics.Get("metrics", "/metrics")
		require.NoError(env.T, response.Check())
		size = len(response.Body)
		return response.Took
	})
	results.add("scrape of the "+name, short(took)+", "+kibibytes(size))
}
