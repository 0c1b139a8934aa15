package proxy

import (
	"net/http"
	"runtime"
	"strconv"
	"time"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/internal/route"
)

// hangUpInterval is how often a held request's socket is looked at while
// net/http does not watch it, which is until the body has been read.
const hangUpInterval = 500 * time.Millisecond

// Once its handler has returned, a stream that waits to send its last bytes is neither counted
// nor timed. Sending them first costs a frame, so that is done only among manyGoroutines.
const manyGoroutines = 1024

// exchange implements [admit.Exchange].
type exchange struct {
	front   *Front
	client  *client
	request *http.Request
	head    admit.Head
	// header is the request's, as it was sent, less Host.
	header http.Header
	// lines has the order and spelling of an HTTP/1 request's fields.
	lines     []route.Field
	body      requestBody
	response  response
	unparked  chan struct{}
	malformed bool
}

func newExchange(f *Front, w http.ResponseWriter, r *http.Request) *exchange {
	e := &exchange{front: f, request: r, header: r.Header, unparked: make(chan struct{}, 1)}
	e.client, _ = r.Context().Value(clientKey{}).(*client)
	e.readHead()
	e.response.init(w, r, &f.stalls)
	e.body.init(r, &e.response)
	return e
}

func (e *exchange) Head() *admit.Head { return &e.head }

func (e *exchange) Header(name string, index int) (string, bool) {
	if name == "Host" {
		return e.head.Host, index == 0
	}
	if lines := e.header[name]; index < len(lines) {
		return lines[index], true
	}
	return "", false
}

func (e *exchange) Park(deadline time.Time) (connected bool) {
	// Held requests have a bound of their own.
	e.front.shedder.count(e.client, -1)
	defer e.front.shedder.count(e.client, 1)
	var expired, look <-chan time.Time
	if !deadline.IsZero() {
		expired = time.After(time.Until(deadline))
	}
	if e.midHTTP1Body() {
		look = time.Tick(hangUpInterval)
	}
	for {
		select {
		case <-look:
			if !e.hungUp() {
				continue
			}
		case <-e.unparked:
		case <-expired:
		case <-e.request.Context().Done():
		}
		return !e.hungUp()
	}
}

// midHTTP1Body reports whether the rest of the request's body is still to come
// on an HTTP/1 connection, where it stands before anything else that the client does.
func (e *exchange) midHTTP1Body() bool { return e.client.http1() && !e.body.received() }

func (e *exchange) hungUp() bool {
	return e.request.Context().Err() != nil || e.client.http1() && e.client.loan.HungUp()
}

func (e *exchange) Unpark() {
	select {
	case e.unparked <- struct{}{}:
	default:
	}
}

func (e *exchange) Forward(to *admit.Attempt) admit.Result {
	a := e.newAttempt(to)
	defer a.end()
	// Only HTTP/1 can switch protocols, and only an HTTP/2 client has anything to gain by negotiating.
	if e.upgrade() == "" && (to.H2C || to.ServerName != "" && e.client.http2()) {
		return a.result(a.overHTTP2())
	}
	return a.result(a.overHTTP1())
}

func (e *exchange) Answer(answer *admit.Answer) {
	e.response.mu.Lock()
	defer e.response.mu.Unlock()
	header := e.response.w.Header()
	for _, field := range answer.Header {
		header.Add(field.Name, field.Value)
	}
	if http1.StatusAllowsBody(answer.Status) {
		header.Set("Content-Length", strconv.Itoa(len(answer.Body)))
	}
	e.response.start(answer.Status, e.lastOnConnection())
	if http1.StatusAllowsBody(answer.Status) {
		_ = e.response.write([]byte(answer.Body)) // fails where nobody reads it
	}
	e.response.complete = true
}

// lastOnConnection reports whether the client must send no further request on this connection.
func (e *exchange) lastOnConnection() bool {
	return e.front.draining.Load() || e.client.http1() && e.malformed || e.midHTTP1Body()
}

// finish ends the exchange. Unless the client has a whole response, it sees an error.
func (e *exchange) finish() {
	if e.midHTTP1Body() {
		// net/http would wait for the rest of the body.
		e.body.interrupt()
	}
	if e.response.complete {
		if e.client.http2() && e.response.written > 0 && runtime.NumGoroutine() > manyGoroutines {
			_ = e.response.flush() // net/http ends the stream either way
		}
		return
	}
	e.response.abandon()
	if e.client.http1() && e.response.status != 0 && e.response.legacy {
		// An orderly close is how a body ends in HTTP/1.0.
		e.client.loan.Abort()
	}
	panic(http.ErrAbortHandler)
}
