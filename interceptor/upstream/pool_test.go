package upstream

import (
	"crypto/tls"
	"io"
	"net"
	"net/http/httptest"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
)

const patience = time.Minute

type backend struct {
	t        *testing.T
	pool     *Pool
	listener net.Listener
}

func newPool(t *testing.T, options Options) *Pool {
	options.ConnectTimeout = patience
	pool := NewPool(options)
	t.Cleanup(pool.Close)
	return pool
}

func newBackend(t *testing.T, pool *Pool) *backend {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return &backend{t, pool, listener}
}

func (b *backend) get(attempt admit.Attempt) *Conn {
	attempt.Address = b.listener.Addr().String()
	conn, err := b.pool.Get(b.t.Context(), &attempt)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { conn.Close() })
	return conn
}

// idle puts a new connection in the pool, and returns both of its ends.
func (b *backend) idle() (*Conn, net.Conn) {
	near := b.get(admit.Attempt{Fresh: true})
	far, err := b.listener.Accept()
	require.NoError(b.t, err)
	b.t.Cleanup(func() { far.Close() })
	near.Release()
	return near, far
}

func requireClosed(t *testing.T, far net.Conn) {
	t.Helper()
	require.NoError(t, far.SetDeadline(time.Now().Add(patience)))
	_, err := far.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}

var replayable = admit.Attempt{Replayable: true}

func TestNewestConnectionIsReusedFirst(t *testing.T) {
	b := newBackend(t, newPool(t, Options{}))
	older, _ := b.idle()
	newer, _ := b.idle()
	assert.Same(t, newer, b.get(replayable))
	assert.Same(t, older, b.get(replayable))
	assert.True(t, older.Reused)
	assert.False(t, b.get(replayable).Reused)
}

func TestRequestThatCannotBeReplayedAvoidsAnOldConnection(t *testing.T) {
	b := newBackend(t, newPool(t, Options{}))
	_, far := b.idle()
	b.pool.started = b.pool.started.Add(-2 * freshFor)
	assert.False(t, b.get(admit.Attempt{}).Reused)
	requireClosed(t, far)
}

func TestConnectionThatHeardAnythingWhileIdleIsDropped(t *testing.T) {
	for _, stale := range []string{"", "HTTP/1.1 408 Request Timeout\r\n\r\n"} {
		b := newBackend(t, newPool(t, Options{}))
		near, far := b.idle()
		_, _ = io.WriteString(far, stale)
		far.Close()
		require.Eventually(t, func() bool { return near.HungUp() || runtime.GOOS != "linux" && stale != "" }, patience, time.Millisecond)
		assert.False(t, b.get(replayable).Reused)
	}
}

func TestOldestConnectionMakesWay(t *testing.T) {
	pool := newPool(t, Options{MaxIdle: 3, MaxIdlePerHost: 2})
	quiet, busy, third := newBackend(t, pool), newBackend(t, pool), newBackend(t, pool)
	_, oldestOfAll := quiet.idle()
	_, oldestOfBusy := busy.idle()
	busy.idle()
	busy.idle()
	requireClosed(t, oldestOfBusy)
	third.idle()
	requireClosed(t, oldestOfAll)
	assert.EqualValues(t, 3, pool.idle.Load())
}

func TestIdleConnectionsExpireAndTheirHostIsForgotten(t *testing.T) {
	b := newBackend(t, newPool(t, Options{IdleTimeout: 10 * time.Millisecond}))
	near, far := b.idle()
	requireClosed(t, far)
	require.Eventually(t, func() bool { return b.pool.find(near.destination) == nil }, patience, time.Millisecond)
	assert.Zero(t, b.pool.idle.Load())
}

func TestClosedPoolKeepsNothing(t *testing.T) {
	b := newBackend(t, newPool(t, Options{}))
	_, before := b.idle()
	b.pool.Close()
	_, after := b.idle()
	requireClosed(t, before)
	requireClosed(t, after)
}

func TestDialErrorsKeepTheirCause(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	attempt := &admit.Attempt{Address: server.Listener.Addr().String(), ServerName: "example.com"}
	_, err := newPool(t, Options{}).Get(t.Context(), attempt)
	require.ErrorAs(t, err, new(*tls.CertificateVerificationError))

	server.Close()
	_, err = newPool(t, Options{}).Get(t.Context(), attempt)
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
}

func TestOnlyAWarmProvenConnectionSkipsItsCheck(t *testing.T) {
	for name, test := range map[string]struct {
		checks      int
		age         time.Duration
		bodiless    bool
		once, skips bool
	}{
		"warm":          {checks: provenAfter, skips: true},
		"young":         {checks: provenAfter - 1},
		"idle a moment": {checks: provenAfter, age: time.Hour + warmFor},
		"after HEAD":    {checks: provenAfter, bodiless: true},
		"cannot replay": {checks: provenAfter, once: true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBackend(t, newPool(t, Options{}))
			near, far := b.idle()
			_, _ = io.WriteString(far, "x")
			require.NoError(t, near.Fill())
			near.Discard(1)
			near.checks, near.EndedWithBody = test.checks, !test.bodiless
			near.idleSince += time.Hour - test.age // in the future, so that a slow test changes nothing
			require.Same(t, near, b.get(admit.Attempt{Replayable: !test.once}))
			assert.Equal(t, test.skips, near.checks == test.checks)
		})
	}
}

func TestBodyOfAnEarlierResponseSparesNoCheck(t *testing.T) {
	b := newBackend(t, newPool(t, Options{}))
	near, far := b.idle()
	answer := func() {
		require.Same(t, near, b.get(replayable))
		_, _ = io.WriteString(far, "x")
		require.NoError(t, near.Fill())
		near.Discard(1)
	}
	answer()
	near.EndedWithBody = true
	near.Release()
	answer()
	near.Release()

	near.checks = provenAfter
	near.idleSince += time.Hour // in the future, so that a slow test changes nothing
	require.Same(t, near, b.get(replayable))
	assert.Equal(t, provenAfter+1, near.checks)
}
