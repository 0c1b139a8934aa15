package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// producer gives the SDK the values that are kept anyway, so that a request pays nothing for OTLP.
type producer struct{ telemetry *Telemetry }

func (p producer) Produce(context.Context) ([]metricdata.ScopeMetrics, error) {
	scope := metricdata.ScopeMetrics{Scope: instrumentation.Scope{Name: scopeName}}
	snapshots, now := p.telemetry.snapshots(), time.Now()
	for i := range families {
		f := &families[i]
		points := &pointSink{seconds: f.seconds, started: p.telemetry.started, now: now}
		f.collect(p.telemetry, snapshots, points, points.next)
		if data := points.aggregation(f.kind); data != nil {
			m := metricdata.Metrics{Name: f.otel, Description: f.help, Data: data}
			if f.seconds {
				m.Unit = "s"
			}
			scope.Metrics = append(scope.Metrics, m)
		}
	}
	return []metricdata.ScopeMetrics{scope}, nil
}

var boundSeconds = func() (seconds []float64) {
	for _, bound := range bounds {
		seconds = append(seconds, bound.Seconds())
	}
	return seconds
}()

type pointSink struct {
	seconds      bool
	started, now time.Time
	route        *routeStats

	counts     []metricdata.DataPoint[int64]
	times      []metricdata.DataPoint[float64]
	histograms []metricdata.HistogramDataPoint[float64]
}

func (s *pointSink) next(stats *routeStats) {
	if s.route = stats; stats != nil {
		s.started = stats.started
	}
}

func (s *pointSink) attributes(labels labels) attribute.Set {
	all := make([]attribute.KeyValue, 0, len(labels)+2)
	if s.route != nil {
		all = append(all, attribute.String("route_name", s.route.key.Name), attribute.String("route_namespace", s.route.key.Namespace))
	}
	for _, label := range labels {
		if label.name != "" {
			all = append(all, attribute.String(label.name, label.value))
		}
	}
	return attribute.NewSet(all...)
}

func (s *pointSink) number(value float64, labels labels) {
	if s.seconds {
		s.times = append(s.times, metricdata.DataPoint[float64]{Attributes: s.attributes(labels), StartTime: s.started, Time: s.now, Value: value})
	} else {
		s.counts = append(s.counts, metricdata.DataPoint[int64]{Attributes: s.attributes(labels), StartTime: s.started, Time: s.now, Value: int64(value)})
	}
}

func (s *pointSink) histogram(h *histogram, labels labels) {
	point := metricdata.HistogramDataPoint[float64]{
		Attributes: s.attributes(labels), StartTime: s.started, Time: s.now,
		Bounds: boundSeconds, BucketCounts: make([]uint64, len(h.buckets)), Sum: h.seconds(),
	}
	for i := range h.buckets {
		point.BucketCounts[i] = h.buckets[i].Load()
		point.Count += point.BucketCounts[i]
	}
	s.histograms = append(s.histograms, point)
}

// aggregation returns what has been collected, or nil if that is nothing.
func (s *pointSink) aggregation(kind metricKind) metricdata.Aggregation {
	switch {
	case len(s.histograms) > 0:
		return metricdata.Histogram[float64]{Temporality: metricdata.CumulativeTemporality, DataPoints: s.histograms}
	case len(s.times) > 0:
		return aggregate(kind, s.times)
	case len(s.counts) > 0:
		return aggregate(kind, s.counts)
	}
	return nil
}

func aggregate[N int64 | float64](kind metricKind, points []metricdata.DataPoint[N]) metricdata.Aggregation {
	if kind == gauge {
		return metricdata.Gauge[N]{DataPoints: points}
	}
	return metricdata.Sum[N]{Temporality: metricdata.CumulativeTemporality, IsMonotonic: true, DataPoints: points}
}
