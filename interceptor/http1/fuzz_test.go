package http1

import (
	"bufio"
	"io"
	"net/http"
	"net/textproto"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// These are differential: whatever this package accepts, net/http must read alike.

// message is what a reader makes of the start of a stream.
type message struct {
	header, trailer http.Header
	body            string
	// length is how much of the stream it took.
	length int
	err    error
}

// stream gives net/http all of text at once, so that what it leaves can be counted.
func stream(text string) *bufio.Reader {
	reader := bufio.NewReaderSize(strings.NewReader(text), len(text)+4096)
	_, _ = reader.Peek(len(text))
	return reader
}

func finish(text string, reader *bufio.Reader, header http.Header, body io.Reader, trailer *http.Header) message {
	data, err := io.ReadAll(body)
	return message{header: header, trailer: *trailer, body: string(data), length: len(text) - reader.Buffered(), err: err}
}

func readRequest(t *testing.T, text string) (*http.Request, message) {
	t.Helper()
	reader := stream(text)
	request, err := http.ReadRequest(reader)
	if err != nil {
		return nil, message{err: err}
	}
	return request, finish(text, reader, request.Header, request.Body, &request.Trailer)
}

func readResponse(t *testing.T, text, method string) (*http.Response, message) {
	t.Helper()
	reader := stream(text)
	response, err := http.ReadResponse(reader, &http.Request{Method: method})
	if err != nil {
		return nil, message{err: err}
	}
	return response, finish(text, reader, response.Header, response.Body, &response.Trailer)
}

// rawFields reads a head's fields without the edits that net/http makes to them.
func rawFields(t *testing.T, head string) http.Header {
	t.Helper()
	_, fields, _ := strings.Cut(head, "\n")
	header, err := textproto.NewReader(stream(fields)).ReadMIMEHeader()
	require.NoError(t, err)
	return http.Header(header)
}

// splitHead finds the head both at once and as text arrives in pieces of step bytes.
func splitHead(t *testing.T, text string, step uint8) (head, rest string) {
	t.Helper()
	data := []byte(text)
	whole, pieced := HeadLength(data, 0), 0
	for have := 0; pieced == 0 && have < len(data); have += int(step) + 1 {
		pieced = HeadLength(data[:min(have+int(step)+1, len(data))], have)
	}
	require.Equal(t, whole, pieced)
	return text[:whole], text[whole:]
}

// scan passes text through body, both at once and in pieces of step bytes.
func scan(t *testing.T, body *Body, text string, step uint8) int {
	t.Helper()
	pieced, piecedLength, piecedErr := *body, 0, error(nil)
	length, err := body.Scan([]byte(text))
	for piecedErr == nil && !pieced.Done() && piecedLength < len(text) {
		var n int
		n, piecedErr = pieced.Scan([]byte(text[piecedLength:min(piecedLength+int(step)+1, len(text))]))
		piecedLength += n
	}
	require.Equal(t, length, piecedLength)
	require.Equal(t, err, piecedErr)
	require.Equal(t, *body, pieced)
	return length
}

// requireSameEnd compares where a body ended.
func requireSameEnd(t *testing.T, body *Body, length int, theirs message) {
	t.Helper()
	if theirs.err != nil && strings.Contains(theirs.err.Error(), "too much non-data") {
		return // a limit of net/http's, not a reading
	}
	require.NoError(t, theirs.err)
	require.Equal(t, theirs.length, length)
	require.Len(t, theirs.body, int(body.DataBytes()))
}

func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		head("GET /a%20b?c=%zz HTTP/1.1", "Host: a:80", "Accept: */*", "accept:\tx ", "Connection: close") + "GET",
		head("POST / HTTP/1.1", "Host: a", "Content-Length: 03", "X-Forwarded-For: b", "Forwarded: c", "Pragma: no-cache") + "abcGET",
		head("PUT /é HTTP/1.1", "Host: a", "Keep-Alive: 1", "X-Forwarded-Host: b", "Connection: keep-alive, upgrade"),
		head("POST / HTTP/1.1", "Host: a", "Transfer-Encoding: chunked") + "1\r\na\r\n0\r\nX: 1\r\n\r\nGET",
		head("POST http://a/ HTTP/1.0", "Content-Length: 1", "Expect: 100-continue") + "ab",
		head("POST / HTTP/1.1", "Host: a", "Content-Length: 1", "Transfer-Encoding: chunked") + "0\r\n\r\n",
		"POST / HTTP/1.1\nHost: a\nX: 1\n 2\nContent-Length: 1\n\nab",
	} {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(6))
	}
	f.Fuzz(func(t *testing.T, text string, step uint8) {
		head, rest := splitHead(t, text, step)
		if head == "" {
			return
		}
		var ours Request
		plain := ours.Parse(head) == Plain
		request, theirs := readRequest(t, text)
		body, err := RequestBody(head)
		if plain {
			require.NoError(t, err)
			require.Equal(t, body, ours.Body)
			require.NotNil(t, request, "net/http says %v", theirs.err)
			requireSameRequest(t, &ours, request, head)
		}
		if err != nil || request == nil {
			return
		}
		if length := scan(t, &body, rest, step); body.Done() {
			requireSameEnd(t, &body, len(head)+length, theirs)
		}
	})
}

func requireSameRequest(t *testing.T, ours *Request, theirs *http.Request, head string) {
	t.Helper()
	require.Equal(t, []string{theirs.Method, theirs.RequestURI, theirs.Host}, []string{ours.Method, ours.Target, ours.Host})
	require.Equal(t, theirs.Close, ours.Close)
	want := rawFields(t, head)
	for name, lines := range want {
		for i, line := range lines {
			value, _ := ours.Header(name, i)
			require.Equal(t, line, value)
		}
		_, more := ours.Header(name, len(lines))
		require.False(t, more)
	}

	// The backend must get what the general front would send it.
	RemoveHopByHop(want)
	SetForwarded(want, testOrigin)
	forwarded := string(ours.AppendHead(nil, testOrigin, nil))
	require.Len(t, forwarded, HeadLength([]byte(forwarded), 0))
	require.Equal(t, want, rawFields(t, forwarded))
}

func FuzzResponse(f *testing.F) {
	for _, seed := range []string{
		head("HTTP/1.1 200 OK", "Content-Length: 2", "Set-Cookie: a", "set-cookie: b", "Pragma: no-cache") + "abHTTP",
		head("HTTP/1.1 200 ", "Transfer-Encoding: chunked", "Trailer: X") + "2;x\r\nab\r\n0\r\nX: 1\r\n\r\nHTTP",
		head("HTTP/1.0 404 Gone", "Connection: keep-alive, X-A", "X-A: 1", "Content-Length: 0"),
		head("HTTP/1.1 304 Same", "Content-Length: 9", "Connection: close") + "HTTP",
		head("HTTP/1.1 103 Early Hints", "Link: </a>") + "HTTP",
		head("HTTP/1.1 200 OK", "Content-Length: 1", "Transfer-Encoding: chunked") + "0\r\n\r\n",
		"HTTP/1.1 200\nX: 1\n 2\nContent-Length: 1\nContent-Length: 1\n\nab",
		head("HTTP/1.0 200 OK") + "until close",
		"HTTP/1.0 200\nContent-Length:1\n \n\n",
	} {
		f.Add(seed, uint8(0), false)
		f.Add(seed, uint8(4), true)
	}
	f.Fuzz(func(t *testing.T, text string, step uint8, toHEAD bool) {
		method := http.MethodGet
		if toHEAD {
			method = http.MethodHead
		}
		head, rest := splitHead(t, text, step)
		var ours Response
		if head == "" || ours.Parse(head, method) != nil {
			return
		}
		response, theirs := readResponse(t, text, method)
		if response == nil && strings.Contains(theirs.err.Error(), "bad trailer key") {
			return // to a proxy, Trailer is a field like any other
		}
		require.NotNil(t, response, "net/http says %v", theirs.err)
		require.Equal(t, response.StatusCode, ours.Status)
		require.True(t, ours.Close || !response.Close, "net/http would not reuse the connection")

		forwarded := string(ours.AppendHead(nil)) + crlf
		require.Len(t, forwarded, HeadLength([]byte(forwarded), 0))
		want, got := rawFields(t, head), rawFields(t, forwarded)
		RemoveHopByHop(want)
		require.LessOrEqual(t, len(got["Content-Length"])+len(got["Transfer-Encoding"]), 1)
		if length := got.Get("Content-Length"); length != "" && ours.Body.Opaque() > 0 {
			require.Equal(t, trimSpace(response.Header.Get("Content-Length")), length)
		}
		got.Del("Transfer-Encoding")
		got.Del("Content-Length")
		want.Del("Content-Length")
		for name, lines := range got {
			require.Len(t, lines, len(want[name]), name)
			for i, line := range lines {
				require.Equal(t, trimSpace(want[name][i]), line, name)
			}
		}
		require.Len(t, got, len(want))

		if length := scan(t, &ours.Body, rest, step); ours.Body.Done() || ours.Body.EndsAtClose() {
			requireSameEnd(t, &ours.Body, len(head)+length, theirs)
		}
	})
}

func FuzzChunks(f *testing.F) {
	for _, seed := range []string{
		"0\r\n\r\n", "1\r\na\r\nB;x=\"y\"\r\n0123456789\n\r\n00 \r\nX-Sum: 1\r\nY:\r\n\r\nGET", "1\r\nab\r\n", "1\na\n0\n\n", "7fffffffffffffff\r\na",
	} {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, step uint8) {
		prefix := head("POST / HTTP/1.1", "Transfer-Encoding: chunked")
		body := Body{framing: byChunks}
		length := scan(t, &body, text, step)
		if body.Done() {
			_, theirs := readRequest(t, prefix+text)
			requireSameEnd(t, &body, len(prefix)+length, theirs)
			return
		}
		// What was passed on of an unfinished body must not look whole.
		_, theirs := readRequest(t, prefix+text[:length])
		require.Error(t, theirs.err)
	})
}
