package telemetry

import (
	"strconv"
	"time"

	"rouse.example/rouse/interceptor/admit"
)

type metricKind string

const (
	counter      metricKind = "counter"
	gauge        metricKind = "gauge"
	distribution metricKind = "histogram"
)

// family is one metric under its two names.
type family struct {
	prometheus, otel string
	kind             metricKind
	// seconds says that the values are times, and not counts.
	seconds bool
	help    string
	// ofRoute or ofProcess passes the present values to a sink.
	ofRoute   func(*snapshot, sink)
	ofProcess func(*Telemetry, sink)
}

// sink takes the values of a family. The labels add to the route's.
type sink interface {
	number(value float64, labels labels)
	histogram(h *histogram, labels labels)
}

// labels end at the first without a name. They are an array so that passing them allocates nothing.
type labels [3]struct{ name, value string }

var coldStartOutcomes = [...]string{admit.ColdReady: "ready", admit.ColdTimeout: "timeout", admit.ColdCancelled: "cancelled"}

func (k requestKind) labels() labels {
	return labels{{"code", strconv.Itoa(int(k.code))}, {"cold_start", strconv.FormatBool(k.cold)}, {"method", methods[k.method]}}
}

// always makes a family with one series for every route. A series that is there
// from the start lets increase() see the first event too.
func always(value func(*snapshot) float64) func(*snapshot, sink) {
	return func(s *snapshot, out sink) {
		if s.state != nil {
			out.number(value(s), labels{})
		}
	}
}

var families = []family{
	{
		prometheus: "interceptor_request_count_total", otel: "interceptor.request.count", kind: counter,
		help: "Requests that have ended. Code 499 is a client that left before its answer.",
		ofRoute: func(s *snapshot, out sink) {
			for _, e := range s.requests.all() {
				out.number(float64(e.value.count()), e.key.labels())
			}
		},
	},
	{
		prometheus: "interceptor_request_duration_seconds", otel: "interceptor.request.duration", kind: distribution, seconds: true,
		help: "Time from a request's head to the end of its response, waiting included.",
		ofRoute: func(s *snapshot, out sink) {
			for _, e := range s.requests.all() {
				out.histogram(e.value, e.key.labels())
			}
		},
	},
	{
		prometheus: "interceptor_request_concurrency", otel: "interceptor.request.concurrency", kind: gauge,
		help:    "Requests that are held or in flight.",
		ofRoute: always(func(s *snapshot) float64 { return float64(s.now.Open) }),
	},
	{
		prometheus: "interceptor_request_held", otel: "interceptor.request.held", kind: gauge,
		help:    "Requests that are waiting for a pod.",
		ofRoute: always(func(s *snapshot) float64 { return float64(s.now.Held) }),
	},
	{
		prometheus: "interceptor_request_errors_total", otel: "interceptor.request.errors", kind: counter,
		help:    "Requests that rouse answered with an error, or whose response broke off, by reason.",
		ofRoute: func(s *snapshot, out sink) { s.reasonCounts(out, true) },
	},
	{
		prometheus: "interceptor_request_diverted_total", otel: "interceptor.request.diverted", kind: counter,
		help:    "Requests that got a static response, a placeholder, the waiting page or the fallback, or whose client left.",
		ofRoute: func(s *snapshot, out sink) { s.reasonCounts(out, false) },
	},
	{
		prometheus: "interceptor_cold_start_rejections_total", otel: "interceptor.cold_start.rejections", kind: counter,
		help:    "Requests that there was no room to hold.",
		ofRoute: always(func(s *snapshot) float64 { return float64(s.rejections.Load()) }),
	},
	{
		prometheus: "interceptor_cold_start_duration_seconds", otel: "interceptor.cold_start.duration", kind: distribution, seconds: true,
		help: "Time that each request waited for a wake, by how the wait ended.",
		ofRoute: func(s *snapshot, out sink) {
			for _, e := range s.coldStarts.all() {
				out.histogram(e.value, labels{{"outcome", coldStartOutcomes[e.key]}})
			}
		},
	},
	{
		prometheus: "interceptor_wakes_total", otel: "interceptor.wakes", kind: counter,
		help: "Wakes from zero that this interceptor waited for.",
		ofRoute: always(func(s *snapshot) float64 {
			if h := s.wakes.find(struct{}{}); h != nil {
				return float64(h.count())
			}
			return 0
		}),
	},
	{
		prometheus: "interceptor_wake_duration_seconds", otel: "interceptor.wake.duration", kind: distribution, seconds: true,
		help: "Time from the first request of a wake until a pod took connections.",
		ofRoute: func(s *snapshot, out sink) {
			for _, e := range s.wakes.all() {
				out.histogram(e.value, labels{})
			}
		},
	},
	{
		prometheus: "interceptor_last_wake_seconds", otel: "interceptor.last_wake", kind: gauge, seconds: true,
		help: "Duration of the latest wake.",
		ofRoute: func(s *snapshot, out sink) {
			if took := time.Duration(s.lastWake.Load()); took > 0 {
				out.number(took.Seconds(), labels{})
			}
		},
	},
	{
		prometheus: "interceptor_waking_seconds", otel: "interceptor.waking", kind: gauge, seconds: true,
		help:    "Age of the wake under way, or 0. A high value is a stuck wake.",
		ofRoute: always(func(s *snapshot) float64 { return s.now.Waking.Seconds() }),
	},
	{
		prometheus: "interceptor_asleep_seconds_total", otel: "interceptor.asleep", kind: counter, seconds: true,
		help:    "Time in which the route had no pod and nobody asked for one.",
		ofRoute: always(func(s *snapshot) float64 { return s.now.Asleep.Seconds() }),
	},
	{
		prometheus: "interceptor_handoffs_total", otel: "interceptor.handoffs", kind: counter,
		help: "Connections that the relay passed to the slower, general HTTP front, by reason.",
		ofProcess: func(t *Telemetry, out sink) {
			for _, e := range t.handOffs.all() {
				out.number(float64(e.value.Load()), labels{{"reason", e.key}})
			}
		},
	},
}

func (s *routeStats) reasonCounts(out sink, errors bool) {
	for _, e := range s.reasons.all() {
		if e.key.IsError() == errors {
			out.number(float64(e.value.Load()), labels{{"reason", string(e.key)}})
		}
	}
}

// collect passes all of a family's values to a sink, and tells it first whose they are (nil: no route's).
func (f *family) collect(t *Telemetry, snapshots []snapshot, out sink, next func(*routeStats)) {
	if f.ofProcess != nil {
		next(nil)
		f.ofProcess(t, out)
		return
	}
	for i := range snapshots {
		next(snapshots[i].routeStats)
		f.ofRoute(&snapshots[i], out)
	}
}
