package operator

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func TestLeaseIsHandedOverOnlyOnceTheLeaderHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stopping = 20 * time.Second
		election := &Election{LeaseDuration: time.Hour, RenewDeadline: time.Minute, RetryPeriod: time.Second}
		leases := fake.NewSimpleClientset().CoordinationV1()
		var leader atomic.Pointer[string]
		contend := func(ctx context.Context, name string) {
			lock := &resourcelock.LeaseLock{LeaseMeta: metav1.ObjectMeta{Name: leaseName}, Client: leases, LockConfig: resourcelock.ResourceLockConfig{Identity: name}}
			assert.NoError(t, election.term(ctx, lock, func(ctx context.Context) error {
				assert.Nil(t, leader.Swap(&name))
				<-ctx.Done()
				time.Sleep(stopping)
				leader.Store(nil)
				return nil
			}))
		}
		first, stopFirst := context.WithCancel(t.Context())
		second, stopSecond := context.WithCancel(t.Context())
		go contend(first, "first")
		synctest.Wait()
		go contend(second, "second")
		time.Sleep(time.Minute)
		require.Equal(t, new("first"), leader.Load())

		stopFirst()
		time.Sleep(stopping + 5*time.Second)
		require.Equal(t, new("second"), leader.Load())
		stopSecond()
		time.Sleep(2 * stopping)
	})
}

// severedLock gets no answers while it is cut off.
type severedLock struct {
	resourcelock.Interface

	cut atomic.Bool
}

func (l *severedLock) reach(ctx context.Context) error {
	for l.cut.Load() && ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond)
	}
	return ctx.Err()
}

func (l *severedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	if err := l.reach(ctx); err != nil {
		return nil, nil, err
	}
	return l.Interface.Get(ctx)
}

func (l *severedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if err := l.reach(ctx); err != nil {
		return err
	}
	return l.Interface.Update(ctx, record)
}

func TestLeaderThatIsCutOffStopsBeforeAnotherStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		election := &Election{LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second}
		leases := fake.NewSimpleClientset().CoordinationV1()
		var leader atomic.Pointer[string]
		contend := func(name string) *severedLock {
			lock := &severedLock{Interface: &resourcelock.LeaseLock{
				LeaseMeta: metav1.ObjectMeta{Name: leaseName}, Client: leases, LockConfig: resourcelock.ResourceLockConfig{Identity: name},
			}}
			go func() {
				assert.NoError(t, election.term(t.Context(), lock, func(ctx context.Context) error {
					assert.Nil(t, leader.Swap(&name), "two lead at once")
					<-ctx.Done()
					leader.CompareAndSwap(&name, nil)
					return nil
				}))
			}()
			time.Sleep(time.Minute)
			return lock
		}
		first, second := contend("first"), contend("second")

		first.cut.Store(true)
		time.Sleep(21 * time.Second)
		require.Equal(t, new("second"), leader.Load())

		first.cut.Store(false)
		time.Sleep(200 * time.Millisecond)
		record, _, err := (&resourcelock.LeaseLock{LeaseMeta: metav1.ObjectMeta{Name: leaseName}, Client: leases}).Get(t.Context())
		require.NoError(t, err)
		require.Equal(t, second.Identity(), record.HolderIdentity, "the old leader gave up a lease that was not its own")
	})
}
