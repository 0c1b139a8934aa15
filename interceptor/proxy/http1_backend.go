package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/socket"
	"rouse.example/rouse/interceptor/upstream"
	"rouse.example/rouse/internal/route"
)

const (
	deliveryCheckAfter = 100 * time.Millisecond
	// lateUploadStall ends an upload that has paused while its response cannot end before it.
	lateUploadStall = time.Second
)

// http1Call is an attempt on an HTTP/1.1 connection. The response is read on
// the request's goroutine; only an upload has one of its own.
type http1Call struct {
	*attempt
	conn *upstream.Conn
	// uploaded closes when the upload has ended, with uploadErr. It is nil if there is no body.
	uploaded  chan struct{}
	uploadErr error
	received  http1.Response
}

func (a *attempt) overHTTP1() (admit.Outcome, error) {
	if a.client.http2() {
		a.front.overload.http1Calls.Add(1)
		defer a.front.overload.http1Calls.Add(-1)
	}
	conn, err := a.front.http1.Get(a.ctx, a.to)
	if err != nil {
		return admit.NotSent, err
	}
	a.reused = conn.Reused
	conn.LimitWriteStall(a.front.stalls.timeout)
	c := &http1Call{attempt: a, conn: conn}
	stop := context.AfterFunc(a.ctx, func() { _ = conn.Reset() })
	outcome, err := c.run()
	reusable := outcome == admit.Completed && !c.received.Close && c.finishUpload()
	if stop() && reusable {
		conn.Release()
		return outcome, nil
	}
	_ = conn.Close()
	if c.uploaded != nil {
		_ = a.upload.Close()
	}
	return outcome, err
}

func (c *http1Call) run() (admit.Outcome, error) {
	chunked := c.sendsChunks()
	if n, err := c.conn.Write(c.http1Head(chunked)); err != nil && n == 0 {
		return admit.NotSent, err
	}
	if c.request.ContentLength == 0 {
		c.awaitHead()
	} else {
		c.uploaded = make(chan struct{})
		body := c.newUpload(c.to.Replayable)
		go func() {
			defer close(c.uploaded)
			c.uploadErr = c.sendBody(c.conn, body, chunked)
			c.awaitHead() // a backend that has stopped reading may still answer
		}()
	}

	if err := c.awaitResponse(); err != nil {
		return admit.NoResponse, err
	}
	return c.passResponse()
}

// passResponse copies any interim responses and then the final one.
func (c *http1Call) passResponse() (admit.Outcome, error) {
	for {
		lines, err := c.readResponseHead()
		switch status := c.received.Status; {
		case err != nil:
			return admit.BadResponse, err
		case status == http.StatusSwitchingProtocols:
			return c.tunnel()
		case status < http.StatusOK:
			c.response.interim(status, headerOf(lines))
		default:
			c.passHead(status, headerOf(lines), lines)
			if err := c.passBody(); err != nil {
				_ = c.response.flush()
				return admit.CutShort, err
			}
			return admit.Completed, nil
		}
	}
}

// awaitResponse waits for the first byte. If that takes long, the kernel is
// asked to give up soon on a pod that has not even acknowledged the request.
func (c *http1Call) awaitResponse() error {
	_ = c.conn.SetReadDeadline(time.Now().Add(deliveryCheckAfter))
	err := c.conn.Fill()
	_ = c.conn.SetReadDeadline(time.Time{})
	if !socket.IsTimeout(err) {
		return err
	}
	if c.body.received() && c.body.taken.Load() <= maxKeptBody {
		c.conn.ExpectDelivery(c.to)
	}
	return c.conn.Fill()
}

// readResponseHead parses the next head, and returns the fields that cross a proxy.
func (c *http1Call) readResponseHead() (lines []route.Field, _ error) {
	head, err := c.conn.NextHead(c.conn.Fill)
	if err != nil {
		return nil, err
	}
	if err := c.received.Parse(string(head), c.head.Method); err != nil {
		return nil, err
	}
	c.conn.Discard(len(head))
	for name, value := range c.received.Fields {
		lines = append(lines, route.Field{Name: name, Value: value})
	}
	return lines, nil
}

// passBody copies the response's body and trailers to the client, which may frame them differently.
func (c *http1Call) passBody() error {
	body := &c.received.Body
	// syntax holds what has come since the last data: in the end, the last chunk and the trailers.
	var syntax []byte
	for !body.Done() {
		data := c.conn.Buffered()
		if len(data) == 0 {
			if err := c.response.flush(); err != nil {
				return err
			}
			if err := c.conn.Fill(); errors.Is(err, io.EOF) && body.EndsAtClose() {
				return nil
			} else if err != nil {
				return fmt.Errorf("read the response's body: %w", err)
			}
			continue
		}
		var err error
		if opaque := min(body.Opaque(), int64(len(data))); opaque > 0 {
			data, syntax = data[:opaque], syntax[:0]
			body.Skip(opaque)
			err = c.response.write(data)
		} else {
			data, syntax = data[:1], append(syntax, data[0])
			_, err = body.Scan(data)
		}
		if err != nil {
			return err
		}
		c.conn.Discard(len(data))
	}
	if lines := fieldsOf(strings.TrimPrefix(string(syntax), "\r\n")); len(lines) > 0 {
		c.response.passTrailer(headerOf(lines), lines)
	}
	return nil
}

// finishUpload reports whether the backend has had the whole body. One that
// accepts a request before reading it gets the rest, as long as that keeps coming.
func (c *http1Call) finishUpload() bool {
	if c.uploaded == nil {
		return true
	}
	select {
	case <-c.uploaded:
		return c.uploadErr == nil
	default:
	}
	accepted := c.received.WantsRestOfBody()
	if c.response.flush() != nil || !accepted && !c.body.received() {
		return false
	}
	if accepted && c.client.http1() && !c.received.Body.Chunked() {
		// The client has its whole response, so waiting keeps nothing from it.
		<-c.uploaded
		return c.uploadErr == nil
	}
	for taken := int64(-1); taken != c.body.taken.Load(); {
		taken = c.body.taken.Load()
		select {
		case <-c.uploaded:
			return c.uploadErr == nil
		case <-time.After(lateUploadStall):
		}
	}
	return false
}
