// Size measures rouse's time and memory at the usual size and at ten times that.
// It stores tens of thousands of objects, so it wants the project's own cluster to itself.
package main

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

type options struct {
	Rows    []string      `default:"idle,held,routes,control,soak" enum:"idle,held,routes,control,soak" help:"What to measure."`
	Held    []int         `default:"5000,50000" help:"Numbers of held requests."`
	Routes  []int         `default:"10,2000,20000" help:"Numbers of routes, each with a Service and an EndpointSlice."`
	Objects []int         `default:"10,5000" help:"Numbers of HTTPScaledObjects for the operator and the command line."`
	Soak    time.Duration `default:"10m" help:"Length of the soak."`
}

func main() {
	var o options
	kong.Parse(&o, kong.Name("size"))
	slices.Sort(o.Routes)
	slices.Sort(o.Objects)
	harness.Main("size", func(t harness.T) {
		// Rows that fill the cluster come last, since emptying it takes minutes.
		for _, row := range []struct {
			name    string
			measure func(*harness.Env)
		}{
			{"idle", measureIdle},
			{"held", func(env *harness.Env) { measureHeld(env, o.Held) }},
			{"soak", func(env *harness.Env) { soak(env, o.Soak) }},
			{"routes", func(env *harness.Env) { measureRoutes(env, o.Routes) }},
			{"control", func(env *harness.Env) { measureControl(env, o.Objects) }},
		} {
			if slices.Contains(o.Rows, row.name) {
				env := harness.Serial(t)
				env.NeedsNode("it reads the node's processes")
				row.measure(env)
			}
		}
	})
}

// nodeIP is where pods, and interceptors that refuse loopback, reach this program.
const nodeIP = "10.244.0.1"

// startBackend serves its own port number on the node until the program ends.
func startBackend(t harness.T) (port int32) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", nodeIP+":0")
	require.NoError(t, err)
	port = int32(netip.MustParseAddrPort(listener.Addr().String()).Port())
	body := fmt.Append(nil, port)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(body)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return port
}

// timeUntil polls without a pause worth measuring, and returns the time since began.
func timeUntil(env *harness.Env, began time.Time, what string, done func() bool) time.Duration {
	for !done() {
		if time.Since(began) > harness.Patience || env.T.Context().Err() != nil {
			env.T.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(500 * time.Microsecond)
	}
	return time.Since(began)
}

func median(n int, measure func(i int) time.Duration) time.Duration {
	samples := make([]time.Duration, n)
	for i := range samples {
		samples[i] = measure(i)
	}
	slices.Sort(samples)
	return samples[n/2]
}

// stopPods frees the node of a row's installation, which would otherwise run until the program ends.
func stopPods(env *harness.Env) {
	env.Kubectl("scale", "deployment", harness.Interceptor, harness.Operator, "--replicas=0")
	env.WaitAsleep(harness.Interceptor)
	env.WaitAsleep(harness.Operator)
}
