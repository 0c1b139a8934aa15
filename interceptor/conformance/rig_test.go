package conformance

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"rouse.example/rouse/interceptor"
	"rouse.example/rouse/interceptor/certs"
	"rouse.example/rouse/interceptor/certs/certstest"
	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/route"
)

const (
	// patience bounds every wait. Only a failing test waits that long.
	patience = time.Minute
	glance   = 2 * time.Millisecond
	// host is the name of the route that most tests use.
	host      = "app.test"
	namespace = "shop"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// mode is one way to run a test.
type mode struct {
	noRelay, asleep, tls bool
}

func (m mode) String() string {
	pick := func(condition bool, yes, no string) string {
		if condition {
			return yes
		}
		return no
	}
	return pick(m.noRelay, "proxy", "relay") + pick(m.asleep, "-asleep", "-awake") + pick(m.tls, "-tls", "")
}

var (
	bothFronts = []mode{{}, {noRelay: true}}
	plainModes = append([]mode{{asleep: true}, {noRelay: true, asleep: true}}, bothFronts...)
	tlsModes   = []mode{{tls: true}, {noRelay: true, asleep: true, tls: true}}
	allModes   = append(plainModes[:len(plainModes):len(plainModes)], tlsModes...)
	// The relay takes no part in HTTP/2.
	http2Modes = []mode{{}, {asleep: true}, {tls: true}, {asleep: true, tls: true}}
)

// run runs test once in each mode, each time with an engine of its own.
func run(t *testing.T, modes []mode, test func(*testing.T, *rig), edits ...func(*interceptor.Config)) {
	t.Parallel()
	for _, m := range modes {
		t.Run(m.String(), func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, m, edits...))
		})
	}
}

// rig is a running engine, with the test as its source.
type rig struct {
	mode
	t      *testing.T
	engine *interceptor.Engine
	// address is the listener that the mode uses.
	address   string
	authority certstest.Pair
	certDir   string
	// stop is SIGTERM; stopped closes when the engine has exited, with err.
	stop    context.CancelFunc
	stopped chan struct{}
	err     error
	source  source

	mu     sync.Mutex
	routes []*route.Route
	// sleepers holds the backends that appear when a request waits for them.
	sleepers map[route.ServicePort]gate.Backend
	woken    []string
}

func newRig(t *testing.T, m mode, edits ...func(*interceptor.Config)) *rig {
	r := &rig{mode: m, t: t, sleepers: map[route.ServicePort]gate.Backend{}, stopped: make(chan struct{}), source: make(source)}
	config := interceptor.DefaultConfig()
	config.NoRelay, config.DrainTimeout = m.noRelay, patience
	config.Upstream.ConnectTimeout = patience
	if m.tls {
		r.authority, r.certDir = certstest.NewAuthority(t), t.TempDir()
		r.mountCertificates(r.authority)
		config.TLSAddress = "127.0.0.1:0"
		config.Certs = certs.Config{
			CertFile: filepath.Join(r.certDir, "tls.crt"), KeyFile: filepath.Join(r.certDir, "tls.key"),
			CADirs: []string{filepath.Join(r.certDir, "roots")}, Curves: []certs.Curve{certs.Curve(tls.X25519)},
		}
	}
	for _, edit := range edits {
		edit(&config)
	}
	var err error
	r.engine, err = interceptor.New(config, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	if r.address = r.engine.ProxyAddr().String(); m.tls {
		r.address = r.engine.TLSAddr().String()
	}
	r.engine.Gates.OnWaiting(func(port route.ServicePort, waiting bool) {
		if waiting {
			go r.wake(port)
		}
	})
	r.setRoutes()

	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	go func() {
		defer close(r.stopped)
		r.err = r.engine.Run(ctx, r.source)
	}()
	t.Cleanup(func() {
		// The test's connections are closed by now, so whatever is still counted has leaked.
		r.awaitIdle()
		r.stop()
		r.awaitExit()
	})
	return r
}

// source is always ready, and fails with the error that it is sent.
type source chan error

func (source) Ready() bool { return true }

func (s source) Run(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-s:
		return err
	}
}

// failSource ends the engine at once, with the source's error.
func (r *rig) failSource() {
	r.source <- io.ErrClosedPipe
	await(r.t, r.stopped, "the engine's exit")
	require.ErrorIs(r.t, r.err, io.ErrClosedPipe)
	r.err = nil
}

func (r *rig) mountCertificates(authority certstest.Pair) {
	pair := authority.Issue(r.t, host)
	certstest.Mount(r.t, r.certDir, map[string][]byte{"tls.crt": pair.CertPEM, "tls.key": pair.KeyPEM, "roots/ca.crt": authority.CertPEM})
}

func (r *rig) awaitExit() {
	r.t.Helper()
	await(r.t, r.stopped, "the engine's exit")
	require.NoError(r.t, r.err)
}

// route adds a route for the host NAME.test, with no backend.
func (r *rig) route(name string, edits ...func(*route.Route)) {
	added := &route.Route{
		Key: route.Key{Namespace: namespace, Name: name}, Kind: route.InterceptorRoute,
		Rules: []route.Rule{{Hosts: []string{name + ".test"}}}, Target: portOf(name), Scaling: route.Scaling{Concurrency: 100},
	}
	for _, edit := range edits {
		edit(added)
	}
	r.routes = append(r.routes, added)
	r.setRoutes()
}

func (r *rig) setRoutes() {
	table, problems := route.Compile(r.routes, route.Options{})
	require.Empty(r.t, problems)
	r.engine.Admitter.SetTable(table)
}

func portOf(name string) route.ServicePort {
	return route.ServicePort{Namespace: namespace, Service: name, Port: 80}
}

// supply gives a route its backend: at once or, if the mode is asleep, when a request waits for it.
func (r *rig) supply(name string, backend gate.Backend) {
	if !r.asleep {
		r.ready(name, backend)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sleepers[portOf(name)] = backend
}

func (r *rig) ready(name string, backend gate.Backend) {
	r.engine.Gates.Set(portOf(name), gate.Service{Backends: []gate.Backend{backend}})
}

func (r *rig) wake(port route.ServicePort) {
	r.mu.Lock()
	backend, ok := r.sleepers[port]
	if ok {
		delete(r.sleepers, port)
		r.woken = append(r.woken, port.Service)
	}
	r.mu.Unlock()
	if ok {
		r.ready(port.Service, backend)
	}
}

func (r *rig) wakes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]string(nil), r.woken...)
}

// coldStart is what the first response should say of its wait.
func (r *rig) coldStart() string { return fmt.Sprint("X-Keda-Http-Cold-Start: ", r.asleep) }

func (r *rig) scheme() string {
	if r.tls {
		return "https"
	}
	return "http"
}

func (r *rig) url(path string) string { return r.scheme() + "://" + host + path }

// listen opens a backend's port, under TLS if the mode has it.
func (r *rig) listen(name string, protocols ...string) (net.Listener, gate.Backend) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	r.t.Cleanup(func() { listener.Close() })
	backend := gate.Backend{Address: listener.Addr().String(), Pod: listener.Addr().String()}
	if r.tls {
		pair := r.authority.Issue(r.t, name+"."+namespace)
		return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair.Certificate}, NextProtos: protocols}), backend
	}
	return listener, backend
}

// protocol is a version of HTTP that a client or backend speaks.
type protocol string

const (
	h1 protocol = "http/1.1"
	h2 protocol = "h2"
)

func (p protocol) only() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(p == h1)
	protocols.SetHTTP2(p == h2)
	protocols.SetUnencryptedHTTP2(p == h2)
	return protocols
}

// serve starts a backend that no route leads to yet.
func (r *rig) serve(name string, p protocol, handler http.HandlerFunc) (*http.Server, gate.Backend) {
	listener, backend := r.listen(name, string(p))
	backend.H2C = p == h2
	server := &http.Server{Handler: handler, Protocols: p.only(), ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	go func() { _ = server.Serve(listener) }()
	r.t.Cleanup(func() { server.Close() })
	return server, backend
}

// app adds a route and its backend.
func (r *rig) app(name string, p protocol, handler http.HandlerFunc, edits ...func(*route.Route)) {
	r.route(name, edits...)
	_, backend := r.serve(name, p, handler)
	r.supply(name, backend)
}

func (r *rig) clientTLS(p protocol) *tls.Config {
	return &tls.Config{ServerName: host, RootCAs: r.authority.Pool(), NextProtos: []string{string(p)}}
}

// client reaches the engine under any name, and adds to requests as little as net/http allows.
func (r *rig) client(p protocol) *http.Client {
	var mu sync.Mutex
	var conns []net.Conn
	transport := &http.Transport{
		Protocols: p.only(), DisableCompression: true, MaxIdleConnsPerHost: 100,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, r.address)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				conns = append(conns, conn)
			}
			return conn, err
		},
	}
	if r.tls {
		transport.TLSClientConfig = r.clientTLS(p)
	}
	r.t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		for _, conn := range conns {
			conn.Close()
		}
	})
	return &http.Client{
		Transport: transport, Timeout: 2 * patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// get returns a response whose body has been read.
func get(t *testing.T, client *http.Client, url string) (*http.Response, string) {
	t.Helper()
	return do(t, client, newRequest(t, http.MethodGet, url, nil))
}

func newRequest(t *testing.T, method, url string, body io.Reader) *http.Request {
	request, err := http.NewRequestWithContext(t.Context(), method, url, body)
	require.NoError(t, err)
	return request
}

func do(t *testing.T, client *http.Client, request *http.Request) (*http.Response, string) {
	t.Helper()
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response, string(body)
}

// admin asks the admin port.
func (r *rig) admin(path string) (status int, body string) {
	r.t.Helper()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, body := get(r.t, client, "http://"+r.engine.AdminAddr().String()+path)
	return response.StatusCode, body
}

// awaitCounts waits until a route has that many open requests, of which that many are held.
func (r *rig) awaitCounts(name string, open, held int) {
	r.t.Helper()
	meter := r.engine.Meters.Meter(route.Key{Namespace: namespace, Name: name})
	for deadline := time.Now().Add(patience); meter.Open() != open || meter.Held() != held; time.Sleep(glance) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%s has %d open and %d held requests, not %d and %d", name, meter.Open(), meter.Held(), open, held)
		}
	}
}

func (r *rig) awaitIdle() {
	r.t.Helper()
	for _, added := range r.routes {
		r.awaitCounts(added.Key.Name, 0, 0)
	}
}

func await[T any](t *testing.T, channel <-chan T, what string) (value T) {
	t.Helper()
	select {
	case value = <-channel:
	case <-time.After(patience):
		t.Fatalf("timed out waiting for %s", what)
	}
	return value
}

func answer(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// flushing writes each piece through at once.
type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}

// echo sends the body back as it comes.
func echo(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex()
	_, _ = flushing{w}.Write(nil)
	_, _ = io.Copy(flushing{w}, r.Body)
}
