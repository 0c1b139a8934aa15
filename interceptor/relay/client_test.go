package relay

import (
	"context"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
)

func answerOK(exchange admit.Exchange) { exchange.Answer(&admit.Answer{Status: http.StatusOK}) }

func headOfSize(size int) string {
	const start = "GET / HTTP/1.1\r\nHost: a\r\nCookie: "
	return start + strings.Repeat("c", size-len(start)-4) + "\r\n\r\n"
}

func TestHeadLimit(t *testing.T) {
	overBoth(t, func(_ *testing.T, f *fixture) {
		f.serve = answerOK
		client := f.start().dial()
		client.send(headOfSize(64 << 10)).expectStatus(http.StatusOK)
		client.send(headOfSize(64<<10 + 1)).expectRefusal(admit.HeadTooLarge)
		f.dial().send(strings.Repeat("x", 1<<20)).expectRefusal(admit.HeadTooLarge)
	})
}

func TestHeadDeadlineIsNotMovedByATrickle(t *testing.T) {
	t.Parallel()
	f := &fixture{t: t, options: Options{HeadTimeout: time.Second}}
	silent, client := f.start().dial(), f.dial().send("GET / HTTP/1.1\r\nX: ")
	blank := f.dial()
	go client.trickle("x")
	go blank.trickle("\r\n")
	defer blank.expectEnd()
	client.expectRefusal(admit.HeadTimeout)
	silent.expectEnd()
}

func TestIdleConnectionIsClosed(t *testing.T) {
	overBoth(t, func(_ *testing.T, f *fixture) {
		f.serve, f.options.IdleTimeout = answerOK, 50*time.Millisecond
		client := f.start().dial().send(get + "\r\n")
		client.expectStatus(http.StatusOK)
		client.expectEnd()
	})
}

func TestUnfinishedHeadsShareABudget(t *testing.T) {
	t.Parallel()
	f := (&fixture{t: t, serve: answerOK, options: Options{MaxHeadBytes: maxUnfinishedHeadBytes}}).start()
	unfinished := &f.server.unfinishedHeadBytes
	hog := f.dial().send(strings.Repeat("x", maxUnfinishedHeadBytes))
	require.Eventually(t, func() bool { return unfinished.Load() == maxUnfinishedHeadBytes }, patience, time.Millisecond)
	f.dial().send(strings.Repeat("x", 2*smallHead)).expectRefusal(admit.Overloaded)
	f.dial().send(get).expectStatus(http.StatusOK)
	hog.Close()
	require.Eventually(t, func() bool { return unfinished.Load() == 0 }, patience, time.Millisecond)
}

func TestPlainHTTPOnTheTLSPortIsToldSo(t *testing.T) {
	t.Parallel()
	secured := (&fixture{t: t, secure: true}).start()
	(&fixture{t: t, address: secured.address}).dial().send(get).expectRefusal(admit.MalformedRequest)
}

func TestPark(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		parked, connected := make(chan admit.Exchange), make(chan bool)
		f.serve = func(exchange admit.Exchange) {
			exchange.Unpark()
			assert.True(t, exchange.Park(time.Time{}), "an early Unpark ends the next Park")
			start := time.Now()
			assert.True(t, exchange.Park(start.Add(10*time.Millisecond)))
			assert.GreaterOrEqual(t, time.Since(start), 10*time.Millisecond, "and only that one")
			parked <- exchange
			stayed := exchange.Park(time.Time{})
			connected <- stayed
			if stayed {
				f.forward(exchange)
			}
		}
		client := f.start().dial().send(post(4) + "ab")
		exchange := await(t, parked)
		client.send("cd")
		exchange.Unpark()
		require.True(t, await(t, connected))
		f.accept().expect("abcd").send(hello)
		client.expect(hello).send(post(4))

		await(t, parked)
		if runtime.GOOS == "linux" && !f.secure {
			client.send("unread")
		}
		client.tcp.Close()
		assert.False(t, await(t, connected))
	})
}

func TestPanicCostsOneConnection(t *testing.T) {
	t.Parallel()
	f := &fixture{t: t, serve: func(exchange admit.Exchange) {
		if exchange.Head().Method == http.MethodPost {
			panic("fault")
		}
		answerOK(exchange)
	}}
	f.start().dial().send(post(0)).expectEnd()
	f.dial().send(get).expectStatus(http.StatusOK)
}

func TestConnectionLimitRefusesAndThenMakesRoom(t *testing.T) {
	for name, sent := range map[string]string{"silent": "", "endless head": "GET / HT"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := (&fixture{t: t, serve: answerOK, options: Options{MaxConnections: 1, HeadTimeout: time.Hour}}).start()
			f.dial().send(sent)
			f.dial().send(get).expectRefusal(admit.TooManyConnections)
			require.Eventually(t, func() bool {
				response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + f.address)
				return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
			}, patience, 100*time.Millisecond)
		})
	}
}

func TestRefusedClientGivesUpItsPlaceInACrowd(t *testing.T) {
	t.Parallel()
	f := &fixture{t: t, options: Options{MaxConnections: 2}, serve: func(exchange admit.Exchange) {
		exchange.Answer(&admit.Answer{Status: http.StatusServiceUnavailable})
	}}
	assert.False(t, f.start().dial().send(get).expectStatus(http.StatusServiceUnavailable).Close)
	assert.True(t, f.dial().send(get).expectStatus(http.StatusServiceUnavailable).Close)
}

func TestDrainEndsConnectionsWithAResponse(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		f.serve = answerOK
		client := f.start().dial()
		assert.False(t, client.send(get).expectStatus(http.StatusOK).Close)
		f.server.Drain()
		assert.True(t, client.send(get).expectStatus(http.StatusOK).Close)
		client.expectEnd()
	})
}

func TestShutdownServesOutWhatHasBegun(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		idle, halfway := f.start().dial(), f.dial().send(get[:10])
		inFlight, backend := f.exchange(get)
		stopped := make(chan error, 1)
		go func() { stopped <- f.server.Shutdown(t.Context()) }()

		idle.expectEnd()
		require.Eventually(t, func() bool {
			conn, err := net.Dial("tcp", f.address)
			return err != nil || conn.Close() != nil
		}, patience, 2*backlogQuiet)
		halfway.send(get[10:])
		f.accept().send(hello)
		assert.True(t, halfway.expectStatus(http.StatusOK).Close)
		require.Empty(t, stopped)
		backend.send(hello)
		assert.True(t, inFlight.expectStatus(http.StatusOK).Close)
		require.NoError(t, await(t, stopped))
	})
}

func TestShutdownGivesUpWithItsContext(t *testing.T) {
	overBoth(t, func(t *testing.T, f *fixture) {
		client, backend := f.start().exchange(get)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, f.server.Shutdown(ctx), context.Canceled)
		client.expectEnd()
		backend.expectEnd()
	})
}
