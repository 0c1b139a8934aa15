package conformance

import (
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"log/slog"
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
	patience = 3 * time.Minute
	glance   = 2 * time.Millisecond
	// host is the name of the route that most tests use.
	host      = "app.test"
	namespace = "shop"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run at once than there are cores.
	_ = flag.Set("test.parallel", "12")
	goleak.VerifyTestMain(m)
}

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
	config.Fronts.HandOffAll, config.DrainTimeout = m.noRelay, patience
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
