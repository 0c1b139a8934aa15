package conformance

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor"
)

// second is a request that a reader who frames the first differently would find.
var second = request("GET /second")

// RFC 9112, sections 2.2, 3, 5 and 6.
var ambiguousHeads = map[string]string{
	"two lengths":           request("POST /", "Content-Length: 0", length(second)),
	"the same length twice": request("POST /", "Content-Length: 0", "Content-Length: 0"),
	"a list of lengths":     request("POST /", "Content-Length: 0, 0"),
	"signed length":         request("POST /", "Content-Length: +0"),
	"negative length":       request("POST /", "Content-Length: -1"),
	"hexadecimal length":    request("POST /", "Content-Length: 0x0"),
	"empty length":          request("POST /", "Content-Length: "),
	"huge length":           request("POST /", "Content-Length: 18446744073709551616"),
	"length and chunks":     request("POST /", "Content-Length: 5", chunked) + lastChunk,
	"chunks and length":     request("POST /", chunked, "Content-Length: 5") + lastChunk,
	"chunked twice":         request("POST /", chunked, chunked) + lastChunk,
	"chunked not last":      request("POST /", "Transfer-Encoding: chunked, identity") + lastChunk,
	"unknown coding":        request("POST /", "Transfer-Encoding: xchunked") + lastChunk,
	"chunks in HTTP/1.0":    lines("POST / HTTP/1.0", "Host: "+host, "Connection: keep-alive", chunked) + lastChunk,
	"space before colon":    request("POST /", "Transfer-Encoding : chunked") + lastChunk,
	"folded coding":         request("POST /", "Transfer-Encoding:", " chunked") + lastChunk,
	"space before a field":  lines("POST / HTTP/1.1", " Content-Length: 5", "Host: "+host),
	"bare CR":               request("POST /", "X-A: 1\rContent-Length: 5"),
	"NUL":                   request("POST /", "X-A: \x00"),
	"no colon":              request("POST /", "Content-Length"),
	"no host":               lines("GET / HTTP/1.1"),
	"two hosts":             request("GET /", "Host: other.test"),
	"invalid host":          lines("GET / HTTP/1.1", "Host: app.test/x y"),
	"space in the target":   request("GET /a b"),
	"relative target":       request("GET a"),
	"opaque target":         request("GET mailto:a"),
	"star with GET":         request("GET *"),
	"fragment":              request("GET /a#/../b"),
	"invalid escape":        request("GET /%zz"),
	"CONNECT":               request("CONNECT " + host + ":80"),
	"no version":            lines("GET /"),
}

func TestAmbiguousHeadIsRefusedAndEndsTheConnection(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		var seen atomic.Int32
		r.app("app", h1, func(http.ResponseWriter, *http.Request) { seen.Add(1) })
		for name, text := range ambiguousHeads {
			t.Log(name)
			client := r.dial()
			client.send(text + second)
			got := client.head()
			require.Equal(t, 400, got.status())
			require.NotContains(t, client.rest(), "HTTP/1.")
			require.Equal(t, "malformed-request", got.value("X-Rouse-Reason"))
		}
		require.Zero(t, seen.Load())
		require.Empty(t, r.wakes())
	})
}

func TestAmbiguousHeadIsRefusedLaterOnAConnectionToo(t *testing.T) {
	run(t, allModes, func(_ *testing.T, r *rig) {
		r.app("app", h1, repeat)
		client := r.dial()
		client.send(request("POST /", chunked) + chunk("ok") + lastChunk)
		client.expectResponse(200, "ok")
		client.send(ambiguousHeads["length and chunks"] + second)
		client.expectRefusal(400, "malformed-request")
		client.expectClosed()
	})
}

var brokenChunks = map[string]string{
	"not a size":          "zz\r\n",
	"signed size":         "+2\r\nok\r\n",
	"prefixed size":       "0x2\r\nok\r\n",
	"overflowing size":    "10000000000000002\r\nok\r\n",
	"bare LF":             "2\nok\r\n",
	"LF in an extension":  "2;a\nb\r\nok\r\n",
	"more data than said": "2\r\nokay\r\n",
	"no CRLF after data":  "2\r\nok",
	"broken trailer":      "0\r\nGET /second HTTP/1.1\r\n\r\n",
}

func TestBrokenChunkNeverCompletesTheRequest(t *testing.T) {
	t.Parallel()
	for name, broken := range brokenChunks {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(t *testing.T, r *rig) {
				client, backend, got := r.exchange(request("POST /", chunked) + chunk("good"))
				backend.expectChunks("good")
				client.send(broken + lastChunk + second)
				client.expectRefusal(400, "malformed-request")
				client.expectClosed()
				body, _, err := backend.tryBody(got)
				require.Error(t, err)
				require.NotContains(t, body, "second")
			})
		})
	}
}

func TestBrokenChunkAfterTheResponseBeganEndsBothConnections(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		client, backend, _ := r.exchange(request("POST /", chunked))
		backend.send(lines("HTTP/1.1 200 OK", chunked))
		got := client.head()
		client.send("zz\r\n" + second)
		_, _, err := client.tryBody(got)
		require.Error(t, err)
		backend.expectClosed()
	})
}

func TestUnreadBodyIsNeverARequest(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		r.app("app", h1, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "saw "+r.URL.Path) })
		for _, framed := range []string{lines(length(second)) + second, lines(chunked) + chunk(second) + lastChunk} {
			client := r.dial()
			client.send("POST / HTTP/1.1\r\nHost: unknown.test\r\n" + framed + request("GET /last", "Connection: close"))
			client.expectRefusal(404, "no-route")
			require.NotContains(t, client.rest(), "saw /second")
		}
	})
}

func TestHeadLimit(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]int{"default": 64 << 10, "configured": 2000} {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(_ *testing.T, r *rig) {
				r.app("app", h1, answer("ok"))
				ofSize := func(size int) string {
					return request("GET /", "X-Pad: "+strings.Repeat("x", size-len(request("GET /", "X-Pad: "))))
				}
				client := r.dial()
				client.send(ofSize(limit))
				client.expectResponse(200, "ok")
				client.send(ofSize(limit + 1))
				client.expectRefusal(431, "head-too-large")
				client.expectClosed()

				endless := r.dial()
				endless.sendLater("GET /" + strings.Repeat("x", 1<<20))
				endless.expectRefusal(431, "head-too-large")
			}, func(config *interceptor.Config) {
				if name == "configured" {
					config.Fronts.MaxHeadBytes = limit
				}
			})
		})
	}
}

func TestHeadThatNeverEndsIsDropped(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ start, drip string }{
		"silence":     {},
		"fields":      {"GET / HTTP/1.1\r\n", "X-More: 1\r\n"},
		"empty lines": {"\r\n", "\r\n"},
		"preface":     {"PRI * HTTP/2.0\r\n\r\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, bothFronts, func(t *testing.T, r *rig) {
				client := r.dial()
				go func() {
					for text := c.start; text != ""; text = c.drip {
						if _, err := io.WriteString(client, text); err != nil {
							return
						}
						time.Sleep(20 * time.Millisecond)
					}
				}()
				require.NotContains(t, client.rest(), "200 OK")
			}, func(config *interceptor.Config) { config.Fronts.HeadTimeout = 200 * time.Millisecond })
		})
	}
}
