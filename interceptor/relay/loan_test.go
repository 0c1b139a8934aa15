package relay

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/http1"
)

const chunkedPost = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"

func loanOf(r *http.Request) *Loan { return r.Context().Value(connKey{}).(*Loan) }

func TestRelayRefusesInPlaceOfNetHTTP(t *testing.T) {
	overBoth(t, func(_ *testing.T, f *fixture) {
		f.start().dial().send("GET / HTTP/1.1\r\nX-No-Host: 1\r\n\r\n" + get).expectRefusal(admit.MalformedRequest)
	})
}

func TestConnectionReturnsToTheRelayAfterAnOddRequest(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		f.general = func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, chunkedPost, string(loanOf(r).Head()))
			assert.Equal(t, f.secure, loanOf(r).TLS())
			body, _ := io.ReadAll(r.Body)
			_, _ = w.Write(append(body, r.Trailer.Get("X")...))
		}
		client, backend := f.start().exchange(chunkedPost + "1\r\na\r\n0\r\nX: b\r\n\r\n" + get)
		_, body := client.response()
		assert.Equal(t, "ab", body)
		assert.Equal(t, "chunked", await(t, f.handOffs))
		backend.send(hello)
		client.expect(hello)
		assert.Empty(t, f.handOffs)
	})
}

func TestAmbiguousRequestsReachNeitherFront(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		f.start()
		for _, request := range []string{
			"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
			"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\nContent-Length: 0\r\n\r\n",
			"GET /\r\n\r\n",
		} {
			f.dial().send(request + get).expectRefusal(admit.MalformedRequest)
		}
		assert.Empty(t, f.handOffs)
		assert.Empty(t, f.results)
	})
}

func TestFailedBodyEndsALentConnection(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		failures := make(chan error, 1)
		f.options.StallTimeout = 200 * time.Millisecond
		f.general = func(w http.ResponseWriter, r *http.Request) {
			// In full duplex, net/http would go on to read the next request.
			assert.NoError(t, http.NewResponseController(w).EnableFullDuplex())
			_, err := io.ReadAll(r.Body)
			failures <- err
		}
		f.start()
		for rest, want := range map[string]error{"1\r\naXX" + get: http1.ErrFraming, "1\r\n": os.ErrDeadlineExceeded} {
			client := f.dial().send(chunkedPost + rest)
			require.ErrorIs(t, await(t, failures), want)
			client.response()
			client.expectEnd()
		}
		assert.Empty(t, f.results)
	})
}

func TestLentRequestSeesAHangUp(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		gone := make(chan bool, 1)
		f.options.HandOffAll = true
		f.general = func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			gone <- loanOf(r).HungUp()
		}
		require.NoError(t, f.start().dial().send(get).tcp.CloseWrite())
		assert.True(t, await(t, gone))
	})
}

func TestHijackedLoanCarriesAnotherProtocol(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		f.general = func(w http.ResponseWriter, _ *http.Request) {
			conn, buffered, err := http.NewResponseController(w).Hijack()
			if assert.NoError(t, err) {
				_, _ = io.Copy(conn, buffered.Reader)
				_, _ = io.WriteString(conn, "bye")
				conn.Close()
			}
		}
		client := f.start().dial().send("GET / HTTP/1.1\r\nHost: a\r\nUpgrade: echo\r\n\r\nearly").expect("early")
		client.send(get).expect(get)
		require.NoError(t, client.Conn.(interface{ CloseWrite() error }).CloseWrite())
		client.expect("bye").expectEnd()
	})
}

func TestHTTP2IsHandedOver(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		f.general = func(_ http.ResponseWriter, r *http.Request) { assert.Equal(t, f.secure, r.TLS != nil) }
		transport := &http.Transport{Protocols: new(http.Protocols), TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
		defer transport.CloseIdleConnections()
		response, err := (&http.Client{Transport: transport}).Get(map[bool]string{false: "http://", true: "https://"}[f.secure] + f.start().address)
		require.NoError(t, err)
		defer response.Body.Close()
		assert.Equal(t, "HTTP/2.0", response.Proto)
		assert.Equal(t, "http2", await(t, f.handOffs))
	})
}

// echoExchange stands in for the general front, and answers with the request's body.
type echoExchange struct {
	admit.Exchange
	w http.ResponseWriter
	r *http.Request
}

func (e echoExchange) Forward(*admit.Attempt) admit.Result {
	body, err := io.ReadAll(e.r.Body)
	_, _ = e.w.Write(body)
	return admit.Result{Status: http.StatusOK, Err: err}
}

func TestRequestForAnH2CBackendMovesToTheGeneralFront(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		f.attempt.H2C = true
		client := f.start().dial().send(post(2) + "ab" + post(1) + "c")
		for _, want := range []string{"ab", "c"} {
			_, body := client.response()
			assert.Equal(t, want, body)
			f.expectOutcome(admit.Completed)
		}
	})
}
