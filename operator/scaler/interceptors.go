package scaler

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/scaling"
)

const (
	dialTimeout = 2 * time.Second
	// A request held by an interceptor that is not yet followed wakes nothing, so the pauses are short.
	firstRedial, lastRedial = 20 * time.Millisecond, 500 * time.Millisecond
)

// interceptors keeps one demand stream open to each interceptor.
type interceptors struct {
	ledger  *scaling.Ledger
	client  *demand.Client
	log     *slog.Logger
	changed chan struct{}

	firstReport prometheus.Histogram
	failures    prometheus.Counter

	mu sync.Mutex
	// ready has an entry for each listed address.
	ready map[string]bool
	// redial has an entry for each followed address, which cuts its pause short.
	redial map[string]chan struct{}
}

func newInterceptors(ledger *scaling.Ledger, options Options, log *slog.Logger) *interceptors {
	dial := options.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	// The names are those of the KEDA HTTP add-on's scaler, which polls.
	metrics := promauto.With(options.Registerer)
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "scaler_pinger_endpoints", Help: "Interceptors that the scaler knows of.",
	}, func() float64 {
		known, _ := ledger.Interceptors(time.Now())
		return float64(known)
	})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "scaler_pinger_unreachable_pods", Help: "Silent interceptors. While there is one, no workload is put to sleep.",
	}, func() float64 {
		_, silent := ledger.Interceptors(time.Now())
		return float64(len(silent))
	})
	return &interceptors{
		ledger:  ledger,
		client:  demand.NewClient(dial),
		log:     log,
		changed: make(chan struct{}, 1),
		redial:  map[string]chan struct{}{},
		firstReport: metrics.NewHistogram(prometheus.HistogramOpts{
			Name: "scaler_pinger_fetch_duration_seconds", Help: "Time from opening a demand stream to its first report.",
		}),
		failures: metrics.NewCounter(prometheus.CounterOpts{
			Name: "scaler_pinger_fetch_errors_total", Help: "Demand streams that broke, or that a ready interceptor did not open.",
		}),
	}
}

func (in *interceptors) set(list []scaling.Interceptor) {
	in.ledger.SetInterceptors(time.Now(), list)
	ready := make(map[string]bool, len(list))
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, interceptor := range list {
		ready[interceptor.Address] = interceptor.Ready
		if interceptor.Ready && !in.ready[interceptor.Address] {
			signal(in.redial[interceptor.Address])
		}
	}
	in.ready = ready
	signal(in.changed)
}

// signal wakes the receiver of a channel with room for one, and never blocks.
func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func (in *interceptors) run(ctx context.Context) {
	var followers sync.WaitGroup
	defer followers.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-in.changed:
		}
		in.mu.Lock()
		for address := range in.ready {
			if in.redial[address] == nil {
				redial := make(chan struct{}, 1)
				in.redial[address] = redial
				followers.Go(func() { in.follow(ctx, address, redial) })
			}
		}
		in.mu.Unlock()
	}
}

// follow reopens an interceptor's stream for as long as it is listed. An open
// stream outlives the listing, since a pod that was deleted by force may still serve.
func (in *interceptors) follow(ctx context.Context, address string, redial chan struct{}) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstRedial, lastRedial
	complaints := rate.Sometimes{Interval: time.Minute}
	for {
		opened, heard := time.Now(), false
		err := in.client.Follow(ctx, address, func(report *demand.Report) {
			now := time.Now()
			in.ledger.Record(now, address, report)
			if !heard {
				heard = true
				in.firstReport.Observe(now.Sub(opened).Seconds())
			}
		})
		in.ledger.Disconnected(time.Now(), address)
		ready, listed := in.carryOn(address)
		if ctx.Err() != nil || !listed {
			return
		}
		if err != nil && (heard || ready) {
			in.failures.Inc()
			complaints.Do(func() {
				in.log.Warn("an interceptor is silent; no workload is put to sleep until it reports or is gone",
					"address", address, "error", err)
			})
		}
		if heard && time.Since(opened) > lastRedial {
			pauses.Reset()
		}
		select {
		case <-ctx.Done():
			return
		case <-redial:
		case <-time.After(pauses.NextBackOff()):
		}
		// Its address may be another pod's by now.
		if _, listed := in.carryOn(address); !listed {
			return
		}
	}
}

// carryOn returns an address's state. If it is not listed, its follower must end.
func (in *interceptors) carryOn(address string) (ready, listed bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if ready, listed = in.ready[address]; !listed {
		delete(in.redial, address)
	}
	return ready, listed
}
