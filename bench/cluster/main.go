// Cluster times wakes and bursts on a real Kubernetes with KEDA. Each is set
// beside the floor: scaling by hand, and polling a pod's port as soon as the API
// shows its IP. It wants the project's own cluster to itself, started with
// CLUSTER_STOCK_LIMITS=1, as `make bench-cluster` does.
package main

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/alecthomas/kong"

	"rouse.example/rouse/e2e/harness"
)

type options struct {
	Rows         []string      `default:"instant,slow,default-probe,falling-asleep,new-route,burst,light,many" enum:"instant,slow,default-probe,falling-asleep,new-route,burst,light,many" help:"What to measure."`
	Runs         int           `help:"Runs of each row, in the place of its own number."`
	Light        time.Duration `default:"4m" help:"Length of the light traffic, which goes on beside the other rows."`
	Many         int           `default:"100" help:"Number of routes that wake at once."`
	Interceptors int           `default:"1" help:"Replicas of the interceptor."`
	Operators    int           `default:"1" help:"Replicas of the operator."`
}

// bench is one installation, and the means to watch what it does.
type bench struct {
	*harness.Env
	rouse *harness.Rouse
	pods  *pods
}

func main() {
	var o options
	kong.Parse(&o, kong.Name("cluster"))
	runs := func(usual int) int {
		if o.Runs > 0 {
			return o.Runs
		}
		return usual
	}
	harness.Main("cluster", func(t harness.T) {
		env := harness.Serial(t)
		env.NeedsNode("it polls pods' ports")
		b := &bench{Env: env, pods: watchPods(env)}
		// The chart's own CPU requests: the harness's are too small to get a fair share of a busy node.
		b.rouse = env.Install("interceptor.replicas.min="+strconv.Itoa(o.Interceptors), "scaler.replicas="+strconv.Itoa(o.Operators),
			"interceptor.resources.requests.cpu=100m", "scaler.resources.requests.cpu=50m")

		var beside sync.WaitGroup
		defer beside.Wait()
		if slices.Contains(o.Rows, "light") {
			attempt("light", func() {
				send := b.startLightTraffic(o.Light)
				beside.Go(func() { attempt("light", send) })
			})
		}
		const startUp = 1500 * time.Millisecond
		for _, row := range []struct {
			name    string
			measure func()
		}{
			{"instant", func() { b.coldRequest("Cold request, instant app", harness.App{Name: "instant"}, runs(9)) }},
			{"slow", func() {
				b.coldRequest("App needs 1.5 s, probe every second", harness.App{Name: "slow", StartDelay: startUp}, runs(5))
			}},
			{"default-probe", func() {
				b.coldRequest("App needs 1.5 s, probe every 10 s", harness.App{Name: "default", StartDelay: startUp, ProbePeriod: 10}, runs(12))
			}},
			{"falling-asleep", func() { b.fallingAsleep(runs(7)) }},
			{"new-route", func() { b.newRoute(runs(5)) }},
			{"burst", func() { b.burst(runs(3)) }},
			{"many", func() { b.manyWakes(o.Many) }},
		} {
			if slices.Contains(o.Rows, row.name) && t.Context().Err() == nil {
				attempt(row.name, row.measure)
			}
		}
	})
}

// attempt measures a row in a goroutine of its own, which a failure ends. The
// other rows go on, and the program exits with status 1 after them.
func attempt(row string, measure func()) {
	finished := false
	var running sync.WaitGroup
	running.Go(func() {
		measure()
		finished = true
	})
	running.Wait()
	if !finished {
		fmt.Printf("\nFAILED: the row %q stopped early; any figures of it are from the runs before that\n", row)
	}
}
