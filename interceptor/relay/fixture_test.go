package relay

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/socket"
	"rouse.example/rouse/interceptor/upstream"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds every wait in these tests.
const patience = time.Minute

const (
	get   = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	hello = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"
)

var certificates = sync.OnceValue(func() []tls.Certificate {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	return lender.TLS.Certificates
})

// fixture is a relay between the test's own client and backend. Its policy
// makes one attempt, and answers 502 if the client is still owed an answer.
type fixture struct {
	t       testing.TB
	secure  bool
	options Options
	attempt admit.Attempt
	// serve replaces the policy, and general is the handler behind net/http.
	serve   func(admit.Exchange)
	general http.HandlerFunc

	server   *Server
	address  string
	backend  net.Listener
	results  chan admit.Result
	handOffs chan string
}

// overBoth runs a test on plain connections and on TLS.
func overBoth(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for name, secure := range map[string]bool{"plain": false, "TLS": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, &fixture{t: t, secure: secure})
		})
	}
}

func (f *fixture) start() *fixture {
	listener, err := socket.Listen(f.t.Context(), "127.0.0.1:0")
	require.NoError(f.t, err)
	listener.AcceptSilent() // so that connections come in the order of their dials
	f.backend, err = net.Listen("tcp", "127.0.0.1:0")
	require.NoError(f.t, err)
	f.address, f.attempt.Address = listener.Addr().String(), f.backend.Addr().String()
	f.results, f.handOffs = make(chan admit.Result, 100), make(chan string, 100)
	var config *tls.Config
	if f.secure {
		config = &tls.Config{Certificates: certificates(), NextProtos: []string{"h2", "http/1.1"}}
		f.attempt.ServerName = "app"
	}

	pool := upstream.NewPool(upstream.Options{ConnectTimeout: patience, TLS: func(string) *tls.Config {
		return &tls.Config{InsecureSkipVerify: true}
	}})
	f.options.Log = cmp.Or(f.options.Log, slog.New(slog.DiscardHandler))
	f.server = New(f, pool, f.options)
	general := &http.Server{Handler: f, ConnState: ConnState, Protocols: new(http.Protocols),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		}}
	general.Protocols.SetHTTP1(true)
	general.Protocols.SetHTTP2(true)
	general.Protocols.SetUnencryptedHTTP2(true)

	var servers sync.WaitGroup
	servers.Go(func() { assert.NoError(f.t, f.server.Serve(listener, config)) })
	servers.Go(func() { _ = general.Serve(f.server.HandOffs()) })
	f.t.Cleanup(func() {
		f.backend.Close()
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		assert.NoError(f.t, f.server.Shutdown(ctx), "a connection outlived both of its peers")
		general.Close()
		pool.Close()
		servers.Wait()
	})
	return f
}

type connKey struct{}

func (f *fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if loan, ok := r.Context().Value(connKey{}).(*Loan); !ok || !loan.Resume(echoExchange{w: w, r: r}) {
		f.general(w, r)
	}
}

func (f *fixture) Serve(exchange admit.Exchange) {
	if f.serve != nil {
		f.serve(exchange)
		return
	}
	f.forward(exchange)
}

func (f *fixture) forward(exchange admit.Exchange) {
	result := exchange.Forward(&f.attempt)
	if result.Status == 0 && result.Outcome != admit.ClientGone {
		exchange.Answer(&admit.Answer{Status: http.StatusBadGateway})
	}
	offer(f.results, result)
}

func (f *fixture) HandedOff(reason string) { offer(f.handOffs, reason) }

func (f *fixture) Refuse(reason admit.Reason, _ error) *admit.Answer {
	return &admit.Answer{Status: http.StatusTeapot, Body: string(reason)}
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func await[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		require.FailNow(t, "nothing came")
	}
	return value
}

func (f *fixture) expectOutcome(want admit.Outcome) admit.Result {
	f.t.Helper()
	result := await(f.t, f.results)
	require.Equal(f.t, want, result.Outcome, "%v", result.Err)
	return result
}

// peer is the test's end of a connection.
type peer struct {
	t testing.TB
	net.Conn
	tcp    *net.TCPConn
	reader *bufio.Reader
}

func (f *fixture) newPeer(conn net.Conn, side func(net.Conn, *tls.Config) *tls.Conn) *peer {
	p := &peer{t: f.t, Conn: conn, tcp: conn.(*net.TCPConn)}
	f.t.Cleanup(func() { conn.Close() })
	require.NoError(f.t, conn.SetDeadline(time.Now().Add(patience)))
	if f.secure {
		secured := side(conn, &tls.Config{Certificates: certificates(), InsecureSkipVerify: true})
		require.NoError(f.t, secured.Handshake())
		p.Conn = secured
	}
	p.reader = bufio.NewReader(p.Conn)
	return p
}

func (f *fixture) dial() *peer {
	conn, err := net.Dial("tcp", f.address)
	require.NoError(f.t, err)
	return f.newPeer(conn, tls.Client)
}

// accept takes the backend's next connection, and the head of its first request.
func (f *fixture) accept() *peer {
	f.t.Helper()
	require.NoError(f.t, f.backend.(*net.TCPListener).SetDeadline(time.Now().Add(patience)))
	conn, err := f.backend.Accept()
	require.NoError(f.t, err)
	backend := f.newPeer(conn, tls.Server)
	backend.head()
	return backend
}

// exchange sends a request that reaches the backend on a new connection.
func (f *fixture) exchange(request string) (client, backend *peer) {
	f.t.Helper()
	client = f.dial().send(request)
	return client, f.accept()
}

func (p *peer) send(text string) *peer {
	p.t.Helper()
	_, err := io.WriteString(p.Conn, text)
	require.NoError(p.t, err)
	return p
}

func (p *peer) expect(text string) *peer {
	p.t.Helper()
	got := make([]byte, len(text))
	n, err := io.ReadFull(p.reader, got)
	require.Equal(p.t, text, string(got[:n]), "%v", err)
	return p
}

func (p *peer) head() string {
	p.t.Helper()
	var head strings.Builder
	for !strings.HasSuffix(head.String(), "\r\n\r\n") {
		line, err := p.reader.ReadString('\n')
		require.NoError(p.t, err, "after %q", head.String()+line)
		head.WriteString(line)
	}
	return head.String()
}

func (p *peer) response() (*http.Response, string) {
	p.t.Helper()
	response, err := http.ReadResponse(p.reader, nil)
	require.NoError(p.t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(p.t, err)
	return response, string(body)
}

func (p *peer) expectStatus(status int) *http.Response {
	p.t.Helper()
	response, _ := p.response()
	require.Equal(p.t, status, response.StatusCode)
	return response
}

func (p *peer) expectRefusal(reason admit.Reason) {
	p.t.Helper()
	response, body := p.response()
	require.Equal(p.t, string(reason), body)
	require.True(p.t, response.Close)
	p.expectEnd()
}

// expectEnd expects a close or a reset, with no byte before it.
func (p *peer) expectEnd() {
	p.t.Helper()
	rest, err := io.ReadAll(p.reader)
	require.Empty(p.t, string(rest))
	require.NotErrorIs(p.t, err, os.ErrDeadlineExceeded)
}

// flood writes until the connection fails.
func (p *peer) flood() {
	go func() {
		for block, err := make([]byte, 64<<10), error(nil); err == nil; {
			_, err = p.Write(block)
		}
	}()
}

// trickle writes text again and again, until the connection fails.
func (p *peer) trickle(text string) {
	for err := error(nil); err == nil; time.Sleep(10 * time.Millisecond) {
		_, err = io.WriteString(p, text)
	}
}
