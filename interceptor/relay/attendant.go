package relay

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"rouse.example/rouse/interceptor/socket"
	"rouse.example/rouse/interceptor/socket/deadline"
)

var errHungUp = errors.New("client hung up")

// attendant is a goroutine that has the client's reading side while the
// connection's own goroutine is busy with the response. It uploads the rest of
// the body, if any, and then watches for a hang-up. If the client fails, it
// resets the backend's connection, which ends the exchange on both sides.
type attendant struct {
	uploads bool
	// received says that the client has sent the whole body.
	received atomic.Bool

	// Closing uploaded publishes uploadedAt and delivered.
	uploaded   chan struct{}
	uploadedAt time.Time
	delivered  bool

	dismissed chan struct{}
	// done yields the client's failure, or nil.
	done chan error
}

func (f *forwarding) attend(upload bool) {
	a := &attendant{uploads: upload, dismissed: make(chan struct{}), done: make(chan error, 1)}
	if upload {
		a.uploaded = make(chan struct{})
	}
	f.attendant = a
	_ = f.client.conn.SetReadDeadline(time.Time{})
	go func() {
		err := f.attendClient()
		if closed(a.dismissed) {
			err = nil
		}
		if err != nil {
			_ = f.backend.Reset()
		}
		a.done <- err
	}()
}

func (f *forwarding) attendClient() error {
	if a := f.attendant; a.uploads {
		err := f.upload()
		a.uploadedAt = time.Now()
		close(a.uploaded)
		if err != nil {
			return fmt.Errorf("read request body: %w", err)
		}
		// Some clients close their sending side after the request, and still expect a prompt answer.
		select {
		case <-a.dismissed:
		case <-time.After(watchAfter):
		}
	}
	if f.client.conn.AwaitHangUp() {
		return errHungUp
	}
	return nil
}

// upload returns only the client's errors. If the backend stops reading, its response says why.
func (f *forwarding) upload() error {
	conn, body := f.client.conn, &f.client.request.Body
	var pipe *socket.Pipe
	fill := func() (err error) {
		pipe, err = conn.FillFor(f.backend.Conn, body.Opaque())
		return err
	}
	for !body.Done() {
		if err := conn.Within(f.client.server.options.StallTimeout, fill); err != nil {
			return err
		}
		if f.uploadPiece(pipe) != nil {
			return nil
		}
	}
	f.attendant.delivered = true
	return nil
}

// uploadPiece writes what has just been read. It is counted first, as the backend may answer at once.
func (f *forwarding) uploadPiece(pipe *socket.Pipe) error {
	conn, body := f.client.conn, &f.client.request.Body
	if pipe != nil {
		body.Skip(pipe.Len())
		f.attendant.received.Store(body.Done())
		return f.backend.WritePipe(pipe)
	}
	n, _ := body.Scan(conn.Buffered()) // only chunks can be broken
	f.attendant.received.Store(body.Done())
	_, err := f.backend.Write(conn.Buffered()[:n])
	conn.Discard(n)
	return err
}

// uploadEnd returns when the upload ended or, while it runs, the present.
func (a *attendant) uploadEnd() time.Time {
	if closed(a.uploaded) {
		return a.uploadedAt
	}
	return time.Now()
}

// dismissAttendant takes the reading side back, and returns the client's failure if there was one.
func (f *forwarding) dismissAttendant(answered bool) error {
	a := f.attendant
	if a.uploads && answered && f.response.WantsRestOfBody() {
		_ = f.client.conn.SetReadDeadline(f.attempt.Deadline)
		<-a.uploaded
	}
	close(a.dismissed)
	f.client.conn.Interrupt()
	if a.uploads && !closed(a.uploaded) {
		// The upload may be stuck in a write.
		_ = f.backend.SetWriteDeadline(deadline.Expired())
	}
	err := <-a.done
	f.spoiled = f.spoiled || err != nil || a.uploads && !a.delivered
	if err != nil && f.client.fate == keepOpen && !errors.Is(err, errHungUp) {
		f.client.fate = closeGently
	}
	return err
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
