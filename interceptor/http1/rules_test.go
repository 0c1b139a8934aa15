package http1

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/route"
)

var testOrigin = Origin{Client: netip.MustParseAddr("::ffff:192.0.2.1"), Host: "shop.test"}

func head(lines ...string) string { return strings.Join(lines, crlf) + crlf + crlf }

func TestRemoveHopByHop(t *testing.T) {
	header := http.Header{
		"Connection": {"close, x-secret", "Content-Length,Host"}, "X-Secret": {"1"}, "Keep-Alive": {"timeout=5"},
		"Te": {"trailers"}, "Upgrade": {"websocket"}, "Proxy-Authorization": {"Basic eA=="},
		"Content-Length": {"3"}, "Host": {"a"}, "Trailer": {"X-Sum"},
	}
	RemoveHopByHop(header)
	assert.Equal(t, http.Header{"Content-Length": {"3"}, "Host": {"a"}, "Trailer": {"X-Sum"}}, header)
}

func TestSetForwarded(t *testing.T) {
	header := http.Header{"Forwarded": {"for=x"}}
	SetForwarded(header, Origin{Client: netip.MustParseAddr("fe80::1%eth0"), Host: "shop.test:8443", TLS: true})
	assert.Equal(t, http.Header{
		"X-Forwarded-For": {"fe80::1"}, "X-Forwarded-Host": {"shop.test:8443"}, "X-Forwarded-Proto": {"https"},
	}, header)

	header = http.Header{"X-Forwarded-For": {"a, b", "", "c"}, "X-Forwarded-Host": {"public.test"}, "X-Forwarded-Proto": {"https"}}
	SetForwarded(header, testOrigin)
	assert.Equal(t, http.Header{
		"X-Forwarded-For": {"a, b, c, 192.0.2.1"}, "X-Forwarded-Host": {"public.test"}, "X-Forwarded-Proto": {"https"},
	}, header)
}

func TestRequestOddities(t *testing.T) {
	const get, hostLine = "GET / HTTP/1.1", "Host: a"
	for text, want := range map[string]Oddity{
		head(get, hostLine): Plain,
		head("PURGE //a/%2e%2E/é?x=%zz HTTP/1.1", "hOST:\ta:80 ", "Content-Length: 007", "X:"): Plain,
		head(get, hostLine, "Connection: Keep-Alive, upgrade,"):                                Plain,

		head("GET / HTTP/1.0", hostLine):                             OddVersion,
		"GET / HTTP/1.1\nHost: a\n\n":                                OddVersion,
		head("GET http://a/ HTTP/1.1", hostLine):                     OddTarget,
		head("OPTIONS * HTTP/1.1", hostLine):                         OddTarget,
		head("CONNECT / HTTP/1.1", hostLine):                         OddTarget,
		head("GET /a b HTTP/1.1", hostLine):                          OddTarget,
		head("GET /%2 HTTP/1.1", hostLine):                           OddTarget,
		head(get):                                                    OddSyntax,
		head(get, hostLine, hostLine):                                OddSyntax,
		head(get, "Host: a/b"):                                       OddSyntax,
		head(get, hostLine, "X : 1"):                                 OddSyntax,
		head(get, hostLine, "X: 1", " 2"):                            OddSyntax,
		head(get, hostLine, "X: 1\nY: 2"):                            OddSyntax,
		head(get, hostLine, "X: 1\rY: 2"):                            OddSyntax,
		head(get, hostLine, "Content-Length: +1"):                    OddSyntax,
		head(get, hostLine, "Content-Length:1", "content-length: 1"): OddSyntax,
		head(get, hostLine+strings.Repeat("\r\nX: 1", 256)):          OddSyntax,
		head(get, hostLine, "Transfer-Encoding: chunked"):            OddChunked,
		head(get, hostLine, "Expect: 100-continue"):                  OddExpect,
		head(get, hostLine, "Upgrade: websocket"):                    OddUpgrade,
		head(get, hostLine, "TE: trailers"):                          OddHopByHop,
		head(get, hostLine, "Connection: x-secret"):                  OddHopByHop,
	} {
		assert.Equal(t, want, new(Request).Parse(text), "%.100q", text)
	}
}

func TestRequestHeadKeepsTheClientsBytes(t *testing.T) {
	var request Request
	require.Equal(t, Plain, request.Parse(head("GET /a/../b?c HTTP/1.1", "x-b:  2 ", "host: shop.test", "Connection: close",
		"x-forwarded-for: a", "Forwarded: for=a", "X-A:1", "traceparent: old", "X-Forwarded-Proto: https", "x-b: 3")))
	assert.True(t, request.Close)
	assert.Equal(t, "/a/../b", request.Path)
	second, _ := request.Header("X-B", 1)
	assert.Equal(t, "3", second)

	forwarded := request.AppendHead(nil, testOrigin, []route.Field{{Name: "Traceparent", Value: "new\r\nX-Injected: 1"}})
	assert.Equal(t, head("GET /a/../b?c HTTP/1.1", "x-b:  2 ", "host: shop.test", "X-A:1", "X-Forwarded-Proto: https", "x-b: 3",
		"X-Forwarded-For: a, 192.0.2.1", "X-Forwarded-Host: shop.test", "Traceparent: new  X-Injected: 1"), string(forwarded))
}

func TestRequestBodyRefusesAmbiguity(t *testing.T) {
	const post = "POST / HTTP/1.1"
	for _, text := range []string{
		head(post, "Content-Length: 1", "Content-Length: 1"),
		head(post, "Content-Length: 1, 1"),
		head(post, "Content-Length: -1"),
		head(post, "Content-Length:"),
		head(post, "Content-Length: 9223372036854775808"),
		head(post, "Content-Length : 1"),
		head(post, "Content-Length: 1", "Transfer-Encoding: chunked"),
		head(post, "X: 1\nTransfer-Encoding: chunked", "Content-Length: 1"),
		head(post, "Transfer-Encoding: chunked", "Transfer-Encoding: chunked"),
		head(post, "Transfer-Encoding: gzip, chunked"),
		head(post, "Transfer-Encoding: chun\u212aed"),
		head(post, "Transfer-Encoding:", " chunked"),
		head("POST / HTTP/1.0", "Transfer-Encoding: chunked"),
	} {
		_, err := RequestBody(text)
		assert.ErrorIs(t, err, ErrFraming, "%q", text)
	}
}

func TestResponse(t *testing.T) {
	const ok = "HTTP/1.1 200 OK"
	for name, test := range map[string]struct {
		method, head, forwarded string
		empty, close            bool
	}{
		"length":      {head: head(ok, "content-length:  2", "Keep-Alive: timeout=5"), forwarded: head(ok, "content-length:  2")},
		"chunks":      {head: head(ok, "transfer-encoding: Chunked", "Trailer: X"), forwarded: head(ok, "Trailer: X", "Transfer-Encoding: chunked")},
		"until close": {head: head(ok), forwarded: head(ok, "Transfer-Encoding: chunked"), close: true},
		"HEAD":        {method: "HEAD", head: head(ok, "Content-Length: 2"), forwarded: head(ok, "Content-Length: 2"), empty: true},
		"304":         {head: head("HTTP/1.1 304 Same", "Transfer-Encoding: chunked"), forwarded: head("HTTP/1.1 304 Same"), empty: true},
		"HTTP/1.0":    {head: head("HTTP/1.0 200 OK", "Content-Length: 2"), forwarded: head(ok, "Content-Length: 2"), close: true},
		"named fields": {
			head:      head(ok, "X-A: 1", "Connection: x-a, Content-Length, close", "Content-Length: 2"),
			forwarded: head(ok, "Content-Length: 2"), close: true,
		},
		"folded and bare LF": {
			head:      "HTTP/1.1 200\nX-A: 1\n 2\nX-B: 1\nConnection: close, X-B\nPragma: no-cache\nContent-Length: 2\n\n",
			forwarded: head("HTTP/1.1 200 ", "Content-Length: 2", "Pragma: no-cache", "X-A: 1 2"), close: true,
		},
		"length and chunks": {
			head: head(ok, "Content-Length: 2", "Transfer-Encoding: chunked"), forwarded: head(ok, "Transfer-Encoding: chunked"), close: true,
		},
		"two lengths":    {head: head(ok, "Content-Length: 2", "Content-Length: 3")},
		"unknown coding": {head: head(ok, "Transfer-Encoding: gzip")},
		"status 99":      {head: head("HTTP/1.1 099 Odd")},
		"not HTTP":       {head: head("SSH-2.0-OpenSSH")},
	} {
		t.Run(name, func(t *testing.T) {
			var response Response
			err := response.Parse(test.head, test.method)
			if test.forwarded == "" {
				require.Error(t, err)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, test.forwarded, string(response.AppendHead(nil))+crlf)
			assert.Equal(t, test.empty, response.Body.Done())
			assert.Equal(t, test.close, response.Close)
		})
	}
}

func TestChunks(t *testing.T) {
	for _, text := range []string{"0\r\n\r\n", "1\r\na\r\n0\r\n\r\n", "A;x=\"y z\"\r\n0123456789\r\n000 \r\nX-Sum: 1\r\nY:\r\n\r\n"} {
		body := Body{framing: byChunks}
		n, err := body.Scan([]byte(text + "GET"))
		require.NoError(t, err, "%q", text)
		assert.Len(t, text, n)
		assert.True(t, body.Done())
	}
	for _, text := range []string{
		"\r\n", "x\r\n", "-1\r\n", "0x1\r\n", " 1\r\n", "1 1\r\n", "1\n", "1\rx", "1;a\nb\r\n", "1\r\nab\r\n", "1\r\na\n",
		"8000000000000000\r\n", "00000000000000001\r\n", "1;" + strings.Repeat("x", maxSizeLine),
		"0\r\n\n", "0\r\nX\r\n", "0\r\n X: 1\r\n", "0\r\nX: 1\n", "0\r\nGET / HTTP/1.1\r\n", "0\r\n" + strings.Repeat("X: 1\r\n", maxTrailerBytes),
	} {
		body := Body{framing: byChunks}
		_, err := body.Scan([]byte(text))
		require.ErrorIs(t, err, ErrFraming, "%.40q", text)
		_, err = body.Scan([]byte("\r\n0\r\n\r\n"))
		require.ErrorIs(t, err, ErrFraming, "%.40q must stay broken", text)
	}
}

func TestValueLengthStopsAtEveryControlCharacter(t *testing.T) {
	for c := range 256 {
		for at := range 20 {
			value := []byte(strings.Repeat("a\xff ~\t", 5))
			value[at] = byte(c)
			want := at
			if isValueByte(byte(c)) {
				want = len(value)
			}
			require.Equal(t, want, valueLength(string(value)), "%q", value)
		}
	}
}
