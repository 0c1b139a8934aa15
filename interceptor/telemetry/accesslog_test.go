package telemetry_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/admit/admittest"
	"rouse.example/rouse/interceptor/telemetry"
)

func TestAccessLogKeepsClientsTextAsTextAndLeavesOutCredentials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		f := newFixture(t, telemetry.Config{AccessLog: &out}, 1).wake()
		plain := admittest.New(http.MethodGet, "app0.test", "/a?b=c", "Referer", "https://r.test/", "User-Agent", "curl/8", "Cookie", "secret", "Authorization", "secret")
		plain.Backend = func(*admit.Attempt) admit.Result { return admit.Result{Status: 201, BodyBytes: 1234} }
		f.Serve(plain)
		f.Serve(admittest.New(http.MethodPost, "unknown.test", `/"x\`, "User-Agent", "a\" \"b\n\x1b[2J\xff"))
		absolute := admittest.New(http.MethodGet, "app0.test", "http://user:secret@app0.test/p")
		absolute.Request.Path = "/p"
		f.Serve(absolute)
		require.NoError(t, f.telemetry.Shutdown(t.Context()))

		assert.Equal(t, strings.ReplaceAll(`START "GET /a?b=c HTTP/1.1" 201 1234 "https://r.test/" "curl/8"
START "POST /\x22x\x5C HTTP/1.1" 404 10 "-" "a\x22 \x22b\x0A\x1B[2J\xFF"
START "GET /p HTTP/1.1" 200 0 "-" "-"
`, "START", "192.0.2.1 - - "+time.Now().Format("[02/Jan/2006:15:04:05 -0700]")), out.String())
	})
}

func TestAccessLogThatNobodyReadsStopsNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		f := newFixture(t, telemetry.Config{AccessLog: writer}, 1).wake()
		ex := get("User-Agent", strings.Repeat("x", 4000))
		for range 2000 {
			f.Serve(ex)
			time.Sleep(time.Millisecond)
		}
		go func() {
			assert.NoError(t, f.telemetry.Shutdown(t.Context()))
			writer.Close()
		}()
		kept, err := io.Copy(io.Discard, reader)
		require.NoError(t, err)
		assert.InDelta(t, 2<<20, kept, 100<<10)
	})
}
