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
