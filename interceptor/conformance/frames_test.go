package conformance

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"rouse.example/rouse/interceptor/gate"
)

// frames is one end of an HTTP/2 connection, driven frame by frame.
type frames struct {
	*http2.Framer
	t *testing.T
}

func newFrames(w *wire) frames {
	f := frames{http2.NewFramer(w, w.reader), w.t}
	f.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	require.NoError(w.t, f.WriteSettings())
	return f
}

func (r *rig) dialFrames() frames {
	w := r.dial()
	w.send(http2.ClientPreface)
	return newFrames(w)
}

func (s *scripted) acceptFrames() frames {
	w := s.accept()
	w.expect(http2.ClientPreface)
	return newFrames(w)
}

// sendHeaders takes fields as "name value".
func (f frames) sendHeaders(stream uint32, end bool, fields ...string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, field := range fields {
		name, value, _ := strings.Cut(field, " ")
		require.NoError(f.t, encoder.WriteField(hpack.HeaderField{Name: name, Value: value}))
	}
	require.NoError(f.t, f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndStream: end, EndHeaders: true}))
}

// next returns the next frame that belongs to a stream, other than flow control.
func (f frames) next() http2.Frame {
	for {
		frame, err := f.ReadFrame()
		require.NoError(f.t, err)
		if header := frame.Header(); header.StreamID != 0 && header.Type != http2.FrameWindowUpdate {
			return frame
		}
	}
}

// request reads a whole request, and returns its stream and body.
func (f frames) request() (stream uint32, body string) {
	for {
		frame := f.next()
		if data, ok := frame.(*http2.DataFrame); ok {
			body += string(data.Data())
		}
		if frame.Header().Flags.Has(http2.FlagDataEndStream) {
			return frame.Header().StreamID, body
		}
	}
}

// RFC 9113, sections 8.1.1, 8.2 and 8.3: none of these may become an HTTP/1.1 request.
func TestMalformedHTTP2RequestReachesNoBackend(t *testing.T) {
	const scheme, authority, post, root = ":scheme http", ":authority " + host, ":method POST", ":path /"
	run(t, []mode{{}}, func(t *testing.T, r *rig) {
		var seen atomic.Int32
		r.app("app", h1, func(_ http.ResponseWriter, r *http.Request) {
			if _, err := io.ReadAll(r.Body); err == nil {
				seen.Add(1)
			}
		})
		for name, c := range map[string]struct {
			fields []string
			body   string
		}{
			"space in the method":   {fields: []string{":method GET /second HTTP/1.1", root, scheme, authority}},
			"space in the path":     {fields: []string{post, ":path /a HTTP/1.1", scheme, authority}},
			"absolute path":         {fields: []string{post, ":path http://other.test/", scheme, authority}},
			"line break in a value": {fields: []string{post, root, scheme, authority, "x-a 1\r\nx-b: 2"}},
			"space in the host":     {fields: []string{post, root, scheme, authority + ":80 x"}},
			"CONNECT":               {fields: []string{":method CONNECT", authority}},
			"chunks":                {[]string{post, root, scheme, authority, "transfer-encoding chunked"}, lastChunk + second},
			"length but no body":    {fields: []string{post, root, scheme, authority, "content-length 5"}},
			"two lengths":           {[]string{post, root, scheme, authority, "content-length 2", "content-length 0"}, "ab"},
			"invalid length":        {[]string{post, root, scheme, authority, "content-length x"}, second},
			"longer than said":      {[]string{post, root, scheme, authority, "content-length 1"}, "x" + second},
			"shorter than said":     {[]string{post, root, scheme, authority, "content-length 5"}, "x"},
		} {
			client := r.dialFrames()
			client.sendHeaders(1, c.body == "", c.fields...)
			if c.body != "" {
				require.NoError(t, client.WriteData(1, true, []byte(c.body)))
			}
			switch frame := client.next().(type) {
			case *http2.MetaHeadersFrame:
				require.Equal(t, "400", frame.PseudoValue("status"), name)
			default:
				require.IsType(t, &http2.RSTStreamFrame{}, frame, name)
			}
		}
		r.awaitIdle()
		require.Zero(t, seen.Load())
	})
}

// RFC 9113, sections 8.2.3 and 8.3.1.
func TestHTTP2RequestAsHTTP1(t *testing.T) {
	run(t, []mode{{}}, func(t *testing.T, r *rig) {
		s := r.script()
		r.dialFrames().sendHeaders(1, true, ":method POST", ":path /", ":scheme https", ":authority "+host, "host other.test", "cookie a=1", "cookie b=2")
		require.Equal(t, byName(append(r.forwarded(), "Cookie: a=1; b=2", "Content-Length: 0")...), byName(s.accept().head().fields...))
	})
}

func TestLargeHTTP2HeadIsRefused(t *testing.T) {
	run(t, []mode{{}, {tls: true}}, func(t *testing.T, r *rig) {
		r.app("app", h1, answer("ok"))
		for size, want := range map[int]int{30 << 10: http.StatusOK, 34 << 10: http.StatusRequestHeaderFieldsTooLarge} {
			request := newRequest(t, http.MethodGet, r.url("/"), nil)
			request.Header["X-Pad"] = []string{strings.Repeat("x", size), strings.Repeat("y", size)}
			response, err := r.client(h2).Do(request)
			if err != nil && want != http.StatusOK {
				require.ErrorContains(t, err, "larger than peer's advertised limit")
				continue
			}
			require.NoError(t, err)
			require.Equal(t, want, response.StatusCode)
		}
	})
}

// scriptFrames is script for an h2c backend.
func (r *rig) scriptFrames() *scripted {
	r.route("app")
	listener, backend := r.listen("app")
	r.supply("app", gate.Backend{Address: backend.Address, Pod: backend.Pod, H2C: true})
	return newScripted(r.t, listener)
}

// post sends a request in the background, and yields its status.
func post(client *http.Client, url, body string) <-chan int {
	status := make(chan int, 1)
	go func() {
		defer close(status)
		if response, err := client.Post(url, "text/plain", strings.NewReader(body)); err == nil {
			response.Body.Close()
			status <- response.StatusCode
		}
	}()
	return status
}

// RFC 9113, section 8.7.
func TestPOSTIsSentAgainOnlyIfTheBackendDidNotProcessIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		refuse func(f frames, stream uint32) error
		// again says that the request comes again, and anew that it takes a new connection.
		again, anew bool
	}{
		"refused stream": {func(f frames, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeRefusedStream) }, true, false},
		"going away":     {func(f frames, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }, true, true},
		"protocol error": {func(f frames, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeProtocol) }, false, false},
		"internal error": {func(f frames, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeInternal) }, false, false},
	} {
		for _, p := range []protocol{h1, h2} {
			t.Run(name+" for "+string(p), func(t *testing.T) {
				run(t, []mode{{}}, func(t *testing.T, r *rig) {
					s := r.scriptFrames()
					status := post(r.client(p), r.url("/"), "body")
					backend := s.acceptFrames()
					stream, _ := backend.request()
					require.NoError(t, c.refuse(backend, stream))
					if !c.again {
						require.Equal(t, http.StatusBadGateway, await(t, status, "the answer"))
						return
					}
					if c.anew {
						backend = s.acceptFrames()
					}
					stream, body := backend.request()
					require.Equal(t, "body", body)
					backend.sendHeaders(stream, true, ":status 201")
					require.Equal(t, http.StatusCreated, await(t, status, "the answer"))
				})
			})
		}
	}
}
