// Package admittest has an admit.Exchange without sockets, for tests.
package admittest

import (
	"net/http"
	"net/netip"
	"strings"
	"time"

	"rouse.example/rouse/interceptor/admit"
)

// Exchange is a request whose backend is a function.
type Exchange struct {
	Request admit.Head
	Headers http.Header
	// Backend stands for the pod. Nil answers 200.
	Backend func(*admit.Attempt) admit.Result
	// Answered is the answer that rouse gave itself, if any, valid until the next Serve.
	Answered admit.Answer

	unparked, gone chan struct{}
}

// New returns a request. Header lists names and values in turn.
func New(method, host, target string, header ...string) *Exchange {
	path, _, _ := strings.Cut(target, "?")
	e := &Exchange{
		Request:  admit.Head{Method: method, Host: host, Target: target, Path: path, Proto: "HTTP/1.1", Client: netip.MustParseAddr("192.0.2.1")},
		Headers:  http.Header{},
		unparked: make(chan struct{}, 1),
		gone:     make(chan struct{}),
	}
	for i := 0; i < len(header); i += 2 {
		e.Headers.Add(header[i], header[i+1])
	}
	return e
}

// HangUp makes the client leave.
func (e *Exchange) HangUp() { close(e.gone) }

// Head implements admit.Exchange, as do the methods below.
func (e *Exchange) Head() *admit.Head { return &e.Request }

func (e *Exchange) Header(name string, index int) (string, bool) {
	if values := e.Headers[name]; index < len(values) {
		return values[index], true
	}
	return "", false
}

func (e *Exchange) Park(deadline time.Time) bool {
	var expired <-chan time.Time
	if !deadline.IsZero() {
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-e.gone:
		return false
	case <-e.unparked:
	case <-expired:
	}
	return true
}

func (e *Exchange) Unpark() {
	select {
	case e.unparked <- struct{}{}:
	default:
	}
}

func (e *Exchange) Forward(attempt *admit.Attempt) admit.Result {
	if e.Backend == nil {
		return admit.Result{Status: http.StatusOK}
	}
	return e.Backend(attempt)
}

func (e *Exchange) Answer(answer *admit.Answer) {
	e.Answered = admit.Answer{Status: answer.Status, Body: answer.Body, Header: append(e.Answered.Header[:0], answer.Header...)}
}
