package proxy

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/internal/route"
)

// continueTimeout is how long a backend has to answer Expect: 100-continue before rouse does.
const continueTimeout = time.Second

// response is what the client is sent.
type response struct {
	w       http.ResponseWriter
	control http.ResponseController
	// http1 and legacy say that the client speaks HTTP/1, and HTTP/1.0.
	http1, legacy bool
	// goAhead closes when a client that sent Expect: 100-continue has had an answer. It is nil for others.
	goAhead chan struct{}
	// http2Body is the body of an HTTP/2 client, whose Expect net/http hides.
	http2Body *requestBody

	// mu guards w until status is set, since an upload may send 100 Continue.
	mu        sync.Mutex
	status    int
	continued bool

	stall     stallWatch
	written   int64
	unflushed bool
	complete  bool
	// err is the first failure to write to the client.
	err error
}

func (r *response) init(w http.ResponseWriter, request *http.Request, stalls *stallLimits) {
	r.w, r.control = w, *http.NewResponseController(w)
	r.stall.limits, r.stall.control = stalls, &r.control
	r.http1, r.legacy = request.ProtoMajor == 1, !request.ProtoAtLeast(1, 1)
	// Otherwise net/http discards the request's body when the response begins.
	_ = r.control.EnableFullDuplex()
}

// interim passes on a 1xx response.
func (r *response) interim(status int, header http.Header) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.status != 0 || r.legacy || status == http.StatusContinue && r.continued {
		return
	}
	if status != http.StatusContinue && !r.continued && r.http2Body != nil && r.http2Body.awaited() {
		// After any other head, net/http drops the 100 that this client may be waiting for.
		r.w.WriteHeader(http.StatusContinue)
		r.letBodyCome()
	}
	maps.Copy(r.w.Header(), header)
	r.w.WriteHeader(status)
	clear(r.w.Header())
	if status == http.StatusContinue {
		r.letBodyCome()
	}
}

// letBodyCome ends awaitGoAhead. The caller holds mu.
func (r *response) letBodyCome() {
	if r.goAhead != nil && !r.continued {
		close(r.goAhead)
	}
	r.continued = true
}

// awaitGoAhead leaves it to the backend to ask for the body, which net/http
// would do on the first read. A backend may then refuse a large upload unseen.
func (r *response) awaitGoAhead(ctx context.Context) {
	if r.goAhead == nil {
		return
	}
	select {
	case <-r.goAhead:
	case <-ctx.Done():
	case <-time.After(continueTimeout):
		r.interim(http.StatusContinue, nil)
	}
}

// abandon keeps a late 100 Continue from touching w.
func (r *response) abandon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.letBodyCome()
}

// start sends the final status with the fields in w.Header. The caller holds mu.
func (r *response) start(status int, lastOnConnection bool) {
	header := r.w.Header()
	if lastOnConnection {
		header["Connection"] = []string{"close"} // GOAWAY, on HTTP/2
	}
	suppress(header, "Content-Type")
	r.status = status
	r.w.WriteHeader(status)
	r.unflushed = true
	r.letBodyCome()
}

// suppress keeps net/http from making up a field that header lacks.
func suppress(header http.Header, name string) {
	if _, ok := header[name]; !ok {
		header[name] = nil
	}
}

// passHead sends a backend's final head. Its names are spelt as in lines.
func (a *attempt) passHead(status int, header http.Header, lines []route.Field) {
	a.stopHeaderTimer()
	r := &a.response
	r.mu.Lock()
	defer r.mu.Unlock()
	out := r.w.Header()
	maps.Copy(out, header)
	if r.http1 {
		respell(out, lines, status)
	}
	for _, field := range a.to.AddToResponse {
		out[field.Name] = append(out[field.Name], field.Value)
	}
	suppress(out, "Date")
	suppress(out, "Content-Length")
	if !a.to.Deadline.IsZero() {
		_ = r.control.SetWriteDeadline(a.to.Deadline)
	}
	r.start(status, a.lastOnConnection())
}

// respell gives names the backend's spelling, which net/http writes as it finds it.
func respell(header http.Header, lines []route.Field, status int) {
	rename := func(from, to string) {
		if values, ok := header[from]; ok && from != to {
			header[to] = values
			delete(header, from)
		}
	}
	for _, line := range lines {
		// net/http must find the length, to frame the body by it.
		if name := http.CanonicalHeaderKey(line.Name); name != "Content-Length" {
			rename(name, line.Name)
		}
	}
	if !http1.StatusAllowsBody(status) {
		// Under their usual spelling, net/http would drop these.
		rename("Content-Length", "content-length")
		rename("Content-Type", "content-type")
	}
}

// write needs no watch for a stall while the response fits net/http's buffer.
func (r *response) write(p []byte) error {
	if r.written+int64(len(p)) >= smallRead {
		r.stall.begin(true)
		defer r.stall.end()
	}
	n, err := r.w.Write(p)
	r.written += int64(n)
	r.unflushed, r.err = true, err
	return err
}

// flush is called before any wait for the backend, so that nothing is delayed.
func (r *response) flush() error {
	if !r.unflushed || r.err != nil {
		return r.err
	}
	r.stall.begin(r.written >= smallRead)
	defer r.stall.end()
	r.unflushed, r.err = false, r.control.Flush()
	return r.err
}

// passTrailer sends trailer after the body, whether or not the head declared it.
func (r *response) passTrailer(trailer http.Header, lines []route.Field) {
	header := r.w.Header()
	// net/http would send a field of the head again, if Trailer names it.
	clear(header)
	if r.http1 {
		respell(trailer, lines, http.StatusOK)
	}
	for name, values := range trailer {
		header[http.TrailerPrefix+name] = values
	}
}
