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
		require.NoError(t, err)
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

func (f *flood) await(env *harness.Env, what string, done func(refused, served int64) bool) {
	env.T.Helper()
	env.Eventually(what, func() error {
		if refused, served := f.refused.Load(), f.served.Load(); !done(refused, served) {
			return fmt.Errorf("%d refused, %d served, %d otherwise", refused, served, f.other.Load())
		}
		return nil
	})
}

func TestFloodHarmsNoOtherRoute(t *testing.T) {
	t.Parallel()
	// 64 MiB is what a release that was upgraded from the add-on may carry.
	for name, settings := range map[string][]string{"chart's limit": nil, "64 MiB": {"interceptor.resources.limits.memory=64Mi"}} {
		t.Run(name, func(t *testing.T) {
			env := harness.Serial(t) // one flood at a time, for this process's descriptors
			env.NeedsNode("a port forward cannot carry thousands of connections")
			rouse := env.Install(settings...)
			faultApp(env, harness.App{Name: "flooded"})
			faultApp(env, harness.App{Name: "second"})
			faultApp(env, harness.App{Name: "busy", Replicas: 1})
			load := startFaultLoad(env, rouse.Client, "busy")

			const requests, perRoute = 10_500, 10_000
			held := startFlood(t, rouse.Address, requests, "GET / HTTP/1.1\r\nHost: flooded.test\r\n\r\n", false)
			held.await(env, "503s past the bound", func(refused, _ int64) bool { return refused >= requests-perRoute })
			load.flows()

			startFlood(t, rouse.Address, 1000, "POST / HTTP/1.1\r\nHost: flooded.test\r\nContent-Length: 60000\r\n\r\n"+strings.Repeat("x", 60000), false)
			startFlood(t, rouse.Address, 1000, "GET / HTTP/1.1\r\nHost: busy.test\r\nCookie: "+strings.Repeat("x", 60000), true)
			startFlood(t, rouse.Address, 20, "GET /?size=8000000 HTTP/1.1\r\nHost: busy.test\r\n\r\n", true)
			load.flows()

			second := rouse.GetLater("second.test", "/")
			env.Patch("Deployment", "second", "spec: {replicas: 1}")
			require.NoError(t, (<-second).Check(), "another sleeping route can still hold a request")

			env.Patch("Deployment", "flooded", "spec: {replicas: 1}")
			held.await(env, "every request to be answered", func(refused, served int64) bool { return refused+served == requests })
			t.Logf("%d held and served, %d refused", held.served.Load(), held.refused.Load())
			assert.Positive(t, held.served.Load())
			load.verify(0)
			assert.Zero(t, env.Pods(harness.InterceptorPods)[0].Status.ContainerStatuses[0].RestartCount)
		})
	}
}
