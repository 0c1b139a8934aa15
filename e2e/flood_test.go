//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

// 64 MiB is what a release that was upgraded from the add-on may carry.
var memoryLimits = map[string][]string{"chart's limit": nil, "64 MiB": {"interceptor.resources.limits.memory=64Mi"}}

// flood is many connections that each send the same bytes once.
type flood struct {
	refused, served, other atomic.Int64
}

// startFlood reads answers unless it is deaf. Its connections last until the test ends.
func startFlood(t *testing.T, address string, n int, request string, deaf bool) *flood {
	t.Helper()
	f := &flood{}
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	for range n {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			f.other.Add(1)
			continue
		}
		t.Cleanup(func() { _ = conn.Close() })
		clients.Go(func() {
			_, _ = io.WriteString(conn, request) // a refusal may come before the last byte
			if !deaf {
				f.count(http.ReadResponse(bufio.NewReaderSize(conn, 512), nil))
			}
		})
	}
	return f
}

func (f *flood) count(response *http.Response, err error) {
	switch {
	case err == nil && response.StatusCode == http.StatusOK:
		f.served.Add(1)
	case err == nil && response.StatusCode == http.StatusServiceUnavailable && response.Header.Get("Retry-After") != "":
		f.refused.Add(1)
	default:
		f.other.Add(1)
	}
}

func (f *flood) await(env *harness.Env, what string, done func() bool) {
	env.T.Helper()
	env.Eventually(what, func() error {
		if !done() {
			return fmt.Errorf("%d refused, %d served, %d otherwise", f.refused.Load(), f.served.Load(), f.other.Load())
		}
		return nil
	})
}

func TestFloodHarmsNoOtherRoute(t *testing.T) {
	t.Parallel()
	for name, settings := range memoryLimits {
		t.Run(name, func(t *testing.T) {
			env := harness.Serial(t) // one flood at a time, for this process's descriptors
			env.NeedsNode("a port forward cannot carry thousands of connections")
			rouse := env.Install(settings...)
			faultApp(env, harness.App{Name: "flooded"})
			faultApp(env, harness.App{Name: "second"})
			faultApp(env, harness.App{Name: "busy", Replicas: 1})
			load := startFaultLoad(env, rouse.Client, "busy")

			interceptor := env.Pods(harness.InterceptorPods)[0].Name

			const requests, perRoute = 10_500, 10_000
			held := startFlood(t, rouse.Address, requests, "GET / HTTP/1.1\r\nHost: flooded.test\r\n\r\n", false)
			held.await(env, "503s past the bound", func() bool { return held.refused.Load()+held.other.Load() >= requests-perRoute })
			unharmed := func(by string) {
				load.flows()
				assert.Empty(t, env.Field("Pod", interceptor, ".status.containerStatuses[0].lastState.terminated.reason"), by)
				assert.NoError(t, env.ConnectTo(rouse.Address).Get("busy.test", "/").Check(), "a new connection, after "+by)
			}
			unharmed("held GETs")

			startFlood(t, rouse.Address, 1000, "POST / HTTP/1.1\r\nHost: flooded.test\r\nContent-Length: 60000\r\n\r\n"+strings.Repeat("x", 60000), false)
			unharmed("held POSTs")
			startFlood(t, rouse.Address, 1000, "GET / HTTP/1.1\r\nHost: busy.test\r\nCookie: "+strings.Repeat("x", 60000), true)
			unharmed("heads that never end")
			startFlood(t, rouse.Address, 20, "GET /?size=8000000 HTTP/1.1\r\nHost: busy.test\r\n\r\n", true)
			unharmed("slow readers")

			second := rouse.GetLater("second.test", "/")
			env.Patch("Deployment", "second", "spec: {replicas: 1}")
			require.NoError(t, (<-second).Check(), "another sleeping route can still hold a request")

			env.Patch("Deployment", "flooded", "spec: {replicas: 1}")
			held.await(env, "every request to be answered", func() bool { return held.refused.Load()+held.served.Load()+held.other.Load() == requests })
			t.Logf("%d held and served, %d refused", held.served.Load(), held.refused.Load())
			assert.Positive(t, held.served.Load())
			assert.Zero(t, held.other.Load(), "requests that got neither 200 nor 503")
			unharmed("the wake")
			load.verify(0)
		})
	}
}
