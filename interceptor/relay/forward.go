package relay

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/socket"
	"rouse.example/rouse/interceptor/socket/deadline"
	"rouse.example/rouse/interceptor/upstream"
)

// watchAfter is how long an exchange runs before its client is watched for a
// hang-up. Most are over by then, and never pay for a second goroutine.
const watchAfter = 100 * time.Millisecond

// forwarding is one attempt at a backend.
type forwarding struct {
	client  *client
	backend *upstream.Conn
	attempt *admit.Attempt
	started time.Time
	result  admit.Result

	response http1.Response
	// spoiled says that the backend did not take the whole request.
	spoiled bool

	// attendant is nil until the client needs a goroutine of its own.
	attendant *attendant
}

// forwardings keeps this state out of idle and held connections.
var forwardings = sync.Pool{New: func() any { return new(forwarding) }}

func (c *client) Forward(attempt *admit.Attempt) admit.Result {
	if attempt.H2C || c.standIn != nil {
		return c.forwardThroughStandIn(attempt)
	}
	backend, err := c.server.pool.Get(context.Background(), attempt)
	if err != nil {
		return admit.Result{Outcome: admit.NotSent, BodyInHand: true, Err: err}
	}
	f := forwardings.Get().(*forwarding)
	f.client, f.backend, f.attempt, f.started = c, backend, attempt, time.Now()
	f.result.Reused, f.result.BodyInHand = backend.Reused, true
	backend.LimitWriteStall(c.server.options.StallTimeout)

	f.setWriteDeadlines(attempt.Deadline)
	f.finish(f.exchange())
	result := f.result

	f.response.Reset()
	*f = forwarding{response: f.response}
	forwardings.Put(f)
	return result
}

func (f *forwarding) setWriteDeadlines(t time.Time) {
	if !f.attempt.Deadline.IsZero() {
		_ = f.backend.SetWriteDeadline(t)
		_ = f.client.conn.SetWriteDeadline(t)
	}
}

func (f *forwarding) exchange() (admit.Outcome, error) {
	if err := f.sendRequest(); err != nil {
		return admit.NotSent, fmt.Errorf("send request: %w", err)
	}
	err := f.relayResponse()
	_, clientFailed := errors.AsType[clientError](err)
	switch {
	case err == nil:
		return admit.Completed, nil
	case clientFailed && !deadline.Passed(f.attempt.Deadline):
		return admit.ClientGone, err
	case f.result.Status != 0 || clientFailed:
		return admit.CutShort, err
	case socket.IsTimeout(err):
		return admit.TimedOut, err
	case f.backend.Heard():
		return admit.BadResponse, err
	}
	return admit.NoResponse, err
}

// sendRequest writes the head and what there is of the body, and leaves the
// rest to an attendant. It fails only if nothing was sent: a backend that
// stops reading may still have answered.
func (f *forwarding) sendRequest() error {
	c := f.client
	whole := c.gatherBody()
	body := c.conn.Buffered()
	body = body[:min(int64(len(body)), c.request.Body.Opaque())]

	buffer := socket.NewBuffer(len(c.rawHead) + headroom + len(body))
	origin := http1.Origin{Client: c.head.Client, Host: c.head.Host, TLS: c.head.TLS}
	out := append(c.request.AppendHead(buffer.Bytes[:0], origin, f.attempt.SetOnRequest), body...)
	var sent int
	var err error
	if whole {
		_ = f.backend.SetReadDeadline(deadline.Earliest(f.headDeadline(), f.started.Add(watchAfter)))
		sent, err = f.backend.Ask(out)
	} else {
		sent, err = f.backend.Write(out)
	}
	buffer.Free()
	switch {
	case err != nil && sent == 0:
		return err
	case err != nil:
		f.spoiled = true
	case !whole:
		// A body that was sent whole stays in the buffer, in case it must be sent again.
		c.request.Body.Skip(int64(len(body)))
		c.conn.Discard(len(body))
		f.result.BodyInHand = false
		f.attend(true)
	}
	return nil
}

// awaitBackend calls fill, which reads from the backend, with a deadline.
// When the exchange outlasts watchAfter, it has the client watched.
func (f *forwarding) awaitBackend(until time.Time, fill func() error) error {
	if f.attendant == nil {
		_ = f.backend.SetReadDeadline(deadline.Earliest(until, f.started.Add(watchAfter)))
		if err := fill(); !socket.IsTimeout(err) || deadline.Passed(until) {
			return err
		}
		if !f.backend.Heard() {
			f.backend.ExpectDelivery(f.attempt)
		}
		f.client.conn.Shrink()
		f.attend(false)
	}
	_ = f.backend.SetReadDeadline(until)
	return fill()
}

// finish stops the attendant, and settles the result and both connections.
func (f *forwarding) finish(outcome admit.Outcome, err error) {
	if f.attendant != nil {
		if left := f.dismissAttendant(outcome == admit.Completed); left != nil && outcome != admit.Completed {
			outcome, err = f.blameClient(left), left
		}
	}
	f.result.Outcome, f.result.Err = outcome, err
	f.setWriteDeadlines(time.Time{})

	switch {
	case outcome != admit.Completed || f.spoiled:
		_ = f.backend.Reset()
	case f.response.Close:
		_ = f.backend.Close()
	default:
		f.backend.EndedWithBody = f.result.BodyBytes > 0
		f.backend.Release()
	}
	switch outcome {
	case admit.ClientGone:
		f.client.fate = reset
	case admit.CutShort, admit.BadRequest:
		// Every response has a length or chunks, so a client sees this close as an error.
		f.client.fate = closeGently
	}
}

// blameClient returns the outcome of an exchange that the attendant ended.
func (f *forwarding) blameClient(err error) admit.Outcome {
	switch {
	case !socket.IsTimeout(err):
		return admit.ClientGone
	case f.result.Status != 0:
		return admit.CutShort
	}
	return admit.BadRequest
}
