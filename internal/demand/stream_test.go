package demand

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/route"
)

func serveAdmin(t *testing.T, ms *Meters) *httptest.Server {
	t.Helper()
	mux := http.NewServeMux()
	ms.Register(mux)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server
}

func TestStreamCarriesReportsUntilTheFinalOne(t *testing.T) {
	ms := NewMeters()
	m := ms.Meter(shop)
	m.Begin(time.Now())
	m.Hold()
	var reports []*Report
	err := NewClient((&net.Dialer{}).DialContext).Follow(t.Context(), serveAdmin(t, ms).Listener.Addr().String(), func(r *Report) {
		if reports = append(reports, r); len(reports) == 1 {
			m.Refused()
			m.Release()
			m.Woke(time.Now(), time.Second)
			m.End(time.Now())
			ms.Close()
		}
	})
	require.NoError(t, err)
	require.Equal(t, All, reports[0].Scope)
	require.Equal(t, 1, reports[0].Routes[0].Held)
	require.Equal(t, Final, reports[len(reports)-1].Scope)
	sample := last(t, reports)
	require.Zero(t, sample.Open)
	require.Equal(t, time.Second, sample.Wake)
	require.EqualValues(t, 1, sample.Refusals)
}

func TestAddOnInterceptorIsPolled(t *testing.T) {
	polls := make(chan string, 2)
	polls <- `{"default/old":{"Concurrency":0,"RequestCount":70},"default/shop":{"Concurrency":0,"RequestCount":5}}`
	polls <- `{"default/old":{"Concurrency":0,"RequestCount":70},"default/shop":{"Concurrency":1,"RequestCount":7}}`
	addOn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/queue" || len(polls) == 0 {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, <-polls)
	}))
	defer addOn.Close()
	var reports []*Report
	err := NewClient((&net.Dialer{}).DialContext).Follow(t.Context(), addOn.Listener.Addr().String(), func(r *Report) {
		require.True(t, r.Polled)
		reports = append(reports, r)
	})
	require.EqualError(t, err, "GET /queue: status 404")
	require.Len(t, reports, 2)
	require.Equal(t, []Sample{{Namespace: "default", Name: "shop", Open: 1, Count: 2}}, samples(reports), "requests of the past wake nothing")
}

func TestClientGivesUpOnSilence(t *testing.T) {
	for name, answer := range map[string]string{
		"before the answer": "",
		"within the stream": "HTTP/1.1 200 OK\r\n\r\n" + `{"instance":"a","scope":"all"}` + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := NewClient(func(context.Context, string, string) (net.Conn, error) {
					near, far := net.Pipe()
					go func() {
						_, _ = far.Read(make([]byte, 4096))
						_, _ = io.WriteString(far, answer)
						_, _ = io.Copy(io.Discard, far)
					}()
					return near, nil
				})
				start := time.Now()
				require.ErrorIs(t, client.Follow(t.Context(), "frozen:9090", func(*Report) {}), errSilent)
				require.Equal(t, Silence, time.Since(start))
			})
		})
	}
}

func TestQueueHasTheAddOnsForm(t *testing.T) {
	ms := NewMeters()
	ms.Meter(route.Key{Namespace: "default", Name: "quiet"})
	m := ms.Meter(shop)
	m.Begin(time.Now())
	m.Begin(time.Now())
	m.End(time.Now())
	recorder := httptest.NewRecorder()
	serveAdmin(t, ms).Config.Handler.ServeHTTP(recorder, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/queue", nil))
	require.JSONEq(t,
		`{"default/shop":{"Concurrency":1,"RequestCount":2},"default/quiet":{"Concurrency":0,"RequestCount":0}}`,
		recorder.Body.String())
}

func TestDecodeRefusesNonsense(t *testing.T) {
	for name, line := range map[string]string{
		"not JSON":            "<html>",
		"no instance":         `{"scope":"final"}`,
		"a gap":               `{"instance":"a","scope":"final","number":1}`,
		"unknown scope":       `{"instance":"a","scope":"some"}`,
		"negative open":       `{"instance":"a","scope":"final","routes":[{"open":-1}]}`,
		"more held than open": `{"instance":"a","scope":"final","routes":[{"open":1,"held":2}]}`,
		"endless name":        `{"instance":"a","scope":"final","routes":[{"name":"` + strings.Repeat("x", 400) + `"}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			require.Error(t, decode(strings.NewReader(line+"\n"), func(*Report) { t.Error("the report was passed on") }))
		})
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"instance":"a","uptime":5,"scope":"all","routes":[{"namespace":"n","name":"r","open":2,"held":1,"count":3,"busy":9}]}
{"instance":"a","uptime":6,"number":1,"scope":"final","later":true}
`))
	f.Add([]byte(`{"instance":"a","scope":"urgent","routes":[{"gone":true},null]}`))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var final bool
		err := decode(bytes.NewReader(stream), func(r *Report) {
			require.False(t, final, "a report follows the final one")
			final = r.Scope == Final
			for _, s := range r.Routes {
				require.True(t, 0 <= s.Held && s.Held <= s.Open)
			}
			r.Number = 0
			line, err := json.Marshal(r)
			require.NoError(t, err)
			var again []byte
			_ = decode(bytes.NewReader(line), func(r *Report) { again, _ = json.Marshal(r) })
			require.Equal(t, line, again)
		})
		require.Equal(t, final, err == nil)
	})
}
