package conformance

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"rouse.example/rouse/interceptor"
)

// warm returns a client, and the backend's end of an idle connection.
func (r *rig) warm() (s *scripted, client, backend *wire) {
	s, client = r.script(), r.dial()
	client.send(request("GET /warm"))
	backend = s.accept()
	backend.head()
	backend.send(ok)
	client.expectResponse(200, "ok")
	r.awaitIdle()
	return s, client, backend
}

// RFC 9112, section 9.3.1.
func TestSafeRequestIsReplayedOnce(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		s, client, backend := r.warm()
		client.send(request("GET /", length("body")) + "body")
		require.Equal(t, "body", backend.body(backend.head()))
		backend.Close()
		backend = s.accept()
		require.Equal(t, "body", backend.body(backend.head()))
		backend.Close()
		client.expectRefusal(502, "backend-closed")
		require.Empty(t, s.conns)
	})
}

func TestPOSTThatMayHaveArrivedIsNotReplayed(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		client, backend, got := r.exchange(request("POST /", length("body")) + "body")
		require.Equal(t, "body", backend.body(got))
		backend.Close()
		client.expectRefusal(502, "backend-closed")
	})
}

func TestWhatAnIdleBackendSendsIsNoAnswer(t *testing.T) {
	t.Parallel()
	for name, farewell := range map[string]string{"close": "", "408": lines("HTTP/1.1 408 Request Timeout", "Content-Length: 0")} {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(_ *testing.T, r *rig) {
				s, client, backend := r.warm()
				backend.send(farewell)
				backend.Close()
				client.send(request("POST /", length("body")) + "body")
				s.accept().send(ok)
				client.expectResponse(200, "ok")
			})
		})
	}
}

func TestBackendClosesIdleConnectionsAsRequestsRaceIn(t *testing.T) {
	const clients, requests = 4, 60
	run(t, bothFronts, func(t *testing.T, r *rig) {
		r.route("app")
		listener, pod := r.listen("app")
		r.supply("app", pod)
		var delivered sync.Map
		serve := func(conn net.Conn) {
			defer conn.Close()
			for reader := bufio.NewReader(conn); ; {
				request, err := http.ReadRequest(reader)
				if err != nil {
					return
				}
				if _, err := io.ReadAll(request.Body); err != nil {
					return
				}
				_, again := delivered.Swap(request.URL.Path, true)
				assert.False(t, again, "%s %s came twice", request.Method, request.URL)
				_, _ = io.WriteString(conn, ok)
				_ = conn.SetReadDeadline(time.Now().Add(time.Millisecond))
			}
		}
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go serve(conn)
			}
		}()

		var group sync.WaitGroup
		for c := range clients {
			client := r.client(h1)
			group.Go(func() {
				for i := range requests {
					time.Sleep(time.Duration(i%20) * 100 * time.Microsecond)
					path := fmt.Sprint("/", c, "/", i)
					if i%3 == 0 {
						status := <-post(client, r.url(path), "body")
						_, arrived := delivered.Load(path)
						assert.Equal(t, map[bool]int{true: http.StatusOK, false: http.StatusBadGateway}[arrived], status)
					} else if response, err := client.Get(r.url(path)); assert.NoError(t, err) {
						assert.Equal(t, http.StatusOK, response.StatusCode)
						_, _ = io.ReadAll(response.Body)
					}
				}
			})
		}
		group.Wait()
	})
}

func quickToStall(config *interceptor.Config) { config.Fronts.StallTimeout = 300 * time.Millisecond }

func TestClientThatStopsSendingIsDropped(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"length": request("POST /", "Content-Length: 10") + "half",
		"chunks": request("POST /", chunked) + chunk("half"),
	} {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(t *testing.T, r *rig) {
				client, backend, got := r.exchange(text)
				_, _, err := backend.tryBody(got)
				require.Error(t, err)
				require.Contains(t, client.rest(), "408 Request Timeout")
			}, quickToStall)
		})
	}
}

// endless answers with as much as anybody takes, and says when nobody does any more.
func endless(ended chan<- struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, newNoise(1<<62))
		ended <- struct{}{}
	}
}

func TestClientThatStopsReadingIsDropped(t *testing.T) {
	run(t, []mode{{}, {noRelay: true}, {tls: true}}, func(t *testing.T, r *rig) {
		ended := make(chan struct{}, 1)
		r.app("app", h1, endless(ended))
		r.dial().send(request("GET /"))
		await(t, ended, "the response's end")
		r.awaitCounts("app", 0, 0)
	}, quickToStall)
}

func TestHTTP2ClientThatStopsReadingIsDropped(t *testing.T) {
	t.Parallel()
	for _, backend := range []protocol{h1, h2} {
		t.Run(string(backend), func(t *testing.T) {
			run(t, []mode{{}}, func(t *testing.T, r *rig) {
				ended := make(chan struct{}, 1)
				r.app("app", backend, endless(ended))
				r.dialFrames().sendHeaders(1, true, ":method GET", ":path /", ":scheme http", ":authority "+host)
				await(t, ended, "the response's end")
				r.awaitCounts("app", 0, 0)
			}, quickToStall)
		})
	}
}

func TestHTTP2ClientThatTakesNotEvenASmallEventIsDropped(t *testing.T) {
	t.Parallel()
	for _, backend := range []protocol{h1, h2} {
		t.Run(string(backend), func(t *testing.T) {
			run(t, []mode{{}}, func(t *testing.T, r *rig) {
				ended := make(chan struct{})
				r.app("app", backend, func(w http.ResponseWriter, r *http.Request) {
					defer close(ended)
					_, _ = io.WriteString(w, "event")
					_ = http.NewResponseController(w).Flush()
					<-r.Context().Done()
				})
				client := r.dialFrames()
				require.NoError(t, client.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}))
				client.sendHeaders(1, true, ":method GET", ":path /", ":scheme http", ":authority "+host)
				await(t, ended, "the response's end")
			}, quickToStall)
		})
	}
}

func TestSlowClientsHarmNobodyElse(t *testing.T) {
	t.Parallel()
	for _, backend := range []protocol{h1, h2} {
		t.Run(string(backend), func(t *testing.T) {
			run(t, bothFronts, func(t *testing.T, r *rig) {
				const each = 4
				r.app("app", backend, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/endless" {
						_, _ = io.Copy(w, newNoise(1<<62))
					}
					_, _ = io.Copy(io.Discard, r.Body)
					_, _ = io.Copy(w, newNoise(1<<20))
				})
				for range each {
					r.dial().send("GET / HTTP/1.1\r\nHost: ")
					r.dial().send(request("POST /", "Content-Length: 10") + "half")
					r.dial().send(request("GET /endless"))
					r.dialFrames().sendHeaders(1, true, ":method GET", ":path /endless", ":scheme http", ":authority "+host)
				}
				r.awaitCounts("app", 3*each, 0)
				for _, p := range []protocol{h1, h2} {
					_, body := do(t, r.client(p), newRequest(t, http.MethodPost, r.url("/"), strings.NewReader("body")))
					require.Len(t, body, 1<<20)
				}
			})
		})
	}
}
