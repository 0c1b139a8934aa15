package demand

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"
)

// queuePath is where the KEDA HTTP add-on's scaler polls its interceptors. rouse
// speaks both sides, as either scaler meets both interceptors during an upgrade.
const queuePath = "/queue"

// queueEntry is one route's counts.
type queueEntry struct {
	Concurrency  int    `json:"Concurrency"`
	RequestCount uint64 `json:"RequestCount"`
}

func (ms *Meters) serveQueue(w http.ResponseWriter, _ *http.Request) {
	ms.mu.Lock()
	queue := make(map[string]queueEntry, len(ms.byKey))
	for key, m := range ms.byKey {
		if open := m.Open(); open > 0 || !m.retired {
			queue[key.String()] = queueEntry{Concurrency: open, RequestCount: m.count.Load()}
		}
	}
	ms.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(queue) // It fails only if the client has left.
}

// queueReader turns the polls of one add-on interceptor into reports.
type queueReader struct {
	instance string
	started  time.Time
	uptime   time.Duration
	routes   map[string]polled
}

// polled is a route at the last poll. The sample counts from the first poll, as
// nothing says when the requests before it came.
type polled struct {
	requests uint64
	sample   Sample
}

func newQueueReader() *queueReader { return &queueReader{instance: rand.Text(), started: time.Now()} }

func (q *queueReader) read(body io.Reader) (*Report, error) {
	var queue map[string]queueEntry
	if err := json.NewDecoder(io.LimitReader(body, maxReportBytes)).Decode(&queue); err != nil {
		return nil, err
	}
	report := &Report{Instance: q.instance, Uptime: time.Since(q.started), Scope: All, Polled: true}
	routes := make(map[string]polled, len(queue))
	for key, entry := range queue {
		last := q.routes[key]
		sample := last.sample
		sample.Namespace, sample.Name, _ = strings.Cut(key, "/")
		sample.Busy += time.Duration(sample.Open) * (report.Uptime - q.uptime)
		sample.Open = max(0, entry.Concurrency)
		if q.routes != nil && entry.RequestCount > last.requests {
			sample.Count += entry.RequestCount - last.requests
		}
		routes[key] = polled{entry.RequestCount, sample}
		if sample.Open > 0 || sample.Count > 0 {
			report.Routes = append(report.Routes, sample)
		}
	}
	q.routes, q.uptime = routes, report.Uptime
	return report, report.validate()
}
