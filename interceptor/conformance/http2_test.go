package conformance

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/route"
)

// crossing runs test for each pair of a client's and a backend's protocol.
func crossing(t *testing.T, test func(t *testing.T, r *rig, client *http.Client, backend protocol)) {
	t.Parallel()
	for _, client := range []protocol{h1, h2} {
		for _, backend := range []protocol{h1, h2} {
			modes := map[protocol][]mode{h1: allModes, h2: http2Modes}[client]
			t.Run(fmt.Sprint(client, " to ", backend), func(t *testing.T) {
				run(t, modes, func(t *testing.T, r *rig) { test(t, r, r.client(client), backend) })
			})
		}
	}
}

func TestMessagesCrossVersionsUnchanged(t *testing.T) {
	crossing(t, func(t *testing.T, r *rig, client *http.Client, backend protocol) {
		seen := make(chan *http.Request, 1)
		r.app("app", backend, func(w http.ResponseWriter, r *http.Request) {
			seen <- r
			w.Header()["Date"], w.Header()["Content-Type"] = nil, nil
			w.Header()["Set-Cookie"] = []string{"b=2", "a=1"}
			w.Header().Set("Content-Encoding", "gzip")
			w.WriteHeader(http.StatusTeapot)
			_, _ = io.WriteString(w, "<html>")
		})
		for i, target := range targets {
			request := newRequest(t, http.MethodGet, r.url("/"), nil)
			if request.URL.Opaque = target; strings.HasPrefix(target, "//") {
				request.URL.Opaque, request.URL.Path = "", target
			}
			request.Header = http.Header{"User-Agent": nil, "Accept": {"b", "a"}, "Cookie": {"a=1; b=2"}, "X-Empty": {""}}
			response, body := do(t, client, request)

			got := await(t, seen, "the request")
			require.Equal(t, backend == h2, got.ProtoMajor == 2)
			require.Equal(t, r.tls, got.TLS != nil)
			require.Equal(t, host+target, got.Host+got.RequestURI)
			require.Equal(t, http.Header{
				"Accept": {"b", "a"}, "Cookie": {"a=1; b=2"}, "X-Empty": {""},
				"X-Forwarded-For": {"127.0.0.1"}, "X-Forwarded-Host": {host}, "X-Forwarded-Proto": {r.scheme()},
			}, got.Header)
			require.Equal(t, "418 <html>", fmt.Sprint(response.StatusCode, " ", body))
			require.Equal(t, http.Header{
				"Set-Cookie": {"b=2", "a=1"}, "Content-Encoding": {"gzip"}, "Content-Length": {"6"},
				"X-Keda-Http-Cold-Start": {fmt.Sprint(r.asleep && i == 0)},
			}, response.Header)
		}
	})
}

func TestBodiesAndTrailersCrossVersions(t *testing.T) {
	crossing(t, func(t *testing.T, r *rig, client *http.Client, backend protocol) {
		r.app("app", backend, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", "X-Declared")
			echo(w, r)
			w.Header().Set("X-Declared", r.Trailer.Get("X-Sum"))
			w.Header().Set(http.TrailerPrefix+"X-Undeclared", "late")
		})
		body, upload := io.Pipe()
		defer upload.Close()
		request := newRequest(t, http.MethodPost, r.url("/"), body)
		request.Trailer = http.Header{"X-Sum": {"abc"}}
		response, err := client.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		require.Equal(t, http.Header{"X-Declared": nil}, response.Trailer)

		for _, piece := range []string{"a", strings.Repeat("b", 20<<10), "c"} {
			_, err = io.WriteString(upload, piece)
			require.NoError(t, err)
			got := make([]byte, len(piece))
			_, err = io.ReadFull(response.Body, got)
			require.NoError(t, err)
			require.Equal(t, piece, string(got))
		}
		upload.Close()
		rest, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Empty(t, rest)
		require.Equal(t, http.Header{"X-Declared": {"abc"}, "X-Undeclared": {"late"}}, response.Trailer)
	})
}

func TestBodilessResponsesCrossVersions(t *testing.T) {
	crossing(t, func(t *testing.T, r *rig, client *http.Client, backend protocol) {
		r.app("app", backend, func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "a.txt", time.Unix(1e9, 0), strings.NewReader("content"))
		})
		response, _ := do(t, client, newRequest(t, http.MethodHead, r.url("/"), nil))
		require.EqualValues(t, len("content"), response.ContentLength)
		request := newRequest(t, http.MethodGet, r.url("/"), nil)
		request.Header.Set("If-Modified-Since", response.Header.Get("Last-Modified"))
		response, _ = do(t, client, request)
		require.Equal(t, http.StatusNotModified, response.StatusCode)
	})
}

func TestInterimResponsesCrossVersions(t *testing.T) {
	crossing(t, func(t *testing.T, r *rig, client *http.Client, backend protocol) {
		r.app("app", backend, func(w http.ResponseWriter, r *http.Request) {
			for _, link := range []string{"</a>", "</b>"} {
				w.Header().Set("Link", link)
				w.WriteHeader(http.StatusEarlyHints)
			}
			w.Header().Del("Link")
			repeat(w, r)
		})
		var links []string
		request := newRequest(t, http.MethodPost, r.url("/"), strings.NewReader("body"))
		request.Header.Set("Expect", "100-continue")
		client.Transport.(*http.Transport).ExpectContinueTimeout = patience
		response, body := do(t, client, request.WithContext(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
				links = append(links, header["Link"]...)
				return nil
			},
		})))
		require.Equal(t, "body", body)
		require.Equal(t, []string{"</a>", "</b>"}, links)
		require.Empty(t, response.Header["Link"])
	})
}

func TestResponseCutShortIsAnErrorAcrossVersions(t *testing.T) {
	crossing(t, func(t *testing.T, r *rig, client *http.Client, backend protocol) {
		begun := make(chan struct{})
		r.app("app", backend, func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Content-Length"] = r.URL.Query()["length"]
			_, _ = io.WriteString(flushing{w}, "half")
			<-begun
			panic(http.ErrAbortHandler)
		})
		for _, query := range []string{"", "length=8"} {
			response, err := client.Get(r.url("/?" + query))
			require.NoError(t, err)
			begun <- struct{}{}
			_, err = io.ReadAll(response.Body)
			require.Error(t, err)
			response.Body.Close()
		}
	})
}

func TestEarlyAnswerCrossesVersions(t *testing.T) {
	crossing(t, func(t *testing.T, r *rig, client *http.Client, backend protocol) {
		r.app("app", backend, func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			w.Header().Set("Connection", "close")
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(flushing{w}, "no, ")
			time.Sleep(10 * glance) // so that the rest comes after rouse has stopped the upload
			_, _ = io.WriteString(w, "thanks")
		})
		body, upload := io.Pipe()
		defer upload.Close()
		response, text := do(t, client, newRequest(t, http.MethodPost, r.url("/"), body))
		require.Equal(t, "403 no, thanks", fmt.Sprint(response.StatusCode, " ", text))
	})
}

func TestCancellationCrossesVersions(t *testing.T) {
	crossing(t, func(t *testing.T, r *rig, client *http.Client, backend protocol) {
		r.route("app")
		arrived, cancelled := make(chan struct{}), make(chan struct{})
		_, pod := r.serve("app", backend, func(_ http.ResponseWriter, r *http.Request) {
			close(arrived)
			<-r.Context().Done()
			close(cancelled)
		})
		send := func() context.CancelFunc {
			ctx, cancel := context.WithCancel(t.Context())
			request := newRequest(t, http.MethodGet, r.url("/"), nil).WithContext(ctx)
			go func() { _, _ = client.Do(request) }()
			return cancel
		}

		cancel := send()
		r.awaitCounts("app", 1, 1)
		cancel()
		r.awaitCounts("app", 0, 0)

		r.ready("app", pod)
		cancel = send()
		await(t, arrived, "the request")
		cancel()
		await(t, cancelled, "its cancellation")
	})
}

func TestTimeoutsAcrossVersions(t *testing.T) {
	crossing(t, func(t *testing.T, r *rig, client *http.Client, backend protocol) {
		limit := 200 * time.Millisecond
		stall := func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); len(body) > 0 || r.URL.Path == "/stream" {
				_, _ = io.WriteString(flushing{w}, "begun")
			}
			<-r.Context().Done()
		}
		r.app("header", backend, stall, func(r *route.Route) { r.Timeouts.ResponseHeader = &limit })
		r.app("whole", backend, stall, func(r *route.Route) { r.Timeouts.Request = &limit })
		to := func(name, path string, body io.Reader) *http.Request {
			request := newRequest(t, http.MethodPost, r.url(path), body)
			request.Host = name + ".test"
			return request
		}

		response, _ := do(t, client, to("header", "/", nil))
		require.Equal(t, "504 response-timeout", fmt.Sprint(response.StatusCode, " ", response.Header.Get("X-Rouse-Reason")))
		response, _ = do(t, client, to("whole", "/", nil))
		require.Equal(t, http.StatusGatewayTimeout, response.StatusCode)

		// On a busy machine the limit may pass before the response has begun.
		if response, err := client.Do(to("whole", "/stream", nil)); err == nil {
			defer response.Body.Close()
			_, err = io.ReadAll(response.Body)
			require.True(t, err != nil || response.StatusCode == http.StatusGatewayTimeout)
		}

		// The wait for the head starts when the upload has ended.
		body, upload := io.Pipe()
		began := time.Now()
		time.AfterFunc(2*limit, func() { upload.Close() })
		response, _ = do(t, client, to("header", "/", body))
		require.Equal(t, http.StatusGatewayTimeout, response.StatusCode)
		require.GreaterOrEqual(t, time.Since(began), 3*limit)
	})
}

func TestHeldUploadsDoNotBlockTheirConnection(t *testing.T) {
	run(t, []mode{{}}, func(t *testing.T, r *rig) {
		const held = 40
		r.route("cold")
		r.app("app", h2, echo)
		client, body := r.client(h2), strings.Repeat("x", 100<<10)
		get(t, client, r.url("/"))
		for range held {
			request := newRequest(t, http.MethodPost, r.url("/"), strings.NewReader(body))
			request.Host = "cold.test"
			go func() { _, _ = client.Do(request) }()
		}
		r.awaitCounts("cold", held, held)
		_, got := do(t, client, newRequest(t, http.MethodPost, r.url("/"), strings.NewReader(body)))
		require.Equal(t, body, got)
	})
}

func TestMoreStreamsThanOneBackendConnectionTakes(t *testing.T) {
	run(t, []mode{{}, {asleep: true}}, func(t *testing.T, r *rig) {
		const streams = 600 // net/http's server allows 250
		arrived, release, results := make(chan struct{}, streams), make(chan struct{}), make(chan error, streams)
		r.app("app", h2, func(http.ResponseWriter, *http.Request) {
			arrived <- struct{}{}
			<-release
		})
		client := r.client(h2)
		_, err := client.Head(r.scheme() + "://unknown.test/")
		require.NoError(t, err)
		for range streams {
			go func() {
				response, err := client.Post(r.url("/"), "text/plain", strings.NewReader("body"))
				if err == nil && response.StatusCode != http.StatusOK {
					err = fmt.Errorf("status %d", response.StatusCode)
				}
				results <- err
			}()
		}
		for range streams {
			await(t, arrived, "all requests to be open at once")
		}
		close(release)
		for range streams {
			require.NoError(t, await(t, results, "the responses"))
		}
	})
}
