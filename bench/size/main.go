// Size measures rouse's time and memory at the usual size and at ten times that.
// It stores tens of thousands of objects, so it wants the project's own cluster to itself.
package main

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

type options struct {
	Rows    []string      `default:"idle,held,control,routes,soak" enum:"idle,held,control,routes,soak" help:"What to measure."`
	Held    []int         `default:"500,5000,50000" help:"Numbers of held requests."`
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
		// Emptying the cluster takes minutes, so the rows come in the order of how much they leave in it.
		for _, row := range []struct {
			name    string
			measure func(*harness.Env)
		}{
			{"idle", measureIdle},
			{"held", func(env *harness.Env) { measureHeld(env, o.Held) }},
			{"soak", func(env *harness.Env) { soak(env, o.Soak) }},
			{"control", func(env *harness.Env) { measureControl(env, o.Objects) }},
			{"routes", func(env *harness.Env) { measureRoutes(env, o.Routes) }},
		} {
			if slices.Contains(o.Rows, row.name) && t.Context().Err() == nil {
				runRow(t, row.name, row.measure)
			}
		}
	})
}

// runRow gives a row a namespace, and a goroutine, so that its failure ends only itself.
func runRow(t harness.T, name string, measure func(*harness.Env)) {
	began := time.Now()
	var row sync.WaitGroup
	row.Go(func() {
		env := harness.Serial(undumped{t})
		env.NeedsNode("it reads the node's processes")
		measure(env)
	})
	row.Wait()
	t.Logf("row %s ended after %v", name, time.Since(began).Round(time.Second))
}

// undumped keeps the harness from listing tens of thousands of objects after a failure.
type undumped struct{ harness.T }

func (undumped) Failed() bool { return false }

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
