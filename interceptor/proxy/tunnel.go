package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"

	"golang.org/x/sync/errgroup"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/internal/route"
)

// tunnel passes on a 101 response, and then bytes both ways until both sides have closed.
func (c *http1Call) tunnel() (admit.Outcome, error) {
	c.stopHeaderTimer()
	protocol, _ := c.received.Header("Upgrade", 0)
	if c.upgrade() == "" || protocol == "" || http1.HasToken([]string{protocol}, "h2c") {
		return admit.BadResponse, errors.New("the backend switched to a protocol that was not asked for")
	}
	if !c.finishUpload() {
		return admit.BadResponse, errors.New("the backend switched protocols before the request had ended")
	}
	client, unread, err := c.response.control.Hijack()
	if err != nil {
		return admit.ClientGone, err
	}
	defer client.Close()
	c.response.status, c.received.Close = http.StatusSwitchingProtocols, true

	// Hijack's reader would end the request's context at a half-close.
	early, _ := unread.Peek(unread.Reader.Buffered())
	head := http1.AppendFields(c.received.AppendHead(nil),
		route.Field{Name: "Connection", Value: "Upgrade"}, route.Field{Name: "Upgrade", Value: protocol})
	head = append(http1.AppendFields(head, c.to.AddToResponse...), "\r\n"...)

	// Either side's failure resets the other, which would take a close for an orderly end.
	stop := context.AfterFunc(c.ctx, c.client.loan.Abort)
	defer stop()
	var directions errgroup.Group
	directions.Go(func() error {
		_, err := c.pipe(c.conn, early, client)
		return err
	})
	c.response.written, err = c.pipe(c.client.loan, head, c.conn)
	if errors.Join(err, directions.Wait()) != nil {
		c.client.loan.Abort()
	}
	// How a tunnel ends is its own protocol's business.
	return admit.Completed, nil
}

type halfCloser interface {
	io.Writer
	CloseWrite() error
}

// pipe sends first, then all of from, then the end of the stream. It returns how much came from from.
func (c *http1Call) pipe(to halfCloser, first []byte, from io.Reader) (passed int64, err error) {
	if _, err = to.Write(first); err == nil {
		err = pump(from, func(piece []byte, last bool) error {
			n, err := to.Write(piece)
			if passed += int64(n); err == nil && last {
				return to.CloseWrite()
			}
			return err
		})
	}
	if err != nil {
		c.cancel(err)
	}
	return passed, err
}
