package admit

import (
	"net/netip"
	"time"

	"rouse.example/rouse/internal/route"
)

// Exchange is one request and its response, as a front presents them. All
// methods but Unpark are called on the goroutine that called Serve.
type Exchange interface {
	route.Headers
	Head() *Head
	// Park blocks until Unpark is called, the deadline passes (zero: never) or
	// the client hangs up. It reports whether the client is still there.
	Park(deadline time.Time) (connected bool)
	// Unpark ends the current Park or, if there is none, the next. It never
	// blocks, and is not called once Serve has returned.
	Unpark()
	// Forward makes one attempt at a backend and copies the whole response to the client.
	Forward(*Attempt) Result
	// Answer sends a response of rouse's own.
	Answer(*Answer)
}

// Head is a request's first line and origin. Its strings may alias the front's
// buffer: whatever outlives Serve must be a copy.
type Head struct {
	Method string
	// Target is the request target as sent; Path is its path, still escaped.
	Target, Path string
	Proto        string
	// Host is the Host header or :authority, port included.
	Host   string
	Client netip.Addr
	TLS    bool
	// Footprint is about how many bytes the request keeps alive while it is
	// parked: stack, buffers, head and body. 0 stands for 16 KiB.
	Footprint int
}

// Attempt tells a front where to send a request and what to add to it.
type Attempt struct {
	// Address is the host and port to dial.
	Address string
	// ServerName asks for TLS under that name.
	ServerName string
	// H2C asks for HTTP/2 without TLS.
	H2C bool
	// Deadline ends the whole exchange; zero means never.
	Deadline time.Time
	// DialTimeout, if positive, shortens the front's own limit on a TCP connect.
	DialTimeout time.Duration
	// HeaderTimeout bounds the wait for the response's head; 0 means no bound.
	HeaderTimeout time.Duration
	// Replayable says that the request will be sent again if it gets no
	// response. Any other takes only a new or freshly used connection.
	Replayable bool
	// Fresh asks for a new connection, since a reused one has just failed.
	Fresh bool
	// SetOnRequest replaces request headers; AddToResponse adds response headers.
	SetOnRequest, AddToResponse []route.Field
}

// Outcome says how far an attempt got.
type Outcome uint8

// After Completed and CutShort the client has had its answer. After ClientGone it needs none.
const (
	// Completed: the client has the whole response.
	Completed Outcome = iota
	// NotSent: no byte reached the backend, and the request can still be forwarded whole.
	NotSent
	// NoResponse: the request may have reached the backend, which sent no byte back.
	NoResponse
	// BadResponse: the backend's answer was not HTTP.
	BadResponse
	// TimedOut: a limit ran out before the response's head came.
	TimedOut
	// BadRequest: the client's body was malformed, or stalled. The front closes the connection after the answer.
	BadRequest
	// CutShort: the response began and failed; the front makes the client see an error.
	CutShort
	// ClientGone: the client left.
	ClientGone
)

// Result is the end of one attempt.
type Result struct {
	Outcome Outcome
	// Status and BodyBytes describe what the client was sent, if anything.
	Status    int
	BodyBytes int64
	// BodyInHand says that the front can still send the whole request again.
	BodyInHand bool
	// Reused says that the attempt used a connection that was already open.
	Reused bool
	Err    error
}

// Answer is a response of rouse's own. The front adds the framing and Date,
// and leaves the body out where HTTP allows none.
type Answer struct {
	Status int
	Header []route.Field
	Body   string
}
