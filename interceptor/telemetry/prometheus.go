package telemetry

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"
	"golang.org/x/net/http/httpguts"

	"rouse.example/rouse/internal/route"
)

func runtimeMetrics() prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// ServeHTTP writes the metrics in Prometheus's text format. The routes' series
// are streamed: a registry would first build all of them in memory, which for
// thousands of routes is more than the interceptor otherwise needs.
func (t *Telemetry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	w.Header().Set("Vary", "Accept-Encoding")
	var body io.Writer = w
	// A gzip with a weight, which may be a refusal, does not match and gets plain text.
	if httpguts.HeaderValuesContainsToken(r.Header["Accept-Encoding"], "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
		defer compressed.Close()
		body = compressed
	}
	// A failed write means that the scraper has left, and there is nobody to tell.
	page := &textSink{out: bufio.NewWriterSize(body, 32<<10)}
	defer page.out.Flush()

	snapshots := t.snapshots()
	for i := range families {
		f := &families[i]
		page.name = f.prometheus
		fmt.Fprintf(page.out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", f.prometheus, f.help, f.kind)
		f.collect(t, snapshots, page, page.next)
	}
	gathered, _ := t.runtime.Gather() // It returns all that it could gather.
	for _, family := range gathered {
		_, _ = expfmt.MetricFamilyToText(page.out, family)
	}
}

var escapeLabel = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace

func routeLabels(key route.Key) string {
	return `route_name="` + escapeLabel(key.Name) + `",route_namespace="` + escapeLabel(key.Namespace) + `"`
}

// bucketEnds are what closes each bucket's labels.
var bucketEnds = func() (ends [len(bounds) + 1]string) {
	for i, bound := range bounds {
		ends[i] = `,le="` + strconv.FormatFloat(bound.Seconds(), 'g', -1, 64) + `"} `
	}
	ends[len(bounds)] = `,le="+Inf"} `
	return ends
}()

type textSink struct {
	out          *bufio.Writer
	name, route  string
	labels, line []byte
}

func (s *textSink) next(stats *routeStats) {
	if s.route = ""; stats != nil {
		s.route = stats.labels
	}
}

func (s *textSink) number(value float64, labels labels) {
	s.setLabels(labels)
	s.writeFloat("", value)
}

func (s *textSink) histogram(h *histogram, labels labels) {
	s.setLabels(labels)
	var count uint64
	for i := range h.buckets {
		count += h.buckets[i].Load()
		s.write(strconv.AppendUint(s.begin("_bucket", bucketEnds[i]), count, 10))
	}
	s.writeFloat("_sum", h.seconds())
	s.write(strconv.AppendUint(s.begin("_count", "} "), count, 10))
}

func (s *textSink) setLabels(labels labels) {
	s.labels = s.labels[:0]
	for _, label := range labels {
		if label.name != "" {
			s.labels = append(append(s.labels, label.name...), `="`...)
			s.labels = append(append(s.labels, escapeLabel(label.value)...), `",`...)
		}
	}
	if s.labels = append(s.labels, s.route...); s.route == "" {
		s.labels = s.labels[:len(s.labels)-len(",")]
	}
}

func (s *textSink) begin(suffix, end string) []byte {
	line := append(append(append(s.line[:0], s.name...), suffix...), '{')
	return append(append(line, s.labels...), end...)
}

func (s *textSink) writeFloat(suffix string, value float64) {
	s.write(strconv.AppendFloat(s.begin(suffix, "} "), value, 'f', -1, 64))
}

func (s *textSink) write(line []byte) {
	s.line = append(line, '\n') //nolint:gocritic // line is s.line, grown.
	_, _ = s.out.Write(s.line)
}
