package relay

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/internal/route"
)

func post(length int) string {
	return fmt.Sprintf("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n", length)
}

func TestPipelinedRequestsShareOneBackendConnection(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		f.attempt.Replayable = true
		f.attempt.AddToResponse = []route.Field{{Name: "X-Added", Value: "1"}}
		client, backend := f.start().exchange(post(3) + "abc\r\nHEAD /2 HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
		backend.expect("abc").send(hello)
		client.expect("HTTP/1.1 200 OK\r\nContent-Length: 5\r\nX-Added: 1\r\n\r\nhello")
		assert.Equal(t, admit.Result{Status: 200, BodyBytes: 5, BodyInHand: true}, f.expectOutcome(admit.Completed))

		proto := map[bool]string{false: "http", true: "https"}[f.secure]
		backend.expect("HEAD /2 HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Host: a\r\nX-Forwarded-Proto: " + proto + "\r\n\r\n")
		backend.send("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n")
		client.expect("HTTP/1.1 200 OK\r\nContent-Length: 5\r\nX-Added: 1\r\nConnection: close\r\n\r\n").expectEnd()
		assert.True(t, f.expectOutcome(admit.Completed).Reused)
	})
}

func TestEachPieceOfAResponseIsPassedOnAtOnce(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		client, backend := f.start().exchange(get)
		for _, piece := range []string{
			"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
			"2;x=y\r\na", "b\r\n1", "\r\nc\r\n0\r\n", "X-Sum: 1\r\n\r\n",
		} {
			backend.send(piece)
			client.expect(piece)
		}
		assert.EqualValues(t, 3, f.expectOutcome(admit.Completed).BodyBytes)
	})
}

func TestBodyThatEndsAtCloseIsChunked(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		client, backend := f.start().exchange(get)
		backend.send("HTTP/1.0 200 OK\r\n\r\nab")
		client.expect("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n")
		backend.send("c").Close()
		client.expect("1\r\nc\r\n0\r\n\r\n")
		f.expectOutcome(admit.Completed)
	})
}

func TestResponseCutShortIsAnError(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		f.start()
		for _, test := range []struct {
			rest  string
			reset bool
		}{
			{rest: "Content-Length: 5\r\n\r\nhell"},
			{rest: "Content-Length: 500000\r\n\r\nhell"},
			{rest: "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n"},
			{rest: "Transfer-Encoding: chunked\r\n\r\n1\r\nab\r\n0\r\n\r\n"},
			{rest: "\r\nuntil close", reset: true},
		} {
			client, backend := f.exchange(get)
			backend.send("HTTP/1.1 200 OK\r\n" + test.rest)
			response, err := http.ReadResponse(client.reader, nil)
			require.NoError(t, err)
			if test.reset {
				require.NoError(t, backend.tcp.SetLinger(0))
			}
			backend.tcp.Close()
			_, err = io.ReadAll(response.Body)
			require.ErrorIs(t, err, io.ErrUnexpectedEOF, "%q", test.rest)
			f.expectOutcome(admit.CutShort)
		}
	})
}

func TestFailuresBeforeTheResponse(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		f.start()
		for sent, want := range map[string]admit.Outcome{
			"":                        admit.NoResponse,
			"HTTP/1.1 200":            admit.BadResponse,
			"SSH-2.0-OpenSSH\r\n\r\n": admit.BadResponse,
			"HTTP/1.1 101 Switching Protocols\r\n\r\n": admit.BadResponse,
		} {
			client, backend := f.exchange(post(2) + "ab")
			backend.expect("ab").send(sent).Close()
			assert.False(t, client.expectStatus(http.StatusBadGateway).Close)
			assert.True(t, f.expectOutcome(want).BodyInHand)
		}

		client, backend := f.exchange(get)
		backend.send("HTTP/1.1 200 OK\r\nX: ").flood()
		client.expectStatus(http.StatusBadGateway)
		f.expectOutcome(admit.BadResponse)

		f.backend.Close()
		client.send(get).expectStatus(http.StatusBadGateway)
		f.expectOutcome(admit.NotSent)
	})
}

func TestBodyInHandIsSentAgainWhole(t *testing.T) {
	overBoth(t, func(_ *testing.T, f *fixture) {
		f.serve = func(exchange admit.Exchange) {
			exchange.Forward(&f.attempt)
			f.forward(exchange)
		}
		client, backend := f.start().exchange(post(2) + "ab")
		backend.expect("ab").Close()
		f.accept().expect("ab").send(hello)
		client.expect(hello)
	})
}

func TestBytesAfterAResponseReachNobody(t *testing.T) {
	overBoth(t, func(_ *testing.T, f *fixture) {
		const stray = "HTTP/1.1 408 Stale\r\nContent-Length: 0\r\n\r\n"
		client, backend := f.start().exchange(get)
		backend.send(hello + stray)
		client.expect(hello).send(get)
		f.accept().send(hello)
		client.expect(hello)
	})
}

func TestTimeouts(t *testing.T) {
	for name, test := range map[string]struct {
		attempt func() admit.Attempt
		request string
	}{
		"short header timeout": {func() admit.Attempt { return admit.Attempt{HeaderTimeout: watchAfter / 5} }, get},
		"long header timeout":  {func() admit.Attempt { return admit.Attempt{HeaderTimeout: watchAfter * 2} }, get},
		"deadline in upload":   {func() admit.Attempt { return admit.Attempt{Deadline: time.Now().Add(time.Second)} }, post(5)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := &fixture{t: t, attempt: test.attempt()}
			f.start().dial().send(test.request).expectStatus(http.StatusBadGateway)
			f.expectOutcome(admit.TimedOut)
		})
	}
}

func TestHeaderTimeoutCountsFromTheEndOfTheUpload(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		f.attempt.HeaderTimeout = 20 * time.Millisecond
		client, backend := f.start().exchange(post(2) + "a")
		time.Sleep(5 * f.attempt.HeaderTimeout)
		client.send("b")
		backend.expect("ab")
		client.expectStatus(http.StatusBadGateway)
		assert.False(t, f.expectOutcome(admit.TimedOut).BodyInHand)
	})
}

func TestDeadlineCutsAStream(t *testing.T) {
	t.Parallel()
	f := &fixture{t: t, attempt: admit.Attempt{Deadline: time.Now().Add(2 * time.Second)}}
	_, backend := f.start().exchange(get)
	backend.send("HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n").flood()
	f.expectOutcome(admit.CutShort)
}

func TestLargeBodiesFlowBothWaysAtOnce(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		const size = 24 << 20 // more than the sockets hold
		f.attempt.Replayable = true
		client, backend := f.start().exchange(post(size))
		go func() {
			_, _ = fmt.Fprintf(backend, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", size)
			_, _ = io.CopyN(backend, backend.reader, size)
		}()
		sent, received := sha256.New(), sha256.New()
		uploaded := make(chan error)
		go func() {
			_, err := io.CopyN(io.MultiWriter(sent, client), rand.NewChaCha8([32]byte{}), size)
			uploaded <- err
		}()
		client.head()
		_, err := io.CopyN(received, client.reader, size)
		require.NoError(t, err)
		require.NoError(t, await(t, uploaded))
		assert.Equal(t, sent.Sum(nil), received.Sum(nil))
		assert.EqualValues(t, size, f.expectOutcome(admit.Completed).BodyBytes)

		client.send(get)
		assert.True(t, strings.HasPrefix(backend.head(), "GET / "), "both connections are used again")
	})
}

func TestEarlyRefusalReachesAClientThatKeepsSending(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		client, backend := f.start().exchange(post(1 << 40))
		client.flood()
		backend.send("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
		assert.True(t, client.expectStatus(http.StatusRequestEntityTooLarge).Close)
		f.expectOutcome(admit.Completed)
		client.expectEnd()
	})
}

func TestUploadGoesOnAfterAnEarlySuccess(t *testing.T) {
	overBoth(t, func(_ *testing.T, f *fixture) {
		client, backend := f.start().exchange(post(2))
		backend.send(hello)
		client.expect(hello).send("ab")
		backend.expect("ab")
		f.expectOutcome(admit.Completed)
	})
}

func TestUnreadBodyIsNeverTakenForARequest(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		paths := make(chan string, 10)
		f.serve = func(exchange admit.Exchange) {
			paths <- strings.Clone(exchange.Head().Path)
			exchange.Answer(&admit.Answer{Status: http.StatusNotFound, Body: "no"})
		}
		const inner = "GET /inner HTTP/1.1\r\nHost: a\r\n\r\n"
		client := f.start().dial().send(post(len(inner)) + inner)
		assert.False(t, client.expectStatus(http.StatusNotFound).Close)
		assert.True(t, client.send(post(len(inner))).expectStatus(http.StatusNotFound).Close)
		client.send(inner).expectEnd()
		assert.Equal(t, []string{"/", "/"}, []string{<-paths, <-paths})
		assert.Empty(t, paths)
	})
}

func TestHangUpEndsTheBackendsRequest(t *testing.T) {
	overBoth(t, func(_ *testing.T, f *fixture) {
		f.start()
		for _, test := range []struct{ request, response string }{
			{request: get},
			{request: get + get},
			{request: post(5)},
			{request: get, response: "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"},
		} {
			client, backend := f.exchange(test.request)
			backend.send(test.response)
			client.expect(test.response).Close()
			f.expectOutcome(admit.ClientGone)
			backend.expectEnd()
		}
	})
}

func TestStalledPeersAreDropped(t *testing.T) {
	overBoth(t, func(_ *testing.T, f *fixture) {
		f.options.StallTimeout = 100 * time.Millisecond
		f.attempt.HeaderTimeout = 2 * time.Second
		_, backend := f.start().exchange(get)
		backend.send("HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n").flood()
		f.expectOutcome(admit.ClientGone)

		client := f.dial().send(post(5))
		if f.secure {
			f.accept() // for the handshake
		}
		client.expectStatus(http.StatusBadGateway)
		f.expectOutcome(admit.BadRequest)
	})
}

// A spliced body leaves its surplus in the kernel, where only the check before reuse sees it.
func TestSurplusOnABusyConnectionReachesNobody(t *testing.T) {
	t.Parallel()
	f := (&fixture{t: t, attempt: admit.Attempt{Replayable: true}}).start()
	client, backend := f.exchange(get)
	for range 200 {
		backend.send(hello)
		client.expect(hello).send(get)
		backend.head()
	}
	const head = "HTTP/1.1 200 OK\r\nContent-Length: 20000\r\n\r\n"
	body := strings.Repeat("x", 20000)
	backend.send(head)
	client.expect(head).send(get)
	backend.send(body + "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray")
	f.accept().send(hello)
	client.expect(body + hello)
}

func TestEmptyLineAfterTheLastBodyDoesNotCostTheResponse(t *testing.T) {
	t.Parallel()
	f := (&fixture{t: t}).start()
	client, backend := f.exchange("POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: 1\r\n\r\nx")
	client.send("\r\n")
	backend.send(hello)
	client.expect("HTTP/1.1 200 OK")
}
