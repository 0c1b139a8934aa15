package conformance

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor"
	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/route"
)

func (r *rig) awaitReadiness(want int) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(glance) {
		status, _ := r.admin("/readyz")
		if status == want {
			return
		}
		require.True(r.t, time.Now().Before(deadline), "/readyz still says %d", status)
	}
}

func (r *rig) awaitPortClosed() {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		conn, err := net.Dial("tcp", r.address)
		if err == nil {
			conn.Close()
		}
		return err != nil
	}, patience, 25*glance)
}

func TestShutdownServesOutOpenAndHeldRequests(t *testing.T) {
	t.Parallel()
	for _, p := range []protocol{h1, h2} {
		t.Run(string(p), func(t *testing.T) {
			run(t, []mode{{}, {noRelay: true}, {tls: true}}, func(t *testing.T, r *rig) {
				release := make(chan struct{})
				r.app("app", p, func(http.ResponseWriter, *http.Request) { <-release })
				r.route("cold", func(r *route.Route) { r.Rules = []route.Rule{{Hosts: []string{host}, Paths: []string{"/cold"}}} })
				client := r.client(p)
				slow, held := post(client, r.url("/"), "body"), post(client, r.url("/cold"), "body")
				r.awaitCounts("app", 1, 0)
				r.awaitCounts("cold", 1, 1)

				r.stop()
				r.awaitReadiness(http.StatusServiceUnavailable)
				r.awaitPortClosed()
				status, _ := r.admin("/livez")
				require.Equal(t, http.StatusOK, status)

				// An operator that connects only now still hears of the held request, and wakes its app.
				operator := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
				stream, err := operator.Get("http://" + r.engine.AdminAddr().String() + "/demand/v1")
				require.NoError(t, err)
				defer stream.Body.Close()
				reports := bufio.NewReader(stream.Body)
				line, err := reports.ReadBytes('\n')
				require.NoError(t, err)
				var report demand.Report
				require.NoError(t, json.Unmarshal(line, &report))
				require.True(t, slices.ContainsFunc(report.Routes, func(s demand.Sample) bool { return s.Name == "cold" && s.Held == 1 }), "%s", line)
				_, pod := r.serve("cold", p, answer("ok"))
				r.ready("cold", pod)
				require.Equal(t, http.StatusOK, await(t, held, "the held request"))

				close(release)
				require.Equal(t, http.StatusOK, await(t, slow, "the slow request"))
				r.awaitExit()
				_, err = io.ReadAll(reports)
				require.NoError(t, err, "the demand stream ends in order")
			}, func(config *interceptor.Config) { config.DrainTimeout = 0 })
		})
	}
}

func TestShutdownAcceptsDuringItsDelay(t *testing.T) {
	run(t, bothFronts, func(t *testing.T, r *rig) {
		r.app("app", h1, answer("ok"))
		r.awaitReadiness(http.StatusOK)
		r.stop()
		r.awaitReadiness(http.StatusServiceUnavailable)
		client := r.dial()
		client.send(request("GET /"))
		require.Equal(t, "close", client.expectResponse(200, "ok").value("Connection"))
		r.failSource()
	}, func(config *interceptor.Config) { config.ShutdownDelay = time.Hour })
}

func TestIdleConnectionsDoNotDelayTheExit(t *testing.T) {
	run(t, []mode{{}, {noRelay: true}, {tls: true}}, func(t *testing.T, r *rig) {
		r.app("app", h1, answer("ok"))
		get(t, r.client(h1), r.url("/"))
		get(t, r.client(h2), r.url("/"))
		r.dial()
		r.stop()
		r.awaitExit()
	}, func(config *interceptor.Config) { config.DrainTimeout = 0 })
}

func TestDrainHasALimit(t *testing.T) {
	t.Parallel()
	for _, p := range []protocol{h1, h2} {
		t.Run(string(p), func(t *testing.T) {
			run(t, bothFronts, func(t *testing.T, r *rig) {
				r.route("app")
				held := post(r.client(p), r.url("/"), "body")
				r.awaitCounts("app", 1, 1)
				r.stop()
				r.awaitExit()
				require.NotEqual(t, http.StatusOK, await(t, held, "the request's end"))
			}, func(config *interceptor.Config) { config.DrainTimeout = 50 * time.Millisecond })
		})
	}
}
