package proxy

import (
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/socket/deadline"
)

// maxKeptBody is the largest body that can be sent a second time.
const maxKeptBody = 64 << 10

// requestBody is the client's body, which outlives the attempts that read it.
type requestBody struct {
	source   io.Reader
	response *response
	// taken counts the bytes read from source, and ended says that they were all.
	taken atomic.Int64
	ended atomic.Bool
	// interrupted says that source can be read no further.
	interrupted atomic.Bool

	// mu is held for the whole of a Read.
	mu sync.Mutex
	// kept holds all that was taken, unless that is too much or was not wanted.
	kept []byte
	// err is what went wrong on the client's side.
	err error
}

func (b *requestBody) init(r *http.Request, response *response) {
	b.source, b.response = r.Body, response
	b.ended.Store(r.ContentLength == 0)
	if r.ProtoMajor == 2 {
		response.http2Body = b
	}
	if r.ProtoMajor == 1 && r.ContentLength != 0 {
		if r.ContentLength < 0 && r.Trailer == nil {
			r.Trailer = http.Header{} // to share with the outgoing request before it is filled
		}
		if r.ProtoAtLeast(1, 1) && http1.HasToken(r.Header["Expect"], "100-continue") {
			response.goAhead = make(chan struct{})
		}
	}
}

func (b *requestBody) received() bool { return b.ended.Load() }

func (b *requestBody) awaited() bool { return b.taken.Load() == 0 && !b.received() }

// inHand reports whether the whole body can be sent again. No upload may be running.
func (b *requestBody) inHand() bool {
	return b.err == nil && !b.interrupted.Load() && int64(len(b.kept)) == b.taken.Load()
}

// malformed reports whether the body broke the protocol, rather than the connection failing under it.
func (b *requestBody) malformed() bool {
	_, network := errors.AsType[net.Error](b.err)
	return b.err != nil && !network && !errors.Is(b.err, io.ErrUnexpectedEOF)
}

// interrupt ends the current read from the client, and all later ones.
func (b *requestBody) interrupt() {
	if !b.interrupted.Swap(true) {
		_ = b.response.control.SetReadDeadline(deadline.Expired())
	}
}

// stopReading interrupts a read that is under way, and waits for its end.
func (b *requestBody) stopReading() {
	if !b.mu.TryLock() {
		if !b.received() {
			b.interrupt()
		}
		b.mu.Lock()
	}
	b.mu.Unlock()
}
