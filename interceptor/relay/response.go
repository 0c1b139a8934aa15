package relay

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/socket"
	"rouse.example/rouse/interceptor/socket/deadline"
)

// clientError is a failure to write to the client.
type clientError struct{ error }

func (e clientError) Unwrap() error { return e.error }

// relayResponse copies any interim responses and then the final one.
func (f *forwarding) relayResponse() error {
	for f.result.Status == 0 {
		length, err := f.readHead()
		if err != nil {
			return fmt.Errorf("read response head: %w", err)
		}
		if err := f.sendHead(length); err != nil {
			return err
		}
	}
	err := f.copyBody()
	f.result.BodyBytes = f.response.Body.DataBytes()
	return err
}

// readHead parses the next head where it lies in the backend's buffer, and returns its length.
func (f *forwarding) readHead() (int, error) {
	head, err := f.backend.NextHead(f.fillHead)
	if err != nil {
		return 0, err
	}
	if err := f.response.Parse(alias(head), f.client.request.Method); err != nil {
		return 0, err
	}
	if f.response.Status == http.StatusSwitchingProtocols {
		return 0, errors.New("protocol switch that was not asked for")
	}
	return len(head), nil
}

func (f *forwarding) fillHead() error {
	err := f.awaitBackend(f.headDeadline(), f.backend.Fill)
	if socket.IsTimeout(err) && !deadline.Passed(f.headDeadline()) {
		return nil // An upload moves the deadline while it runs.
	}
	return err
}

// headDeadline counts the header timeout from the end of the request.
func (f *forwarding) headDeadline() time.Time {
	sent := f.started
	if f.attendant != nil && f.attendant.uploads {
		sent = f.attendant.uploadEnd()
	}
	return deadline.Earliest(f.attempt.Deadline, deadline.After(sent, f.attempt.HeaderTimeout))
}

// sendHead writes the parsed head and, in the same write, what has come of the body.
func (f *forwarding) sendHead(length int) error {
	buffer := socket.NewBuffer(len(f.backend.Buffered()) + headroom)
	defer buffer.Free()
	out := f.response.AppendHead(buffer.Bytes[:0])
	f.backend.Discard(length)
	if f.response.Status < http.StatusOK {
		return f.write(append(out, "\r\n"...))
	}
	f.result.Status = f.response.Status
	out = http1.AppendFields(out, f.attempt.AddToResponse...)
	return f.sendBuffered(f.client.endHead(out, f.abandonsUpload()))
}

// abandonsUpload reports whether the response leaves part of the request's body unwanted.
func (f *forwarding) abandonsUpload() bool {
	if f.attendant == nil || !f.attendant.uploads {
		return f.spoiled
	}
	return !f.attendant.received.Load() && !f.response.WantsRestOfBody()
}

func (f *forwarding) copyBody() error {
	body := &f.response.Body
	var pipe *socket.Pipe
	fill := func() (err error) {
		if body.EndsAtClose() {
			return f.backend.Fill()
		}
		pipe, err = f.backend.FillFor(f.client.conn, body.Opaque())
		return err
	}
	for !body.Done() {
		err := f.awaitBackend(f.attempt.Deadline, fill)
		switch {
		case errors.Is(err, io.EOF) && body.EndsAtClose():
			return f.write([]byte("0\r\n\r\n"))
		case err != nil:
			return fmt.Errorf("read response body: %w", err)
		case pipe != nil:
			body.Skip(pipe.Len())
			err = asClientError(f.client.conn.WritePipe(pipe))
		default:
			err = f.sendBuffered(nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendBuffered writes out, and after it the body's bytes from the backend's
// buffer. Chunks pass as they are, up to the first byte that breaks them.
func (f *forwarding) sendBuffered(out []byte) error {
	piece := f.backend.Buffered()
	n, broken := f.response.Body.Scan(piece)
	switch piece = piece[:n]; {
	case n > 0 && f.response.Body.EndsAtClose():
		if out == nil {
			buffer := socket.NewBuffer(n + headroom)
			defer buffer.Free()
			out = buffer.Bytes[:0]
		}
		out = http1.AppendChunk(out, piece)
	case out != nil:
		out = append(out, piece...)
	default:
		out = piece
	}
	if f.client.fate == closeNow && f.response.Body.Done() && f.attendant == nil {
		f.client.conn.ExpectClose()
	}
	err := f.write(out)
	f.backend.Discard(n)
	if broken != nil {
		return fmt.Errorf("read response body: %w", broken)
	}
	return err
}

func (f *forwarding) write(p []byte) error {
	_, err := f.client.conn.Write(p)
	return asClientError(err)
}

func asClientError(err error) error {
	if err == nil {
		return nil
	}
	return clientError{fmt.Errorf("write response: %w", err)}
}
