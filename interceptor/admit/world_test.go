package admit_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/admit/admittest"
	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/route"
)

// world is an admitter with imaginary pods, on synctest time.
type world struct {
	*admit.Admitter
	t      *testing.T
	gates  *gate.Registry
	meters *demand.Meters
	calls  sync.WaitGroup

	mu      sync.Mutex
	log     bytes.Buffer
	pods    map[string]*pod
	states  map[string]func() admit.State
	wakes   []time.Duration
	waiting map[string]bool
}

type pod struct {
	// listensAt is when it stops refusing connections, or dropping packets if silent.
	listensAt time.Time
	silent    bool
	// outcomes replace the next responses.
	outcomes           []admit.Result
	served, load, peak int
}

var (
	never      = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	errRefused = fmt.Errorf("dial tcp 10.1.2.3:80: %w", syscall.ECONNREFUSED)
)

// connectTimeout is the imaginary front's own.
const connectTimeout = 20 * time.Second

func inWorld(t *testing.T, config admit.Config, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, meters: demand.NewMeters(), pods: map[string]*pod{}, states: map[string]func() admit.State{}, waiting: map[string]bool{}}
		w.gates = gate.NewRegistry(gate.Options{Probe: func(_ context.Context, address string) error {
			if listens, _ := w.listens(address); !listens {
				return errRefused
			}
			return nil
		}})
		defer w.gates.Close()
		w.gates.OnWaiting(func(port route.ServicePort, waiting bool) {
			w.locked(func() { w.waiting[port.Service] = waiting })
		})
		config.ColdStartHeader = true
		w.Admitter = admit.New(config, w.gates, w.meters, w, slog.New(slog.NewTextHandler(w, nil)))
		test(t, w)
		w.calls.Wait()
		for name := range w.states {
			state := w.state(name)
			assert.Zero(t, state.Open, "%s still counts open requests", name)
			assert.Zero(t, state.Held, "%s still counts held requests", name)
			for address := range w.pods {
				assert.Zero(t, w.gates.InFlight(service(name), address), "%s still has load", address)
			}
		}
	})
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) Write(line []byte) (n int, err error) {
	w.locked(func() { n, err = w.log.Write(line) })
	return n, err
}

func service(name string) route.ServicePort {
	return route.ServicePort{Namespace: "ns", Service: name, Port: 80}
}

// app is a route from the host NAME.test to the Service NAME.
func app(name string, edits ...func(*route.Route)) *route.Route {
	r := &route.Route{
		Key:    route.Key{Namespace: "ns", Name: name},
		Kind:   route.InterceptorRoute,
		Rules:  []route.Rule{{Hosts: []string{name + ".test"}}},
		Target: service(name),
	}
	for _, edit := range edits {
		edit(r)
	}
	return r
}

func readiness(d time.Duration) func(*route.Route) {
	return func(r *route.Route) { r.Timeouts.Readiness = &d }
}

func maxHeld(n int) func(*route.Route)   { return func(r *route.Route) { r.MaxHeld = &n } }
func maxPerPod(n int) func(*route.Route) { return func(r *route.Route) { r.MaxPerPod = n } }

func (w *world) route(routes ...*route.Route) {
	table, _ := route.Compile(routes, route.Options{})
	w.SetTable(table)
	synctest.Wait()
}

func (w *world) pod(address string) (p *pod) {
	w.locked(func() {
		if w.pods[address] == nil {
			w.pods[address] = &pod{}
		}
		p = w.pods[address]
	})
	return p
}

// list sets a Service's ready pods.
func (w *world) list(name string, addresses ...string) {
	var backends []gate.Backend
	for _, address := range addresses {
		w.pod(address)
		backends = append(backends, gate.Backend{Address: address, Pod: "uid of " + address})
	}
	w.gates.Set(service(name), gate.Service{Backends: backends})
	synctest.Wait()
}

func (w *world) listens(address string) (listens, silent bool) {
	p := w.pod(address)
	w.locked(func() { listens, silent = !time.Now().Before(p.listensAt), p.silent })
	return listens, silent
}

func (w *world) state(name string) admit.State {
	synctest.Wait()
	return w.states[name]()
}

func (w *world) waitedFor(name string) (waiting bool) {
	synctest.Wait()
	w.locked(func() { waiting = w.waiting[name] })
	return waiting
}

// call is one request. Its other fields can be read once done is closed.
type call struct {
	*admittest.Exchange
	done     chan struct{}
	attempts []admit.Attempt
	// pod is the address that answered, and header what rouse put on the response.
	pod    string
	header http.Header
	record admit.Record
}

func (w *world) get(name string, header ...string) *call {
	return w.send(admittest.New(http.MethodGet, name+".test", "/", header...))
}

// send starts a request, which takes the pod as long as its Delay header says.
func (w *world) send(ex *admittest.Exchange) *call {
	c := &call{Exchange: ex, done: make(chan struct{}), header: http.Header{}}
	ex.Backend = func(attempt *admit.Attempt) admit.Result { return w.attempt(c, attempt) }
	w.calls.Go(func() {
		defer close(c.done)
		w.Serve(c)
		c.addHeader(c.Answered.Header)
	})
	synctest.Wait()
	return c
}

func (w *world) flood(name string, n int, header ...string) []*call {
	calls := make([]*call, n)
	for i := range calls {
		calls[i] = w.get(name, header...)
	}
	return calls
}

func (w *world) attempt(c *call, attempt *admit.Attempt) admit.Result {
	c.attempts = append(c.attempts, *attempt)
	if listens, silent := w.listens(attempt.Address); !listens {
		if !silent {
			return admit.Result{Outcome: admit.NotSent, Err: errRefused}
		}
		if attempt.DialTimeout > 0 {
			time.Sleep(min(attempt.DialTimeout, connectTimeout))
		} else {
			time.Sleep(connectTimeout)
		}
		return admit.Result{Outcome: admit.NotSent, Err: context.DeadlineExceeded}
	}
	p, result := w.pod(attempt.Address), admit.Result{Status: http.StatusOK}
	w.locked(func() {
		p.served++
		p.load++
		p.peak = max(p.peak, p.load)
		if len(p.outcomes) > 0 {
			result, p.outcomes = p.outcomes[0], p.outcomes[1:]
		}
	})
	delay, _ := time.ParseDuration(c.Headers.Get("Delay"))
	time.Sleep(delay)
	w.locked(func() { p.load-- })
	if result.Outcome == admit.Completed {
		c.pod = attempt.Address
		c.addHeader(attempt.AddToResponse)
	}
	return result
}

func (c *call) addHeader(fields []route.Field) {
	for _, field := range fields {
		c.header.Add(field.Name, field.Value)
	}
}

func (c *call) ended() bool {
	synctest.Wait()
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *call) wait() *call {
	<-c.done
	return c
}

func (w *world) servedBy(address string, calls ...*call) {
	w.t.Helper()
	for _, c := range calls {
		require.Equal(w.t, http.StatusOK, c.wait().record.Status, "reason %q", c.record.Reason)
		require.Equal(w.t, address, c.pod)
	}
}

func (w *world) failed(c *call, status int, reason admit.Reason, after time.Duration) {
	w.t.Helper()
	assert.Equal(w.t, status, c.wait().Answered.Status)
	assert.Equal(w.t, string(reason), c.header.Get(admit.ReasonHeader))
	assert.Equal(w.t, reason, c.record.Reason)
	assert.Equal(w.t, status, c.record.Status)
	assert.Equal(w.t, after, c.record.Duration)
}

// The world is its own observer.

func (w *world) Observe(key route.Key, state func() admit.State) admit.RouteObserver {
	if state != nil {
		w.states[key.Name] = state
	}
	return w
}

func (w *world) Finished(ex admit.Exchange, record *admit.Record) {
	if c, ok := ex.(*call); ok {
		c.record = *record
	}
}

func (w *world) Woke(took time.Duration)          { w.locked(func() { w.wakes = append(w.wakes, took) }) }
func (w *world) Trace(admit.Exchange) admit.Trace { return nil }
func (w *world) HandedOff(string)                 {}
func (w *world) Close()                           {}

// sample returns what the scaler is told of a route.
func (w *world) sample(name string) (sample demand.Sample) {
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	_ = w.meters.Follow(ctx, func(report *demand.Report) error {
		for _, s := range report.Routes {
			if s.Name == name {
				sample = s
			}
		}
		return context.Canceled
	})
	return sample
}
