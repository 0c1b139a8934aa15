package conformance

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor"
	"rouse.example/rouse/interceptor/telemetry"
)

// It is serial because the exporter takes its address from the environment.
func TestRequestsAreTracedAndLogged(t *testing.T) {
	const traceID, callerID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	for _, m := range plainModes {
		t.Run(m.String(), func(t *testing.T) {
			var accessLog strings.Builder
			exported := collectExports(t)
			r := newRig(t, m, func(config *interceptor.Config) {
				config.Telemetry = telemetry.Config{AccessLog: &accessLog, Traces: true, TracesProtocol: "http/protobuf"}
			})
			client, backend, got := r.exchange(request("GET /cart?id=7", "traceparent: 00-"+traceID+"-"+callerID+"-01", "Baggage: a=1", "User-Agent: one"))
			require.Regexp(t, "^00-"+traceID+"-[0-9a-f]{16}-01$", got.value("Traceparent"))
			require.Equal(t, "a=1", got.value("Baggage"))
			backend.send(ok)
			client.expectResponse(200, "ok")
			// This head takes the place of the first in the relay's buffer.
			client.send(lines("GET /none HTTP/1.1", "Host: other.test", "User-Agent: two"))
			client.expectRefusal(404, "no-route")
			r.stop()
			r.awaitExit()

			require.Contains(t, accessLog.String(), `"GET /cart?id=7 HTTP/1.1" 200 2 "-" "one"`)
			require.Contains(t, accessLog.String(), `"GET /none HTTP/1.1" 404 10 "-" "two"`)
			spanID, _ := hex.DecodeString(strings.Split(got.value("Traceparent"), "-")[2])
			require.Contains(t, exported(), string(spanID), "the backend's parent is a span of rouse's")
			require.Contains(t, exported(), "/cart")
		})
	}
}

// collectExports points the OTLP exporters at a server, and returns what that has been sent, still encoded.
func collectExports(t *testing.T) (exported func() string) {
	var mu sync.Mutex
	var bodies strings.Builder
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = io.Copy(&bodies, r.Body)
	}))
	t.Cleanup(collector.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return bodies.String()
	}
}
