package conformance

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// RFC 9112, section 9.3.2.
func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	run(t, allModes, func(_ *testing.T, r *rig) {
		r.app("app", h1, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprint(w, r.URL.Path, string(body))
		})
		client := r.dial()
		client.send(request("GET /1") + request("POST /2", length("b")) + "b" + request("POST /3", chunked) + chunk("c") + lastChunk +
			request("HEAD /4") + lines("GET /5 HTTP/1.1", "Host: unknown.test") + request("GET /6", "Connection: close") + request("GET /7"))
		client.expectResponse(200, "/1")
		client.expectResponse(200, "/2b")
		client.expectResponse(200, "/3c")
		client.head()
		client.expectRefusal(404, "no-route")
		client.expectResponse(200, "/6")
		client.expectClosed()
	})
}

func TestOwnAnswerToHEADHasNoBody(t *testing.T) {
	run(t, bothFronts, func(t *testing.T, r *rig) {
		client := r.dial()
		client.send(request("HEAD /") + request("GET /"))
		require.Equal(t, 404, client.head().status())
		client.expectRefusal(404, "no-route")
	})
}

func TestHTTP10ClientGetsNoChunksAndNoInterimResponse(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		client, backend, got := r.exchange(lines("POST / HTTP/1.0", "Host: "+host, length("up")) + "up")
		require.Equal(t, "POST / HTTP/1.1", got.first)
		require.Equal(t, "up", backend.body(got))
		backend.send(lines("HTTP/1.1 103 Early Hints") + lines("HTTP/1.1 200 OK", chunked) + chunk("down") + lastChunk)
		require.Equal(t, []string{r.coldStart()}, client.expectResponse(200, "down").fields)
	})
}

func TestHTTP10KeepAlive(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		r.app("app", h1, answer("ok"))
		client := r.dial()
		client.send(lines("GET / HTTP/1.0", "Host: "+host, "Connection: keep-alive"))
		require.Equal(t, "keep-alive", client.expectResponse(200, "ok").value("Connection"))
		client.send(lines("GET / HTTP/1.0", "Host: "+host))
		client.expectResponse(200, "ok")
		client.expectClosed()
	})
}

func TestOddRequestDoesNotSlowItsConnection(t *testing.T) {
	run(t, []mode{{}, {tls: true}}, func(t *testing.T, r *rig) {
		r.app("app", h1, answer("ok"))
		client := r.dial()
		client.send(request("POST /", chunked) + lastChunk + strings.Repeat(request("GET /"), 10))
		for range 11 {
			client.expectResponse(200, "ok")
		}
		_, metrics := r.admin("/metrics")
		var handOffs []string
		for line := range strings.Lines(metrics) {
			if name, rest, _ := strings.Cut(line, "{"); strings.Contains(name, "handoff") && !strings.HasPrefix(line, "#") {
				handOffs = append(handOffs, strings.TrimSpace(rest))
			}
		}
		require.Equal(t, []string{`reason="chunked"} 1`}, handOffs)
	})
}

func TestFullDuplex(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		client, backend, _ := r.exchange(request("POST /", chunked))
		backend.send(lines("HTTP/1.1 200 OK", chunked))
		got := client.head()
		for _, word := range []string{"one", "two"} {
			client.send(chunk(word))
			backend.expectChunks(word)
			backend.send(chunk(word + "!"))
			client.expectChunks(word + "!")
		}
		client.send(lastChunk)
		backend.expect(lastChunk)
		backend.send(lastChunk)
		require.Empty(t, client.body(got))
	})
}

func TestFullDuplexWithALength(t *testing.T) {
	t.Parallel()
	for name, body := range map[string]string{"small": "ping", "large": strings.Repeat("x", 100<<10)} {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(_ *testing.T, r *rig) {
				client, backend, _ := r.exchange(request("POST /", length(body)) + body[:2])
				backend.expect(body[:2])
				backend.send(lines("HTTP/1.1 200 OK", length("pong")) + "po")
				client.head()
				client.expect("po")
				client.sendLater(body[2:])
				backend.expect(body[2:])
				backend.send("ng")
				client.expect("ng")
			})
		})
	}
}

// RFC 9112, section 9.5.
func TestEarlyAnswerReachesAClientThatIsStillSending(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]string{
		"length": lines("Content-Length: 1073741824"),
		"chunks": lines(chunked) + "40000000\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(t *testing.T, r *rig) {
				client, backend, _ := r.exchange("POST / HTTP/1.1\r\nHost: " + host + "\r\n" + start + "x")
				client.sendLater(strings.Repeat("x", 4<<20))
				backend.send(lines("HTTP/1.1 413 Content Too Large", length("no")) + "no")
				require.Equal(t, "close", client.expectResponse(413, "no").value("Connection"))
				r.awaitCounts("app", 0, 0)
			})
		})
	}
}

func TestBackendThatAcceptsFirstStillGetsTheWholeBody(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		body := strings.Repeat("x", 1<<20)
		s, client := r.script(), r.dial()
		client.sendLater(request("POST /", length(body)) + body)
		backend := s.accept()
		got := backend.head()
		backend.send(lines("HTTP/1.1 202 Accepted", "Content-Length: 0"))
		require.Len(t, backend.body(got), len(body))
		client.expectResponse(202, "")
	})
}

// RFC 9110, section 10.1.1.
func TestExpectContinue(t *testing.T) {
	t.Parallel()
	start := request("PUT /", "Expect: 100-continue", length("body"))
	t.Run("the backend asks", func(t *testing.T) {
		run(t, allModes, func(t *testing.T, r *rig) {
			client, backend, got := r.exchange(start)
			require.Equal(t, "100-continue", got.value("Expect"))
			backend.send(lines("HTTP/1.1 100 Continue"))
			require.Equal(t, 100, client.head().status())
			client.send("body")
			require.Equal(t, "body", backend.body(got))
			backend.send(ok)
			client.expectResponse(200, "ok")
		})
	})
	t.Run("the backend refuses", func(t *testing.T) {
		run(t, allModes, func(_ *testing.T, r *rig) {
			began := time.Now()
			client, backend, _ := r.exchange(start)
			backend.send(lines("HTTP/1.1 401 Unauthorized", "Content-Length: 0"))
			// rouse asks for the body itself when the backend has been silent for a second.
			if first, _ := client.reader.Peek(len("HTTP/1.1 100")); string(first) == "HTTP/1.1 100" && time.Since(began) >= time.Second {
				client.head()
			}
			client.expectResponse(401, "")
			client.expectClosed()
		})
	})
	t.Run("the backend is silent", func(t *testing.T) {
		run(t, allModes, func(t *testing.T, r *rig) {
			client, backend, got := r.exchange(start)
			require.Equal(t, 100, client.head().status())
			client.send("body")
			require.Equal(t, "body", backend.body(got))
			backend.send(ok)
			client.expectResponse(200, "ok")
		})
	})
}

func TestHalfClosedClientIsAnsweredOrDropped(t *testing.T) {
	// After 100 ms, a half-close cannot be told from a departure; a busy machine may take that long.
	run(t, bothFronts, func(t *testing.T, r *rig) {
		r.app("app", h1, answer("ok"))
		require.Eventually(t, func() bool {
			client := r.dial()
			client.send(request("GET /"))
			client.closeWrite()
			return strings.HasSuffix(client.rest(), "\r\n\r\nok")
		}, patience, glance)
	})
}

func TestClientThatLeavesWhileHeldIsNeverForwarded(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"no body":      request("GET /gone"),
		"body":         request("POST /gone", length("body")) + "body",
		"part of body": request("POST /gone", "Content-Length: 1000000") + strings.Repeat("x", 10<<10),
		"chunks":       request("POST /gone", chunked) + chunk("body"),
		"expectation":  request("POST /gone", length("body"), "Expect: 100-continue"),
		"upgrade":      request("GET /gone", "Connection: Upgrade", "Upgrade: websocket"),
	} {
		t.Run(name, func(t *testing.T) {
			run(t, append([]mode{{tls: true}, {tls: true, noRelay: true}}, bothFronts...), func(t *testing.T, r *rig) {
				r.route("app")
				client := r.dial()
				client.send(text)
				r.awaitCounts("app", 1, 1)
				client.Close()
				r.awaitCounts("app", 0, 0)
				require.Eventually(t, func() bool {
					_, metrics := r.admin("/metrics")
					return strings.Contains(metrics, `code="499"`)
				}, patience, glance)
			})
		})
	}
}

func TestClientThatLeavesEndsTheBackendsRequest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ request, response string }{
		"awaiting the head": {request: request("GET /")},
		"in a stream":       {request: request("GET /"), response: lines("HTTP/1.1 200 OK", chunked)},
		"after its body":    {request: request("POST /", chunked) + lastChunk},
		"in its body":       {request: request("POST /", "Content-Length: 10") + "half"},
		"in its chunks":     {request: request("POST /", chunked) + chunk("half")},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(t *testing.T, r *rig) {
				client, backend, _ := r.exchange(c.request)
				if c.response != "" {
					backend.send(c.response)
					client.head()
				}
				client.Close()
				if rest := backend.rest(); name == "in its chunks" {
					require.NotContains(t, rest, lastChunk)
				}
			})
		})
	}
}
