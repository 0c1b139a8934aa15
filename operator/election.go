package operator

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Election says where and how fast the replicas choose their leader.
type Election struct {
	Namespace                                 string
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
}

// contend leads whenever this replica holds the lease, until ctx ends. Losing
// the lease does not end the process, which still has KEDA to answer.
func (o *operator) contend(ctx context.Context) error {
	leading := promauto.With(o.metrics).NewGauge(prometheus.GaugeOpts{Name: "operator_leader", Help: "1 on the replica that leads."})
	lead := func(ctx context.Context) error {
		leading.Set(1)
		defer leading.Set(0)
		return o.lead(ctx)
	}
	if o.Election == nil {
		return lead(ctx)
	}
	host, _ := os.Hostname() // It only makes the lease easier to read.
	contender := &contender{Election: *o.Election, log: o.log, lease: lease{
		api: o.client.Leases(o.Election.Namespace), identity: host + "_" + rand.Text(), duration: o.Election.LeaseDuration,
	}}
	for ctx.Err() == nil {
		if err := contender.term(ctx, lead); err != nil {
			return err
		}
	}
	return nil
}

// contender is one replica in the election.
type contender struct {
	Election

	lease lease
	log   *slog.Logger
}

// term waits for the lease and leads until it is lost or ctx ends. It gives
// the lease up only once lead has returned.
func (c *contender) term(ctx context.Context, lead func(context.Context) error) error {
	var until time.Time
	for won := false; !won; {
		until = time.Now().Add(c.RenewDeadline)
		if won = c.claim(ctx, until) == nil; !won && !pause(ctx, wait.Jitter(c.RetryPeriod, 0.2)) {
			return nil
		}
	}
	leading, stepDown := context.WithCancel(ctx)
	running, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer stepDown()
		c.renew(running, until)
	})
	c.log.Info("Became the leader")
	err := lead(leading)
	c.log.Info("No longer the leader")
	stopRenewing()
	renewing.Wait()

	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.RenewDeadline)
	defer cancel()
	c.lease.release(releasing)
	return err
}

// renew returns when the right to lead has run out. Each claim extends that from
// the moment before it was sent, which is before any other replica can have seen it.
func (c *contender) renew(ctx context.Context, until time.Time) {
	sent := until.Add(-c.RenewDeadline)
	for pause(ctx, min(c.RetryPeriod-time.Since(sent), time.Until(until))) && time.Now().Before(until) {
		sent = time.Now()
		switch err := c.claim(ctx, until); {
		case err == nil:
			until = sent.Add(c.RenewDeadline)
		case errors.Is(err, errLeaseHeld):
			return
		}
	}
}

func (c *contender) claim(ctx context.Context, deadline time.Time) error {
	bounded, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := c.lease.claim(bounded)
	lostRace := errors.Is(err, errLeaseHeld) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
	if err != nil && !lostRace && ctx.Err() == nil {
		c.log.Warn("Cannot claim the leader's lease", "namespace", c.Namespace, "lease", leaseName, "error", err)
	}
	return err
}

// pause reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
