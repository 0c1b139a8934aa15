package operator

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/fake"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var usualElection = Election{LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second}

// ballot is an API server with the Lease, and a check that no two replicas lead at once.
type ballot struct {
	t      *testing.T
	mu     sync.Mutex
	leases coordinationclient.LeaseInterface
	leader atomic.Pointer[string]
	// stopping is how long a leader takes to stop.
	stopping time.Duration
}

func inElection(t *testing.T, test func(*testing.T, *ballot)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &ballot{t: t, leases: fake.NewSimpleClientset().CoordinationV1().Leases("")})
	})
}

// replica is one contender's way to the ballot. It gets no answers while it is cut off.
type replica struct {
	coordinationclient.LeaseInterface

	ballot *ballot
	cut    atomic.Bool
	// lag is how long each call takes.
	lag  atomic.Int64
	stop context.CancelFunc
}

func (r *replica) Leases(string) coordinationclient.LeaseInterface { return r }

func (r *replica) reach(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Duration(r.lag.Load())):
	}
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) { return !r.cut.Load(), ctx.Err() })
}

func (r *replica) Get(ctx context.Context, name string, options metav1.GetOptions) (*coordinationv1.Lease, error) {
	if err := r.reach(ctx); err != nil {
		return nil, err
	}
	defer time.Sleep(time.Millisecond) // so that replicas can read the same version
	return r.LeaseInterface.Get(ctx, name, options)
}

// Update adds the check of the version, which the fake lacks.
func (r *replica) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	if err := r.reach(ctx); err != nil {
		return nil, err
	}
	r.ballot.mu.Lock()
	defer r.ballot.mu.Unlock()
	if stored, err := r.LeaseInterface.Get(ctx, lease.Name, metav1.GetOptions{}); err != nil || stored.ResourceVersion != lease.ResourceVersion {
		return nil, apierrors.NewConflict(coordinationv1.Resource("leases"), lease.Name, err)
	}
	version, _ := strconv.Atoi(lease.ResourceVersion)
	lease.ResourceVersion = strconv.Itoa(version + 1)
	return r.LeaseInterface.Update(ctx, lease, options)
}

func (b *ballot) lead(ctx context.Context, name string) {
	assert.Nil(b.t, b.leader.Swap(&name), "two lead at once")
	<-ctx.Done()
	time.Sleep(b.stopping)
	b.leader.CompareAndSwap(&name, nil)
}

func (b *ballot) start(run func(context.Context, *replica)) *replica {
	ctx, stop := context.WithCancel(b.t.Context())
	r := &replica{LeaseInterface: b.leases, ballot: b, stop: stop}
	var running sync.WaitGroup
	running.Go(func() { run(ctx, r) })
	b.t.Cleanup(running.Wait)
	return r
}

func (b *ballot) contend(name string, election Election) *replica {
	return b.start(func(ctx context.Context, r *replica) {
		c := &contender{Election: election, log: slog.New(slog.DiscardHandler), lease: lease{api: r, identity: name, duration: election.LeaseDuration}}
		for ctx.Err() == nil {
			assert.NoError(b.t, c.term(ctx, func(ctx context.Context) error {
				b.lead(ctx, name)
				return nil
			}))
		}
	})
}

// contendAsAddOn uses client-go's election, as the add-on's operator does.
func (b *ballot) contendAsAddOn() *replica {
	return b.start(func(ctx context.Context, r *replica) {
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta: metav1.ObjectMeta{Name: leaseName}, Client: r, LockConfig: resourcelock.ResourceLockConfig{Identity: "add-on"},
			},
			LeaseDuration: usualElection.LeaseDuration, RenewDeadline: usualElection.RenewDeadline, RetryPeriod: usualElection.RetryPeriod,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(ctx context.Context) { b.lead(ctx, "add-on") },
				OnStoppedLeading: func() {},
			},
		})
	})
}

func (b *ballot) requireLeader(after time.Duration, name string) {
	b.t.Helper()
	time.Sleep(after)
	require.Equal(b.t, &name, b.leader.Load())
}

func TestLeaseIsHandedOverOnlyOnceTheLeaderHasStopped(t *testing.T) {
	inElection(t, func(_ *testing.T, b *ballot) {
		b.stopping = time.Minute
		first := b.contend("first", usualElection)
		b.requireLeader(time.Second, "first")
		b.contend("second", usualElection)
		b.requireLeader(time.Minute, "first")

		first.stop()
		b.requireLeader(b.stopping+3*time.Second, "second")
	})
}

func TestLeaderThatIsCutOffStopsBeforeAnotherStarts(t *testing.T) {
	inElection(t, func(_ *testing.T, b *ballot) {
		first := b.contend("first", usualElection)
		b.requireLeader(time.Second, "first")
		b.contend("second", usualElection)

		first.cut.Store(true)
		b.requireLeader(5*time.Second, "first")
		first.cut.Store(false)
		b.requireLeader(time.Minute, "first")

		first.cut.Store(true)
		b.requireLeader(19*time.Second+500*time.Millisecond, "second")
		first.cut.Store(false)
		for range 600 {
			b.requireLeader(100*time.Millisecond, "second")
		}
	})
}

func TestRightToLeadCountsFromBeforeTheLastClaim(t *testing.T) {
	inElection(t, func(t *testing.T, b *ballot) {
		first := b.contend("first", usualElection)
		b.requireLeader(time.Second, "first")
		first.lag.Store(int64(time.Second)) // The claim that is sent at 2 s is answered at 3 s.
		b.requireLeader(2500*time.Millisecond, "first")
		first.cut.Store(true)
		b.requireLeader(8400*time.Millisecond, "first")
		time.Sleep(200 * time.Millisecond)
		assert.Nil(t, b.leader.Load())
	})
}

func TestLeaderOutlastsASlowAPIServer(t *testing.T) {
	inElection(t, func(_ *testing.T, b *ballot) {
		first := b.contend("first", usualElection)
		b.requireLeader(5*time.Second, "first")
		first.lag.Store(int64(4 * time.Second))
		for range 600 {
			b.requireLeader(100*time.Millisecond, "first")
		}
	})
}

func TestOneOfManyWinsAFreeLease(t *testing.T) {
	inElection(t, func(t *testing.T, b *ballot) {
		for range 3 {
			var replicas []*replica
			for i := range 10 {
				replicas = append(replicas, b.contend(strconv.Itoa(i), usualElection))
			}
			time.Sleep(time.Second)
			require.NotNil(t, b.leader.Load())
			for _, r := range replicas {
				r.stop()
			}
			time.Sleep(time.Second)
		}
	})
}

func TestUpgradeAndRollbackNeverHaveTwoLeaders(t *testing.T) {
	inElection(t, func(_ *testing.T, b *ballot) {
		addOn := b.contendAsAddOn()
		b.requireLeader(time.Second, "add-on")
		rouse := b.contend("rouse", usualElection)
		b.requireLeader(time.Minute, "add-on")
		addOn.stop()
		b.requireLeader(21*time.Second, "rouse")

		b.contendAsAddOn()
		b.requireLeader(time.Minute, "rouse")
		rouse.stop()
		b.requireLeader(5*time.Second, "add-on")
	})
}
