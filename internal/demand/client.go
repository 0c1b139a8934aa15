package demand

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	// maxReportBytes bounds one line of the stream: MaxRoutes routes of 300 bytes.
	maxReportBytes = 64 << 20
	// maxKeyBytes is the longest namespace plus the longest name that Kubernetes allows.
	maxKeyBytes = 63 + 253
)

var (
	errSilent   = fmt.Errorf("no report for %s", Silence)
	errNotFound = errors.New("status 404")
)

// Client reads interceptors' streams.
type Client struct {
	transport *http.Transport
}

// NewClient returns a client that connects with dial. It uses no proxy and follows no redirect.
func NewClient(dial func(ctx context.Context, network, address string) (net.Conn, error)) *Client {
	return &Client{transport: &http.Transport{DialContext: dial, DisableKeepAlives: true, DisableCompression: true}}
}

// Follow passes the reports of the interceptor at an admin address to receive.
// It returns nil after a final report, and otherwise why the stream broke.
func (c *Client) Follow(ctx context.Context, address string, receive func(*Report)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(Silence, func() { cancel(errSilent) })
	defer watchdog.Stop()

	heard := func(report *Report) {
		watchdog.Reset(Silence)
		receive(report)
	}
	// An add-on interceptor has no stream. Asking again before each poll notices one that takes its address.
	for queue := newQueueReader(); ; {
		err := c.get(ctx, address, streamPath, func(body io.Reader) error { return decode(body, heard) })
		if !errors.Is(err, errNotFound) {
			return err
		}
		err = c.get(ctx, address, queuePath, func(body io.Reader) error {
			report, err := queue.read(body)
			if err == nil {
				heard(report)
			}
			return err
		})
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(Tick):
		}
	}
}

func (c *Client) get(ctx context.Context, address, path string, read func(io.Reader) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("GET %s: %w", path, err)
		}
	}()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, http.NoBody)
	if err != nil {
		return err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return read(response.Body)
	case http.StatusNotFound:
		return errNotFound
	default:
		return fmt.Errorf("status %d", response.StatusCode)
	}
}

// decode reads reports up to the final one, and passes on only those that make sense.
func decode(stream io.Reader, receive func(*Report)) error {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxReportBytes)
	for number := 0; lines.Scan(); number++ {
		var report Report
		if err := json.Unmarshal(lines.Bytes(), &report); err != nil {
			return errors.Join(lines.Err(), err)
		}
		if err := report.validate(); err != nil {
			return err
		}
		if report.Number != number {
			return fmt.Errorf("report %d is missing", number)
		}
		receive(&report)
		if report.Scope == Final {
			return nil
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return io.ErrUnexpectedEOF
}

func (r *Report) validate() error {
	switch {
	case r.Instance == "" || r.Uptime < 0:
		return errors.New("report has no instance or uptime")
	case r.Scope != All && r.Scope != Changed && r.Scope != Urgent && r.Scope != Final:
		return fmt.Errorf("report has the unknown scope %.20q", r.Scope)
	case len(r.Routes) > MaxRoutes:
		return fmt.Errorf("report has %d routes; the limit is %d", len(r.Routes), MaxRoutes)
	}
	for i := range r.Routes {
		s := &r.Routes[i]
		if len(s.Namespace)+len(s.Name) > maxKeyBytes || s.Held < 0 || s.Held > s.Open || s.Open > openMask || s.Wake < 0 {
			return fmt.Errorf("report has an impossible sample for %.80q", s.Key())
		}
	}
	return nil
}
