package harness

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Load is steady traffic of numbered requests.
type Load struct {
	Host    string
	Target  string        // path and query; "" means "/"
	Clients int           // each sends one request at a time; 0 means 1
	Pause   time.Duration // between a client's requests; 0 means 20 ms
	Posts   bool          // every second request is a POST
}

// Traffic is a Load that is being sent.
type Traffic struct {
	stop    context.CancelFunc
	clients sync.WaitGroup

	mu     sync.Mutex
	report Report
}

// Report is what the clients of a Load saw. A request's ID is its method, a dash and a number.
type Report struct {
	Answered []string         // IDs of requests that got a complete 200
	Failed   map[string]error // the others, by ID
	Pods     map[string]int   // answers by pod
	Cold     int              // answers that waited for a wake
}

var lastRequestNumber atomic.Int64

// Send starts a load. It runs until Stop or the end of the test.
func (c *Client) Send(load Load) *Traffic {
	ctx, stop := context.WithCancel(c.env.T.Context())
	t := &Traffic{stop: stop, report: Report{Failed: map[string]error{}, Pods: map[string]int{}}}
	c.env.T.Cleanup(t.clients.Wait)
	for range max(load.Clients, 1) {
		t.clients.Go(func() {
			for post := false; ctx.Err() == nil; post = load.Posts && !post {
				method, body := http.MethodGet, io.Reader(nil)
				if post {
					method, body = http.MethodPost, strings.NewReader("an order that must not be placed twice")
				}
				id := fmt.Sprintf("%s-%d", method, lastRequestNumber.Add(1))
				request := c.Request(method, load.Host, cmp.Or(load.Target, "/"), body)
				request.Header.Set("X-Request-Id", id)
				t.record(id, c.Do(request))
				time.Sleep(cmp.Or(load.Pause, 20*time.Millisecond))
			}
		})
	}
	return t
}

func (t *Traffic) record(id string, response Response) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := response.Check(); err != nil {
		t.report.Failed[id] = fmt.Errorf("at %s: %w", time.Now().Format("15:04:05.000"), err)
		return
	}
	t.report.Answered = append(t.report.Answered, id)
	t.report.Pods[response.Pod]++
	if response.Cold {
		t.report.Cold++
	}
}

// Report returns the results so far.
func (t *Traffic) Report() Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.report
	return Report{Answered: slices.Clip(r.Answered), Failed: maps.Clone(r.Failed), Pods: maps.Clone(r.Pods), Cold: r.Cold}
}

// Stop lets open requests finish and returns the results.
func (t *Traffic) Stop() Report {
	t.stop()
	t.clients.Wait()
	return t.Report()
}

// WaitAnswers waits until the traffic has had n more answers.
func (e *Env) WaitAnswers(t *Traffic, n int) {
	e.T.Helper()
	want := len(t.Report().Answered) + n
	e.Eventually("traffic to flow", func() error {
		if r := t.Report(); len(r.Answered) < want {
			return fmt.Errorf("%d of %d answers; failures: %.500s", len(r.Answered), want, fmt.Sprint(r.Failed))
		}
		return nil
	})
}
