//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"rouse.example/rouse/e2e/harness"
)

const largeAnswer = "/?size=8000000"

func TestClientsThatNeverReadCauseNoOOMKill(t *testing.T) {
	for name, settings := range memoryLimits {
		t.Run(name, func(t *testing.T) {
			env := harness.Serial(t)
			env.NeedsNode("a port forward would buffer the answers")
			rouse := env.Install(settings...)
			faultApp(env, harness.App{Name: "downloads", Replicas: 1})
			faultApp(env, harness.App{Name: "busy", Replicas: 1})
			rouse.WaitOK("downloads.test", "/")
			load := startFaultLoad(env, rouse.Client, "busy")
			interceptor := env.Pods(harness.InterceptorPods)[0].Name

			survives := func(flood string, connections int, text string) {
				t.Run(flood, func(t *testing.T) {
					env := env.For(t)
					alive := func() {
						require.Empty(t, env.Field("Pod", interceptor, ".status.containerStatuses[0].lastState.terminated.reason"))
					}
					before, _, err := downloads(env, interceptor)
					require.NoError(t, err)
					startFlood(t, rouse.Address, connections, text, true)
					env.Eventually("the flood to be cut down to what the memory holds", func() error {
						alive()
						if ended, open, err := downloads(env, interceptor); err != nil || ended-before < 1500 || open > 500 {
							return fmt.Errorf("%d ended and %d open: %w", ended-before, open, err)
						}
						return nil
					})
					load.flows()
					alive()
				})
			}
			survives("HTTP/1.1", 2000, "GET "+largeAnswer+" HTTP/1.1\r\nHost: downloads.test\r\n\r\n")
			survives("HTTP/2", 50, http2Requests(t, 1000, "downloads.test", largeAnswer))
			load.verify(0)
		})
	}
}

// downloads counts the flood's requests at an interceptor. Those refused before routing have no route.
func downloads(env *harness.Env, pod string) (ended, open int, err error) {
	metrics, err := env.PodGet(pod, 2223, "metrics")
	sum := func(name string) (total int) {
		samples := regexp.MustCompile(`(?m)^` + name + `\{.*route_name="(?:downloads)?".*\} (\d+)$`)
		for _, sample := range samples.FindAllStringSubmatch(metrics, -1) {
			count, _ := strconv.Atoi(sample[1])
			total += count
		}
		return total
	}
	return sum("interceptor_request_count_total"), sum("interceptor_request_concurrency"), err
}

// http2Requests returns the start of an HTTP/2 connection that opens n streams at once.
func http2Requests(t *testing.T, n uint32, host, target string) string {
	t.Helper()
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	out := bytes.NewBufferString(http2.ClientPreface)
	frames := http2.NewFramer(out, nil)
	require.NoError(t, frames.WriteSettings())
	for i := range n {
		block.Reset()
		for _, field := range [][2]string{{":method", "GET"}, {":scheme", "http"}, {":authority", host}, {":path", target}} {
			require.NoError(t, encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
		}
		require.NoError(t, frames.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*i + 1, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true}))
	}
	return out.String()
}
