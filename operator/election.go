package operator

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// leaseName is the add-on's, so that its operator and rouse's never lead at once during an upgrade.
const leaseName = "http-add-on.keda.sh"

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
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: o.Election.Namespace, Name: leaseName},
		Client:     o.clients.leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()},
	}
	for ctx.Err() == nil {
		if err := o.Election.term(ctx, lock, lead); err != nil {
			return err
		}
	}
	return nil
}

// term waits for the lease and leads until it is lost or ctx ends. It gives
// the lease up only once lead has returned.
func (e *Election) term(ctx context.Context, lock resourcelock.Interface, lead func(context.Context) error) error {
	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          lock,
		LeaseDuration: e.LeaseDuration,
		RenewDeadline: e.RenewDeadline,
		RetryPeriod:   e.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { won <- held },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}
	running, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() { elector.Run(running) })
	defer func() {
		stopRenewing()
		renewing.Wait()
		if elector.IsLeader() {
			e.release(ctx, lock)
		}
	}()

	select {
	case <-ctx.Done():
		return nil
	case held := <-won:
		leading, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(held, stop)()
		return lead(leading)
	}
}

// release spares the next leader the wait for the lease to run out. The elector's
// ReleaseOnCancel does not serve: after a failed renewal it keeps the term going
// while it tries, which is past the lease's end, and then clears the next leader's lease.
func (e *Election) release(ctx context.Context, lock resourcelock.Interface) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.RenewDeadline)
	defer cancel()
	record, _, err := lock.Get(ctx)
	if err != nil || record.HolderIdentity != lock.Identity() {
		return
	}
	record.HolderIdentity = ""
	_ = lock.Update(ctx, *record) // If it fails, the lease runs out by itself.
}
