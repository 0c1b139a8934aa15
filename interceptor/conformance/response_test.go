package conformance

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestResponseFieldsArriveAsSent(t *testing.T) {
	t.Parallel()
	const body = "<html>a body that invites sniffing"
	for name, fields := range map[string][]string{
		"none":     nil,
		"spelling": {"ETag: \"1\"", "WWW-Authenticate: Basic", "content-type: text/x-odd", "DATE: Mon, 01 Jan 2001 00:00:00 GMT"},
		"repeated": {"Set-Cookie: b=2", "Vary: a", "Set-Cookie: a=1; Expires=Wed, 21 Oct 2015 07:28:00 GMT"},
		"values":   {"X-Empty: ", "X-Bytes: caf\xe9", "Pragma: no-cache", "Server: mine"},
		"encoded":  {"Content-Encoding: gzip"},
		"large":    {"X-Large: " + strings.Repeat("x", 200<<10)},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(t *testing.T, r *rig) {
				client, backend, _ := r.exchange(request("GET /"))
				sent := append([]string{length(body)}, fields...)
				backend.sendLater(lines(append([]string{"HTTP/1.1 200 OK"}, sent...)...) + body)
				require.Equal(t, byName(append(sent, r.coldStart())...), byName(client.expectResponse(200, body).fields...))
			})
		})
	}
}

func TestHopByHopResponseFieldsAreRemoved(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		s, client := r.script(), r.dial()
		client.send(request("GET /"))
		backend := s.accept()
		backend.head()
		backend.send(lines("HTTP/1.1 200 OK", "Connection: close, X-Secret", "X-Secret: 1", "Keep-Alive: timeout=5",
			"Upgrade: h2", "Proxy-Authenticate: Basic", length("ok")) + "ok")
		require.Equal(t, byName(length("ok"), r.coldStart()), byName(client.expectResponse(200, "ok").fields...))
		backend.expectClosed()

		// The backend's close concerns its own connection.
		client.send(request("GET /"))
		s.accept().send(ok)
		require.Equal(t, "false", client.expectResponse(200, "ok").value("X-KEDA-HTTP-Cold-Start"))
	})
}

// RFC 9112, section 6.3.
func TestResponsesWithoutABody(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		method, status string
		fields         []string
	}{
		"HEAD":            {"HEAD", "200 OK", []string{"Content-Length: 1234", "Content-Type: text/html"}},
		"HEAD, no length": {"HEAD", "200 OK", nil},
		"204":             {"GET", "204 No Content", nil},
		"204 with length": {"GET", "204 No Content", []string{"Content-Length: 0"}},
		"304":             {"GET", "304 Not Modified", []string{"Content-Length: 1234", "Content-Type: text/html", "Etag: \"1\""}},
		"empty":           {"GET", "599 Odd", []string{"Content-Length: 0"}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(t *testing.T, r *rig) {
				client, backend, _ := r.exchange(request(c.method + " /"))
				backend.send(lines(append([]string{"HTTP/1.1 " + c.status}, c.fields...)...))
				got := client.head()
				require.Equal(t, c.status[:3], strings.Fields(got.first)[1])
				// RFC 9110, section 9.3.2 lets a response to HEAD say how a GET would be framed.
				fields := strings.Replace(strings.ToLower(lines(byName(got.fields...)...)), strings.ToLower(chunked)+"\r\n", "", 1)
				require.Equal(t, strings.ToLower(lines(byName(append([]string{r.coldStart()}, c.fields...)...)...)), fields)

				client.send(request("GET /"))
				backend.head()
				backend.send(ok)
				client.expectResponse(200, "ok")
			})
		})
	}
}

// RFC 9110, section 15.2.
func TestInterimResponses(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		client, backend, _ := r.exchange(request("GET /"))
		backend.send(lines("HTTP/1.1 103 Early Hints", "Link: </a.css>; rel=preload"))
		require.Equal(t, head{"HTTP/1.1 103 Early Hints", []string{"Link: </a.css>; rel=preload"}}, client.head())
		backend.send(lines("HTTP/1.1 102 Processing") + ok)
		require.Equal(t, head{"HTTP/1.1 102 Processing", []string{}}, client.head())
		require.Empty(t, client.expectResponse(200, "ok").value("Link"))
	})
}

func TestInterimResponsesAreBounded(t *testing.T) {
	t.Parallel()
	for sent, want := range map[int]string{100: "200 OK", 101: "502 Bad Gateway"} {
		t.Run(want, func(t *testing.T) {
			run(t, bothFronts, func(t *testing.T, r *rig) {
				client, backend, _ := r.exchange(request("GET /"))
				backend.send(strings.Repeat(lines("HTTP/1.1 102 Processing"), sent) + ok)
				for range sent {
					require.Equal(t, "HTTP/1.1 102 Processing", client.head().first)
				}
				require.Equal(t, "HTTP/1.1 "+want, client.head().first)
			})
		})
	}
}

// The backend writes each piece only when the client has the one before.
func TestEventsAreNotDelayed(t *testing.T) {
	t.Parallel()
	for name, field := range map[string]string{"events": "Content-Type: text/event-stream", "plain": "Content-Type: text/plain"} {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(t *testing.T, r *rig) {
				client, backend, _ := r.exchange(request("GET /"))
				backend.send(lines("HTTP/1.1 200 OK", field, chunked))
				got := client.head()
				for _, event := range []string{"data: 1\n\n", "x", "data: 3\n\n"} {
					backend.send(chunk(event))
					client.expectChunks(event)
					r.awaitCounts("app", 1, 0)
				}
				backend.send(lastChunk)
				require.Empty(t, client.body(got))
			})
		})
	}
}

func TestBodyOfKnownLengthIsNotDelayed(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		client, backend, _ := r.exchange(request("GET /"))
		backend.send(lines("HTTP/1.1 200 OK", "Content-Length: 4"))
		client.head()
		for _, piece := range []string{"a", "bc", "d"} {
			backend.send(piece)
			client.expect(piece)
		}
	})
}

func TestResponseTrailers(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		client, backend, _ := r.exchange(request("GET /"))
		backend.send(lines("HTTP/1.1 200 OK", chunked, "Trailer: Server-Timing", "Server-Timing: head") +
			"2;note\r\nok\r\n" + lines("0", "Server-Timing: tail", "x-unDeclared: 1", "x-unDeclared: 2"))
		got := client.head()
		require.Equal(t, byName(chunked, "Trailer: Server-Timing", "Server-Timing: head", r.coldStart()), byName(got.fields...))
		body, trailers, err := client.tryBody(got)
		require.NoError(t, err)
		require.Equal(t, "ok", body)
		require.Equal(t, []string{"Server-Timing: tail", "x-unDeclared: 1", "x-unDeclared: 2"}, byName(trailers...))
	})
}

func TestOldAndOddResponses(t *testing.T) {
	t.Parallel()
	for name, response := range map[string]string{
		"ends at close":     lines("HTTP/1.1 200 OK") + "ok",
		"HTTP/1.0":          lines("HTTP/1.0 200 OK") + "ok",
		"no reason":         lines("HTTP/1.1 200", length("ok")) + "ok",
		"bare LF":           "HTTP/1.1 200 OK\nContent-Length: 2\n\nok",
		"length and chunks": lines("HTTP/1.1 200 OK", "Content-Length: 9", chunked) + chunk("ok") + lastChunk,
		"folded":            lines("HTTP/1.1 200 OK", "X-Folded: a", " b", length("ok")) + "ok",
	} {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(t *testing.T, r *rig) {
				client, backend, _ := r.exchange(request("GET /"))
				backend.send(response)
				backend.closeWrite()
				require.True(t, strings.HasPrefix(client.expectResponse(200, "ok").first, "HTTP/1.1 "))
			})
		})
	}
}

func TestBrokenResponseHeadIsABadGateway(t *testing.T) {
	t.Parallel()
	for name, response := range map[string]string{
		"not HTTP":       "SSH-2.0-OpenSSH\r\n\r\n",
		"cut short":      "HTTP/1.1 200 OK\r\nContent-Le",
		"two lengths":    lines("HTTP/1.1 200 OK", "Content-Length: 2", "Content-Length: 3") + "ok!",
		"unknown coding": lines("HTTP/1.1 200 OK", "Transfer-Encoding: gzip"),
		"unasked switch": lines("HTTP/1.1 101 Switching Protocols", "Connection: Upgrade", "Upgrade: websocket"),
	} {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(_ *testing.T, r *rig) {
				client, backend, _ := r.exchange(request("GET /"))
				backend.send(response)
				backend.closeWrite()
				client.expectRefusal(502, "backend-not-http")
			})
		})
	}
}

func TestResponseCutShortIsAnError(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		framing, part string
		reset         bool
	}{
		"length":         {framing: "Content-Length: 10", part: "half"},
		"between chunks": {framing: chunked, part: chunk("half")},
		"in a chunk":     {framing: chunked, part: "a\r\nhalf"},
		"in trailers":    {framing: chunked, part: chunk("half") + "0\r\nX-Sum: 1\r\n"},
		"broken chunk":   {framing: chunked, part: chunk("half") + "zz\r\n" + lastChunk},
		"reset":          {framing: "X-Framing: none", part: "half", reset: true},
	} {
		for _, version := range []string{"1.1", "1.0"} {
			t.Run(name+" to HTTP "+version, func(t *testing.T) {
				run(t, allModes, func(t *testing.T, r *rig) {
					client, backend, _ := r.exchange(lines("GET / HTTP/"+version, "Host: "+host))
					backend.send(lines("HTTP/1.1 200 OK", c.framing))
					got := client.head()
					if backend.send(c.part); c.reset {
						backend.reset()
					} else {
						backend.Close()
					}
					_, _, err := client.tryBody(got)
					require.Error(t, err)
				})
			})
		}
	}
}

func TestBytesAfterAResponseReachNobody(t *testing.T) {
	run(t, allModes, func(_ *testing.T, r *rig) {
		s, client := r.script(), r.dial()
		client.send(request("GET /"))
		s.accept().send(ok + lines("HTTP/1.1 200 OK", length("stray")) + "stray")
		client.expectResponse(200, "ok")
		client.send(request("GET /"))
		s.accept().send(ok)
		client.expectResponse(200, "ok")
	})
}

func TestRedirectNamesThePublicHostAndIsNotFollowed(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		r.app("app", h1, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "https://"+r.Host+"/login", http.StatusFound)
		})
		response, _ := get(t, r.client(h1), r.url("/"))
		require.Equal(t, http.StatusFound, response.StatusCode)
		require.Equal(t, "https://"+host+"/login", response.Header.Get("Location"))
	})
}
