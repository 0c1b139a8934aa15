package operator

import (
	"context"
	"errors"
	"math"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"rouse.example/rouse/internal/kube"
)

// leaseName is the add-on's, so that its operator and rouse's never lead at once during an upgrade.
const leaseName = "http-add-on.keda.sh"

var errLeaseHeld = errors.New("another replica holds the lease")

// lease is one replica's hold on the Lease. It keeps the rules of client-go's
// leaderelection, which cannot be imported for the reason that package kube gives.
type lease struct {
	api      kube.Resource[*coordinationv1.Lease, *coordinationv1.LeaseList]
	identity string
	duration time.Duration

	// A holder is silent since its record last changed by this replica's clock, so clocks need not agree.
	seen   coordinationv1.LeaseSpec
	seenAt time.Time
	// written is this replica's last write, with which a renewal needs no read.
	written *coordinationv1.Lease
}

// claim takes or renews the lease. Of two replicas that try at once, the API server refuses one.
func (l *lease) claim(ctx context.Context) error {
	if l.written != nil && l.update(ctx, l.written) == nil {
		return nil
	}
	current, err := l.api.Get(ctx, leaseName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		current = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leaseName}}
		l.sign(&current.Spec)
		_, err = l.api.Create(ctx, current, metav1.CreateOptions{})
		return err
	} else if err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(current.Spec, l.seen) {
		l.seen, l.seenAt = current.Spec, time.Now()
	}
	lasts := time.Duration(ptr.Deref(current.Spec.LeaseDurationSeconds, 0)) * time.Second
	if holder := ptr.Deref(current.Spec.HolderIdentity, ""); holder != "" && holder != l.identity && time.Since(l.seenAt) < lasts {
		return errLeaseHeld
	}
	return l.update(ctx, current)
}

func (l *lease) update(ctx context.Context, current *coordinationv1.Lease) (err error) {
	l.sign(&current.Spec)
	if l.written, err = l.api.Update(ctx, current, metav1.UpdateOptions{}); err != nil {
		l.written = nil
	}
	return err
}

func (l *lease) sign(spec *coordinationv1.LeaseSpec) {
	now := metav1.NowMicro()
	if !l.holds(spec) {
		spec.HolderIdentity, spec.AcquireTime = &l.identity, &now
		spec.LeaseTransitions = new(ptr.Deref(spec.LeaseTransitions, -1) + 1)
	}
	spec.RenewTime, spec.LeaseDurationSeconds = &now, new(int32(math.Ceil(l.duration.Seconds())))
}

func (l *lease) holds(spec *coordinationv1.LeaseSpec) bool {
	return ptr.Deref(spec.HolderIdentity, "") == l.identity
}

// release spares the next leader the wait. If it fails, the lease runs out by itself.
func (l *lease) release(ctx context.Context) {
	l.written = nil
	if current, err := l.api.Get(ctx, leaseName, metav1.GetOptions{}); err == nil && l.holds(&current.Spec) {
		current.Spec.HolderIdentity = new("")
		_, _ = l.api.Update(ctx, current, metav1.UpdateOptions{})
	}
}
