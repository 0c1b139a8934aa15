package relay

import (
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/socket"
	"rouse.example/rouse/interceptor/socket/deadline"
)

// Loan is a connection as net/http sees it, for the length of one request.
// Reading stops at the request's end as the relay frames it, so net/http cannot
// find a second request in it. Closing it gives the connection back.
type Loan struct {
	conn         *socket.Conn
	head         []byte
	stallTimeout time.Duration
	// watchFrom is when a hang-up begins to count, as in the relay.
	watchFrom   time.Time
	interrupted chan struct{}
	returned    chan struct{}
	// standIns is nil unless the request is already being served.
	standIns chan *standIn
	// handled says that the request has reached the handler. A write before that is net/http's own refusal.
	handled, refused atomic.Bool
	fault            atomic.Pointer[error]

	reading    sync.Mutex
	unreadHead []byte
	body       http1.Body

	mu sync.Mutex
	// state is net/http's last word on the connection.
	state  http.ConnState
	closed bool
}

func newLoan(c *client, body http1.Body) *Loan {
	head := []byte(c.rawHead)
	return &Loan{
		conn:         c.conn,
		head:         head,
		unreadHead:   head,
		body:         body,
		stallTimeout: c.server.options.StallTimeout,
		watchFrom:    time.Now().Add(watchAfter),
		interrupted:  make(chan struct{}, 1),
		returned:     make(chan struct{}),
	}
}

// ConnState is the hook for [http.Server.ConnState]. It tells a loan that its
// request is over, or that its connection now carries another protocol.
func ConnState(conn net.Conn, state http.ConnState) {
	if l, ok := conn.(*Loan); ok && (state == http.StateIdle || state == http.StateHijacked) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.state = state
	}
}

func (l *Loan) status() (state http.ConnState, closed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state, l.closed
}

// Head returns the request's head as the client sent it.
func (l *Loan) Head() []byte { return l.head }

// TLS reports whether the request came over TLS, which net/http cannot tell.
func (l *Loan) TLS() bool { return l.conn.TLS() != nil }

// HungUp reports whether the client has left, even behind a body that is still unread.
func (l *Loan) HungUp() bool { return l.conn.HungUp() }

// BodyFault returns the error with which Read failed at a broken chunk or a stall,
// if it did. net/http takes either for the client's departure.
func (l *Loan) BodyFault() error {
	if fault := l.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// Abort resets the connection, so that even a client that reads to the end sees an error.
func (l *Loan) Abort() { _ = l.conn.Reset() }

// Read fails with [http1.ErrFraming] at a broken chunk.
func (l *Loan) Read(p []byte) (int, error) {
	l.reading.Lock()
	defer l.reading.Unlock()
	switch state, closed := l.status(); {
	case closed:
		return 0, net.ErrClosed
	case state == http.StateHijacked:
		return l.conn.Read(p)
	case state == http.StateIdle:
		return 0, io.EOF
	case len(l.unreadHead) > 0:
		n := copy(p, l.unreadHead)
		l.unreadHead = l.unreadHead[n:]
		return n, nil
	case !l.body.Done():
		return l.readBody(p)
	}
	return 0, l.awaitHangUp()
}

func (l *Loan) readBody(p []byte) (int, error) {
	if len(l.conn.Buffered()) == 0 {
		began := time.Now()
		if err := l.conn.Within(l.stallTimeout, l.conn.Fill); err != nil {
			// An earlier timeout is net/http ending the read.
			if socket.IsTimeout(err) && time.Since(began) >= l.stallTimeout {
				l.fault.Store(new(err))
			}
			return 0, err
		}
	}
	n, err := l.body.Scan(p[:copy(p, l.conn.Buffered())])
	l.conn.Discard(n)
	if n > 0 {
		return n, nil // a broken body stays broken, so the error comes again
	}
	if err != nil {
		l.fault.Store(new(err))
	}
	return 0, err
}

// awaitHangUp answers the read with which net/http watches for the client's departure.
func (l *Loan) awaitHangUp() error {
	l.conn.Shrink()
	if l.conn.AwaitHangUp() {
		select {
		case <-time.After(time.Until(l.watchFrom)):
			return io.EOF
		case <-l.interrupted:
		}
	}
	return os.ErrDeadlineExceeded
}

func (l *Loan) Write(p []byte) (int, error) {
	if closed(l.returned) {
		return 0, net.ErrClosed
	}
	if !l.handled.Load() {
		// The relay refuses in its place, so that the answer is counted and gives a reason.
		l.refused.Store(true)
		return len(p), nil
	}
	return l.conn.Write(p)
}

// CloseWrite tells the client that nothing more will be sent.
func (l *Loan) CloseWrite() error {
	if closed(l.returned) || !l.handled.Load() {
		return net.ErrClosed
	}
	return l.conn.CloseWrite()
}

// Close ends the loan. The relay then reads the next request, or closes the connection.
func (l *Loan) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.closed = true
		l.conn.Interrupt()
		close(l.returned)
	}
	return nil
}

// reclaim waits until net/http is done, and returns the connection's fate.
func (l *Loan) reclaim() fate {
	<-l.returned
	l.reading.Lock()
	defer l.reading.Unlock()
	switch state, _ := l.status(); {
	case state == http.StateHijacked:
		return closeNow
	case state == http.StateIdle && l.body.Done():
		_ = l.conn.SetWriteDeadline(time.Time{})
		return keepOpen
	}
	return closeGently
}

func (l *Loan) SetReadDeadline(t time.Time) error {
	if deadline.Passed(t) {
		select {
		case l.interrupted <- struct{}{}:
		default:
		}
	}
	return l.whileLent(l.conn.SetReadDeadline, t)
}

func (l *Loan) SetWriteDeadline(t time.Time) error { return l.whileLent(l.conn.SetWriteDeadline, t) }

func (l *Loan) SetDeadline(t time.Time) error {
	if err := l.SetReadDeadline(t); err != nil {
		return err
	}
	return l.SetWriteDeadline(t)
}

// whileLent keeps a late call from disturbing the next request.
func (l *Loan) whileLent(setDeadline func(time.Time) error, t time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return net.ErrClosed
	}
	return setDeadline(t)
}

func (l *Loan) LocalAddr() net.Addr  { return l.conn.LocalAddr() }
func (l *Loan) RemoteAddr() net.Addr { return l.conn.RemoteAddr() }
