package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// forwarded is what rouse adds to a request that has no X-Forwarded-* field.
func (r *rig) forwarded() []string {
	return []string{"Host: " + host, "X-Forwarded-For: 127.0.0.1", "X-Forwarded-Host: " + host, "X-Forwarded-Proto: " + r.scheme()}
}

// targets are those that a URL parser or a router is tempted to tidy.
var targets = []string{
	"/", "/a//b", "//a/b", "/a/./b/../c", "/a%2Fb%2fc", "/%7Euser/%41", "/a;b=c", "/caf\xc3\xa9", `/a"b{c}|^`,
	"/?", "/?a=1;b=2&&c", "/?q=%zz&r=%", "/?b=2&a=1&a=+%20", "/a?b?c/../d", "/http://other.test/",
}

func TestTargetIsForwardedAsSent(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		client, backend, _ := r.exchange(request("GET /first"))
		for _, target := range targets {
			backend.send(ok)
			client.expectResponse(200, "ok")
			client.send(request("GET " + target))
			require.Equal(t, "GET "+target+" HTTP/1.1", backend.head().first)
		}
	})
}

func TestRequestFieldsAreForwardedAsSent(t *testing.T) {
	t.Parallel()
	for name, fields := range map[string][]string{
		"none":      nil,
		"spelling":  {"SOAPAction: x", "x-lower: y", "X_UNDER: z", "Sec-WebSocket-Key: k", "user-agent: mine"},
		"repeated":  {"Accept: b", "X-Other: 1", "accept: a", "Cookie: a=1", "Cookie: b=2", "User-Agent: one", "User-Agent: two"},
		"values":    {"X-Empty: ", "X-Space: a  b\tc", "X-Bytes: caf\xe9 \xff", `X-Quoted: "a, b"`},
		"pragma":    {"Pragma: no-cache"},
		"codings":   {"Accept-Encoding: br", "Range: bytes=0-1", "Authorization: Basic eDp5", "Via: 1.1 edge", "Max-Forwards: 3"},
		"no length": {"Content-Type: text/plain"},
		"empty":     {"content-length: 0"},
		"large":     {"Cookie: " + strings.Repeat("c", 60<<10)},
		"many":      slices.Repeat([]string{"X-Many: 1"}, 1000),
	} {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(t *testing.T, r *rig) {
				_, _, got := r.exchange(request("POST /", fields...))
				require.Equal(t, byName(append(r.forwarded(), fields...)...), byName(got.fields...))
			})
		})
	}
}

func TestAnyMethodIsForwarded(t *testing.T) {
	run(t, plainModes, func(t *testing.T, r *rig) {
		for i, line := range []string{"PROPFIND /", "get /", "M-SEARCH /", "TRACE /", "OPTIONS /", "OPTIONS *"} {
			if i > 0 {
				r = newRig(t, r.mode)
			}
			_, _, got := r.exchange(request(line))
			require.Equal(t, line+" HTTP/1.1", got.first)
		}
	})
}

// RFC 9110, section 7.6.1.
func TestHopByHopRequestFieldsAreRemoved(t *testing.T) {
	t.Parallel()
	for name, fields := range map[string][]string{
		"standard":            {"Connection: keep-alive", "Keep-Alive: timeout=5", "Proxy-Connection: close", "Proxy-Authorization: Basic eDp5"},
		"named":               {"Connection: x-secret, X-Other", "Connection: close", "X-Secret: 1", "x-other: 2"},
		"codings":             {"TE: gzip"},
		"upgrade not asked":   {"Upgrade: websocket"},
		"upgrade to h2c":      {"Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"},
		"what rouse must set": {"Connection: X-Forwarded-For, X-Forwarded-Host, X-Forwarded-Proto, Host"},
		"forwarded":           {"Forwarded: for=192.0.2.1"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, allModes, func(t *testing.T, r *rig) {
				client, backend, got := r.exchange(request("GET /", fields...))
				require.Equal(t, byName(r.forwarded()...), byName(got.fields...))
				backend.send(ok)
				client.expectResponse(200, "ok")
			})
		})
	}
}

func TestConnectionCannotRemoveTheLength(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		body := request("GET /second")
		_, backend, got := r.exchange(request("POST /", "Connection: Content-Length", length(body)) + body)
		require.Equal(t, body, backend.body(got))
	})
}

func TestWillingnessToTakeTrailersIsForwarded(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		_, _, got := r.exchange(request("GET /", "TE: gzip, trailers", "Connection: TE"))
		require.Equal(t, "trailers", got.value("TE"))
	})
}

func TestForwardedFieldsOfAnIngressAreKept(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		_, _, got := r.exchange(request("GET /", "X-Forwarded-Proto: wss", "X-Forwarded-Host: shop.example.com",
			"X-Forwarded-For: 203.0.113.7", "x-forwarded-for: 198.51.100.1, 198.51.100.2", "X-Forwarded-Port: 443"))
		require.Equal(t, "wss", got.value("X-Forwarded-Proto"))
		require.Equal(t, "shop.example.com", got.value("X-Forwarded-Host"))
		require.Equal(t, "443", got.value("X-Forwarded-Port"))
		require.Equal(t, "203.0.113.7, 198.51.100.1, 198.51.100.2, 127.0.0.1", got.value("X-Forwarded-For"))
	})
}

// RFC 9112, section 3.2.2.
func TestAbsoluteTargetNamesTheHost(t *testing.T) {
	t.Parallel()
	for target, want := range map[string]string{"/a%2Fb?c": "/a%2Fb?c", "": "/", "?q": "/?q", "//x": "//x"} {
		t.Run(want, func(t *testing.T) {
			run(t, plainModes, func(t *testing.T, r *rig) {
				_, _, got := r.exchange(lines("GET http://"+host+target+" HTTP/1.1", "Host: other.test"))
				require.Equal(t, "GET "+want+" HTTP/1.1", got.first)
				require.Equal(t, host, got.value("Host"))
			})
		})
	}
}

func TestRequestBodyOfAnySize(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"byte": 1, "4 KiB": 4 << 10, "64 KiB": 64 << 10, "one more": 64<<10 + 1, "1 MiB": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			body := strings.Repeat("0123456\r\n\x00\xff", size/11+1)[:size]
			run(t, allModes, func(t *testing.T, r *rig) {
				s, client := r.script(), r.dial()
				client.sendLater(request("GET /", length(body)) + body)
				backend := s.accept()
				got := backend.head()
				require.Equal(t, byName(append(r.forwarded(), length(body))...), byName(got.fields...))
				require.Equal(t, body, backend.body(got))
				backend.send(ok)
				require.Empty(t, client.expectResponse(200, "ok").value("Connection"))
			})
		})
	}
}

// RFC 9112, section 7.1.
func TestChunkedUploadStreamsWithItsTrailers(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		client, backend, got := r.exchange(request("PUT /", chunked, "Trailer: x-checkSUM"))
		require.Equal(t, byName(append(r.forwarded(), chunked, "Trailer: x-checkSUM")...), byName(got.fields...))
		client.send(chunk("first"))
		backend.expectChunks("first")
		client.send("00A;note=1\r\n0123456789\r\n")
		backend.expectChunks("0123456789")
		client.send(lines("0", "x-checkSUM: abc", "X-Undeclared: 1", "X-Undeclared: 2"))
		_, trailers, err := backend.tryBody(got)
		require.NoError(t, err)
		require.Equal(t, []string{"x-checkSUM: abc", "X-Undeclared: 1", "X-Undeclared: 2"}, byName(trailers...))
		backend.send(ok)
		client.expectResponse(200, "ok")

		client.send(request("GET /next"))
		require.Equal(t, "GET /next HTTP/1.1", backend.head().first, "both connections are kept")
	})
}

func TestRequestInSingleBytes(t *testing.T) {
	run(t, plainModes, func(t *testing.T, r *rig) {
		r.app("app", h1, repeat)
		client := r.dial()
		for _, text := range []string{request("POST /", length("body")) + "body", "\r\n" + request("POST /", chunked) + chunk("body") + lastChunk} {
			for _, b := range []byte(text) {
				client.send(string(b))
			}
			client.expectResponse(200, "body")
		}
	})
}
