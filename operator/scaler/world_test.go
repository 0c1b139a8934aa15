package scaler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
	"rouse.example/rouse/operator/scaler"
	"rouse.example/rouse/operator/scaler/externalscaler"
	"rouse.example/rouse/operator/surge"
)

const namespace = "shop"

var silent = slog.New(slog.DiscardHandler)

// world runs rouse's real admitters, gates, meters, streams, ledgers, scalers and
// surge on synctest time. Only the network and the cluster (cluster_test.go) are models.
type world struct {
	t     *testing.T
	ctx   context.Context //nolint:containedctx // It is the life of the whole world.
	tasks sync.WaitGroup

	mu           sync.Mutex
	routes       map[string]*route.Route
	apps         map[string]*app
	interceptors map[string]*interceptor
	operators    []*operator
	addresses    int
}

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		w := &world{t: t, ctx: ctx, routes: map[string]*route.Route{}, apps: map[string]*app{}, interceptors: map[string]*interceptor{}}
		defer w.tasks.Wait()
		defer cancel()
		test(w)
	})
}

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) after(d time.Duration, do func()) {
	w.tasks.Go(func() {
		if sleep(w.ctx, d) {
			do()
		}
	})
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) runningOperators() (operators []*operator) {
	w.locked(func() { operators = append(operators, w.operators...) })
	return operators
}

func newRoute(name string) *route.Route {
	return &route.Route{
		Key:     route.Key{Namespace: namespace, Name: name},
		Kind:    route.InterceptorRoute,
		Rules:   []route.Rule{{Hosts: []string{name}}},
		Target:  route.ServicePort{Namespace: namespace, Service: name, Port: 80},
		Scaling: route.Scaling{Concurrency: 10},
	}
}

func (w *world) setRoute(r *route.Route) {
	w.locked(func() {
		w.routes[r.Key.Name] = r
		for _, in := range w.interceptors {
			w.configure(in)
		}
	})
	for _, o := range w.runningOperators() {
		o.ledger.SetRoute(time.Now(), r)
	}
}

// configure gives an interceptor the routes and the pods. The caller holds mu.
func (w *world) configure(in *interceptor) {
	var routes []*route.Route
	for _, r := range w.routes {
		routes = append(routes, r)
	}
	for _, a := range w.apps {
		a.publish(in)
	}
	table, _ := route.Compile(routes, route.Options{})
	in.admitter.SetTable(table)
}

type interceptor struct {
	address  string
	meters   *demand.Meters
	gates    *gate.Registry
	admitter *admit.Admitter
	admin    *bufconn.Listener
	ctx      context.Context //nolint:containedctx // It is the life of the process.
	kill     context.CancelFunc
	// muted loses all that it writes to operators, and lostAt is when that last happened.
	muted  atomic.Bool
	lostAt atomic.Pointer[time.Time]
	open   sync.WaitGroup
	// listing is guarded by world.mu.
	listing scaling.Interceptor
}

func (w *world) startInterceptor() *interceptor {
	in := &interceptor{meters: demand.NewMeters(), admin: bufconn.Listen(1 << 16)}
	in.ctx, in.kill = context.WithCancel(w.ctx)
	in.gates = gate.NewRegistry(gate.Options{Probe: func(context.Context, string) error { return nil }})
	in.admitter = admit.New(admit.Config{}, in.gates, in.meters, nil, silent)
	mux := http.NewServeMux()
	in.meters.Register(mux)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	w.tasks.Go(func() { _ = server.Serve(in.admin) })
	w.tasks.Go(func() {
		<-in.ctx.Done()
		_ = server.Close()
		in.gates.Close()
	})
	w.locked(func() {
		w.addresses++
		in.address = fmt.Sprintf("10.0.0.%d:9090", w.addresses)
		w.interceptors[in.address] = in
		w.configure(in)
	})
	w.relist(in, scaling.Interceptor{Ready: true})
	return in
}

func (in *interceptor) mute()   { in.muted.Store(true) }
func (in *interceptor) unmute() { in.muted.Store(false) }

func (in *interceptor) lostReport(since time.Time) bool {
	lostAt := in.lostAt.Load()
	return lostAt != nil && !lostAt.Before(since)
}

// drain stops an interceptor as SIGTERM does. It must get no more requests.
func (w *world) drain(in *interceptor) {
	w.relist(in, scaling.Interceptor{Terminating: true})
	w.tasks.Go(func() {
		in.open.Wait()
		in.meters.Close()
		sleep(w.ctx, time.Second)
		w.remove(in)
	})
}

func (w *world) remove(in *interceptor) {
	in.kill()
	w.locked(func() {
		delete(w.interceptors, in.address)
		w.list()
	})
}

func (w *world) relist(in *interceptor, listing scaling.Interceptor) {
	listing.Address = in.address
	w.locked(func() {
		in.listing = listing
		w.list()
	})
}

// list tells the operators the interceptors. The caller holds mu.
func (w *world) list() {
	var list []scaling.Interceptor
	for _, in := range w.interceptors {
		if in.listing.Address != "" {
			list = append(list, in.listing)
		}
	}
	for _, o := range w.operators {
		// An informer calls from a goroutine of its own, and in order.
		o.lists <- list
	}
}

// lossy drops what a muted interceptor sends.
type lossy struct {
	net.Conn
	from *interceptor
}

func (c lossy) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.from.muted.Load() {
			return n, err
		}
		c.from.lostAt.Store(new(time.Now()))
	}
}

func (w *world) dial(ctx context.Context, _, address string) (net.Conn, error) {
	var in *interceptor
	w.locked(func() { in = w.interceptors[address] })
	if in == nil {
		return nil, errors.New("no route to host")
	}
	conn, err := in.admin.DialContext(ctx)
	if err != nil {
		return nil, err
	}
	return lossy{conn, in}, nil
}

type operator struct {
	externalscaler.ExternalScalerClient
	conn     *grpc.ClientConn
	ledger   *scaling.Ledger
	scaler   *scaler.Scaler
	registry *prometheus.Registry
	lists    chan []scaling.Interceptor
	stop     func()
}

// startOperator starts a replica. KEDA calls the oldest, and the newest surges.
func (w *world) startOperator() *operator {
	o := &operator{ledger: scaling.NewLedger(time.Now()), registry: prometheus.NewRegistry(), lists: make(chan []scaling.Interceptor, 100)}
	o.scaler = scaler.New(o.ledger, w, scaler.Options{Surge: true, Scales: leader{w, o}, Dial: w.dial, Registerer: o.registry}, silent)
	surger := surge.New(o.ledger, w, leader{w, o}, silent)
	var routes []*route.Route
	w.locked(func() {
		for _, r := range w.routes {
			routes = append(routes, r)
		}
	})
	for _, r := range routes {
		o.ledger.SetRoute(time.Now(), r)
	}

	listener := bufconn.Listen(1 << 16)
	var err error
	o.conn, err = grpc.NewClient("passthrough:///scaler", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	require.NoError(w.t, err)
	o.ExternalScalerClient = externalscaler.NewExternalScalerClient(o.conn)

	ctx, cancel := context.WithCancel(w.ctx)
	o.stop = func() {
		w.locked(func() {
			for i, other := range w.operators {
				if other == o {
					w.operators = append(w.operators[:i], w.operators[i+1:]...)
					break
				}
			}
		})
		cancel()
	}
	w.tasks.Go(func() {
		_ = o.scaler.Run(ctx, listener)
		sleep(w.ctx, time.Second)
		_ = o.conn.Close()
	})
	w.tasks.Go(func() { _ = surger.Run(ctx) })
	w.tasks.Go(func() {
		for {
			select {
			case list := <-o.lists:
				o.scaler.SetInterceptors(list)
			case <-ctx.Done():
				return
			}
		}
	})
	w.locked(func() {
		w.operators = append(w.operators, o)
		w.list()
	})
	return o
}

// request is an admit.Exchange whose backend answers after a set time.
type request struct {
	head     admit.Head
	via      *interceptor
	takes    time.Duration
	sent     time.Time
	unparked chan struct{}
	// done is closed once status and waited are set.
	done   chan struct{}
	status int
	waited time.Duration
}

func (w *world) send(in *interceptor, name string, takes time.Duration) *request {
	r := &request{
		head: admit.Head{Method: http.MethodPost, Target: "/", Path: "/", Proto: "HTTP/1.1", Host: name},
		via:  in, takes: takes, sent: time.Now(), unparked: make(chan struct{}, 1), done: make(chan struct{}),
	}
	var a *app
	w.locked(func() {
		if a = w.apps[name]; a != nil {
			a.open[r] = true
		}
	})
	in.open.Add(1)
	w.tasks.Go(func() {
		defer in.open.Done()
		defer close(r.done)
		in.admitter.Serve(r)
		if a != nil {
			w.locked(func() { delete(a.open, r) })
		}
	})
	return r
}

// clients keeps n requests open for a time.
func (w *world) clients(in *interceptor, name string, n int, takes, lasting time.Duration) {
	end := time.Now().Add(lasting)
	for range n {
		w.tasks.Go(func() {
			for time.Now().Before(end) && in.ctx.Err() == nil {
				<-w.send(in, name, takes).done
			}
		})
	}
}

func (r *request) Header(string, int) (string, bool) { return "", false }
func (r *request) Head() *admit.Head                 { return &r.head }
func (r *request) Answer(answer *admit.Answer)       { r.status = answer.Status }

func (r *request) Park(deadline time.Time) bool {
	var due <-chan time.Time
	if !deadline.IsZero() {
		due = time.After(time.Until(deadline))
	}
	select {
	case <-r.unparked:
	case <-due:
	case <-r.via.ctx.Done():
		return false
	}
	return true
}

func (r *request) Unpark() {
	select {
	case r.unparked <- struct{}{}:
	default:
	}
}

func (r *request) Forward(*admit.Attempt) admit.Result {
	r.waited = time.Since(r.sent)
	if !sleep(r.via.ctx, r.takes) {
		return admit.Result{Outcome: admit.ClientGone}
	}
	r.status = http.StatusOK
	return admit.Result{Outcome: admit.Completed, Status: r.status}
}

// served waits for a request's 200 and returns how long it was held.
func (w *world) served(r *request) time.Duration {
	w.t.Helper()
	<-r.done
	require.Equal(w.t, http.StatusOK, r.status)
	return r.waited
}
