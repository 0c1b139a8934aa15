package proxy

import (
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strings"

	"golang.org/x/net/http2"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/http1"
)

// maxRefusals is how many of a backend's connections may turn a request away unread in one attempt.
const maxRefusals = 3

func (a *attempt) overHTTP2() (admit.Outcome, error) {
	for refusals := 1; ; refusals++ {
		conn, reused, err := a.front.http2.reserve(a.ctx, a.to)
		if errors.Is(err, errPrefersHTTP1) {
			return a.overHTTP1()
		} else if err != nil {
			return admit.NotSent, err
		}
		a.reused = reused

		call := &http2Call{attempt: a}
		response, err := conn.RoundTrip(call.backendRequest())
		call.awaitInterim()
		if err == nil {
			return call.passResponse(response)
		}
		if a.upload != nil {
			_ = a.upload.Close()
		}
		switch {
		case call.interim > 0:
			return admit.BadResponse, err
		case !unprocessed(err) || !a.body.inHand():
			return admit.NoResponse, err
		case refusals == maxRefusals:
			return admit.NotSent, err
		}
	}
}

// unprocessed reports whether the backend is known not to have acted on the
// request (RFC 9113, section 8.7). net/http exports only the first of these errors.
func unprocessed(err error) bool {
	if stream := (http2.StreamError{}); errors.As(err, &stream) {
		return stream.Code == http2.ErrCodeRefusedStream
	}
	switch err.Error() {
	case "http2: Transport received Server's graceful shutdown GOAWAY",
		"http2: client conn not usable",
		"http2: client conn could not be established":
		return true
	}
	return false
}

// http2Call is one stream to a backend.
type http2Call struct {
	*attempt
	url   url.URL
	trace httptrace.ClientTrace
	// interim counts the 1xx responses; passed closes when the client has had the last of them.
	interim int
	passed  chan struct{}
	// answered says that the round trip has ended.
	answered bool
}

func (c *http2Call) backendRequest() *http.Request {
	// Opaque is the one part of a URL that is sent as it stands.
	c.url = url.URL{Scheme: "http", Host: c.to.Address, Opaque: c.head.Target}
	if strings.HasPrefix(c.head.Target, "//") {
		c.url.Opaque = "//" + c.head.Host + c.head.Target
	}
	if c.to.ServerName != "" {
		c.url.Scheme = "https"
	}
	request := http.Request{
		Method: c.head.Method, URL: &c.url, Host: c.head.Host,
		Header: c.backendHeader(c.to.SetOnRequest), ContentLength: c.request.ContentLength,
	}
	suppress(request.Header, "User-Agent")
	if request.ContentLength == 0 {
		c.awaitHead()
	} else {
		request.Body, request.Trailer = c.newUpload(true), c.request.Trailer
		delete(request.Header, "Trailer") // net/http writes it from the keys of Trailer
	}
	c.trace.Got1xxResponse = c.passInterim
	return request.WithContext(httptrace.WithClientTrace(c.ctx, &c.trace))
}

// passInterim runs on the goroutine that reads the backend's connection, which one slow client must not hold up.
func (c *http2Call) passInterim(status int, header textproto.MIMEHeader) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answered {
		return nil
	}
	if c.interim++; c.interim > http1.MaxInterim || status == http.StatusSwitchingProtocols {
		return http1.ErrManyInterim
	}
	previous, passed := c.passed, make(chan struct{})
	c.passed = passed
	go func() {
		defer close(passed)
		if previous != nil {
			<-previous
		}
		c.response.interim(status, http.Header(header))
	}()
	return nil
}

// awaitInterim waits until the client has had the 1xx responses, and lets no more through.
func (c *http2Call) awaitInterim() {
	c.mu.Lock()
	passed := c.passed
	c.answered = true
	c.mu.Unlock()
	if passed != nil {
		<-passed
	}
}

func (c *http2Call) passResponse(response *http.Response) (admit.Outcome, error) {
	defer response.Body.Close()
	if response.StatusCode < http.StatusOK || response.StatusCode > 999 {
		return admit.BadResponse, errors.New("invalid status code")
	}
	header := response.Header
	http1.RemoveHopByHop(header)
	declareTrailers(header, response.Trailer)
	if response.ContentLength < 0 || c.response.http1 && len(response.Trailer) > 0 {
		delete(header, "Content-Length") // invalid, or in the way of the chunks that trailers need
	}
	c.passHead(response.StatusCode, header, nil)

	// A response with no body must end with its head: gRPC reads that head as trailers.
	if response.ContentLength != 0 {
		_ = c.response.flush() // write fails too
	}
	err := pump(response.Body, func(piece []byte, _ bool) error {
		if len(piece) == 0 || !http1.StatusAllowsBody(response.StatusCode) {
			return nil
		}
		if err := c.response.write(piece); err != nil || c.response.written == response.ContentLength {
			return err
		}
		return c.response.flush()
	})
	if err != nil && http1.StatusAllowsBody(response.StatusCode) {
		return admit.CutShort, err
	}
	if len(response.Trailer) > 0 {
		c.response.passTrailer(response.Trailer, nil)
	}
	return admit.Completed, nil
}
