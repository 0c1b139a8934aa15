package telemetry_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/admit/admittest"
	"rouse.example/rouse/interceptor/telemetry"
	"rouse.example/rouse/internal/route"
)

// scrape returns the interceptor's series, after Prometheus's parser has accepted the page.
func (f *fixture) scrape(t *testing.T) map[string]string {
	t.Helper()
	request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.Header.Set("Accept-Encoding", "gzip")
	f.telemetry.ServeHTTP(response, request)
	unzipped, err := gzip.NewReader(response.Body)
	require.NoError(t, err)
	page, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(page))
	require.NoError(t, err)
	require.Contains(t, families, "go_goroutines")

	series := map[string]string{}
	for line := range strings.Lines(string(page)) {
		if rest, ok := strings.CutPrefix(line, "interceptor_"); ok {
			name, value, _ := strings.Cut(strings.TrimSpace(rest), " ")
			name = strings.Replace(name, `route_name="app0",route_namespace="ns"`, "APP", 1)
			require.NotContains(t, series, name)
			series[name] = value
		}
	}
	return series
}

func TestMetricsTellTheStoryOfAWake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, telemetry.Config{}, 1)
		time.Sleep(time.Hour)
		leaver := get()
		go f.Serve(leaver)
		go f.Serve(get())
		time.Sleep(time.Second)
		f.Serve(get())
		leaver.HangUp()
		time.Sleep(time.Second)
		assert.Subset(t, f.scrape(t), map[string]string{
			`request_concurrency{APP}`:                                           "1",
			`request_held{APP}`:                                                  "1",
			`waking_seconds{APP}`:                                                "2",
			`wakes_total{APP}`:                                                   "0",
			`cold_start_rejections_total{APP}`:                                   "1",
			`request_errors_total{reason="too-many-held",APP}`:                   "1",
			`request_diverted_total{reason="client-left",APP}`:                   "1",
			`request_count_total{code="499",cold_start="true",method="GET",APP}`: "1",
			`cold_start_duration_seconds_sum{outcome="cancelled",APP}`:           "1",
		})

		f.wake()
		time.Sleep(time.Minute)
		f.Serve(admittest.New("BREW", "app0.test", "/"))
		f.Serve(admittest.New(http.MethodGet, "unknown.test", "/"))
		f.Refuse(admit.HeadTooLarge, nil)
		f.HandedOff("upgrade")
		assert.Subset(t, f.scrape(t), map[string]string{
			`request_concurrency{APP}`:                               "0",
			`waking_seconds{APP}`:                                    "0",
			`asleep_seconds_total{APP}`:                              "3600",
			`wakes_total{APP}`:                                       "1",
			`last_wake_seconds{APP}`:                                 "2",
			`wake_duration_seconds_sum{APP}`:                         "2",
			`cold_start_duration_seconds_count{outcome="ready",APP}`: "1",
			`request_duration_seconds_bucket{code="200",cold_start="true",method="GET",APP,le="1"}`:            "0",
			`request_duration_seconds_bucket{code="200",cold_start="true",method="GET",APP,le="2.5"}`:          "1",
			`request_duration_seconds_bucket{code="200",cold_start="true",method="GET",APP,le="+Inf"}`:         "1",
			`request_count_total{code="200",cold_start="false",method="_OTHER",APP}`:                           "1",
			`request_count_total{code="404",cold_start="false",method="GET",route_name="",route_namespace=""}`: "1",
			`request_errors_total{reason="head-too-large",route_name="",route_namespace=""}`:                   "1",
			`handoffs_total{reason="upgrade"}`: "1",
		})
	})
}

func TestPageIsCompressedOnlyIfTheScraperAcceptsThat(t *testing.T) {
	f := newFixture(t, telemetry.Config{}, 1)
	for accepted, want := range map[string]string{"": "", "identity": "", "gzip;q=0": "", "gzip": "gzip", "zstd, GZIP": "gzip"} {
		request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		request.Header.Set("Accept-Encoding", accepted)
		f.telemetry.ServeHTTP(response, request)
		assert.Equal(t, want, response.Header().Get("Content-Encoding"), accepted)
		assert.Equal(t, want == "", strings.HasPrefix(response.Body.String(), "# HELP"), accepted)
	}
}

func TestLabelsStayText(t *testing.T) {
	const text = "a\"} 1\n\\n é\\"
	f := newFixture(t, telemetry.Config{}, 0)
	f.telemetry.Observe(route.Key{Namespace: text, Name: text}, nil).Finished(nil, &admit.Record{Reason: text})
	response := httptest.NewRecorder()
	f.telemetry.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))

	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	require.NoError(t, err)
	series := families["interceptor_request_errors_total"].GetMetric()
	require.Len(t, series, 1)
	require.Len(t, series[0].GetLabel(), 3)
	for _, label := range series[0].GetLabel() {
		assert.Equal(t, text, label.GetValue())
	}
}

func TestClientsCannotAddSeries(t *testing.T) {
	f := newFixture(t, telemetry.Config{}, 1).wake()
	send := func(from, to int) {
		for i := from; i < to; i++ {
			n := strconv.Itoa(i)
			f.Serve(admittest.New("M"+n, n+".app0.test", "/"+n))
			f.Serve(admittest.New("M"+n, n+".unknown.test", "/"+n))
		}
	}
	send(0, 100)
	before := len(f.scrape(t))
	send(100, 10_000)
	assert.Len(t, f.scrape(t), before)
}

func TestAnAppsStatusCodesAddBoundedSeries(t *testing.T) {
	f := newFixture(t, telemetry.Config{}, 1).wake()
	for code := 200; code < 1000; code++ {
		ex := get()
		ex.Backend = func(*admit.Attempt) admit.Result { return admit.Result{Status: code} }
		f.Serve(ex)
	}
	kinds, requests := 0, 0
	for name, value := range f.scrape(t) {
		if strings.HasPrefix(name, "request_count_total") {
			n, _ := strconv.Atoi(value)
			kinds, requests = kinds+1, requests+n
		}
	}
	assert.Equal(t, 107, kinds)
	assert.Equal(t, 800, requests)
}

func TestSeriesOutliveAnEditButNotADeletion(t *testing.T) {
	f := newFixture(t, telemetry.Config{}, 1).wake()
	f.Serve(get())
	f.setRoutes(1)
	assert.Equal(t, "1", f.scrape(t)[`request_count_total{code="200",cold_start="false",method="GET",APP}`])

	inFlight := get()
	inFlight.Backend = func(*admit.Attempt) admit.Result {
		f.setRoutes(0)
		return admit.Result{Status: http.StatusOK}
	}
	f.Serve(inFlight)
	assert.Empty(t, f.scrape(t))
}

type discard struct{ http.ResponseWriter }

func (discard) Write(p []byte) (int, error) { return len(p), nil }

// BenchmarkScrape has had a request on every route.
func BenchmarkScrape(b *testing.B) {
	for _, routes := range []int{10, 5000} {
		for _, encoding := range []string{"identity", "gzip"} {
			b.Run(fmt.Sprintf("routes=%d/%s", routes, encoding), func(b *testing.B) {
				f := newFixture(b, telemetry.Config{}, routes).wake()
				for i := range routes {
					f.Serve(admittest.New(http.MethodGet, "app"+strconv.Itoa(i)+".test", "/"))
				}
				request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
				request.Header.Set("Accept-Encoding", encoding)
				b.ReportAllocs()
				for b.Loop() {
					f.telemetry.ServeHTTP(discard{httptest.NewRecorder()}, request)
				}
			})
		}
	}
}
