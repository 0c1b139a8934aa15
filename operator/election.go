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
	until, won := c.acquire(ctx)
	if !won {
		return nil
	}
	defer c.release(ctx)

	leading, stepDown := context.WithCancel(ctx)
	holding, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer stepDown()
		c.renew(holding, until)
	})
	defer renewing.Wait()
	defer stopRenewing()

	c.log.Info("Became the leader")
	defer c.log.Info("No longer the leader")
	return lead(leading)
}

// acquire claims the lease again and again, until it has won or ctx ends.
func (c *contender) acquire(ctx context.Context) (until time.Time, won bool) {
	const immediate, sliding = true, true
	retries := wait.Backoff{Duration: c.RetryPeriod, Jitter: 0.2}.DelayFunc()
	err := retries.Until(ctx, immediate, sliding, func(ctx context.Context) (bool, error) {
		var err error
		until, err = c.claim(ctx)
		return err == nil, nil
	})
	return until, err == nil
}

// renew returns when the right to lead has run out, another replica has the lease, or ctx ends.
func (c *contender) renew(ctx context.Context, until time.Time) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	expiry := time.AfterFunc(time.Until(until), func() {
		stop()
		c.log.Warn("Cannot renew the leader's lease in time", "namespace", c.Namespace, "lease", leaseName)
	})
	defer expiry.Stop()
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		switch until, err := c.claim(ctx); {
		case err == nil:
			expiry.Reset(time.Until(until))
		case errors.Is(err, errLeaseHeld):
			stop()
		}
	}, c.RetryPeriod)
}

// claim returns until when this replica may lead. That counts from the moment
// before the claim was sent, which is before any other replica can have seen it.
func (c *contender) claim(ctx context.Context) (until time.Time, err error) {
	until = time.Now().Add(c.RenewDeadline)
	bounded, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	err = c.lease.claim(bounded)
	lostRace := errors.Is(err, errLeaseHeld) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
	if err != nil && !lostRace && ctx.Err() == nil {
		c.log.Warn("Cannot claim the leader's lease", "namespace", c.Namespace, "lease", leaseName, "error", err)
	}
	return until, err
}

// release works even after ctx has ended.
func (c *contender) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.RenewDeadline)
	defer cancel()
	c.lease.release(ctx)
}
