package harness

import (
	"fmt"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Patience is how long any wait lasts. It is generous because only failing tests use it up.
const Patience = 3 * time.Minute

const pollInterval = 250 * time.Millisecond

// Eventually waits until check returns nil, and fails with its last error.
func (e *Env) Eventually(what string, check func() error) {
	e.T.Helper()
	e.Within(Patience, what, check)
}

// Within is Eventually for something that takes longer by design.
func (e *Env) Within(limit time.Duration, what string, check func() error) {
	e.T.Helper()
	for end := time.Now().Add(limit); ; time.Sleep(pollInterval) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(end) || e.T.Context().Err() != nil {
			e.T.Fatalf("gave up waiting for %s: %v", what, err)
		}
	}
}

// Consistently fails as soon as check returns an error within the period.
func (e *Env) Consistently(period time.Duration, what string, check func() error) {
	e.T.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(pollInterval) {
		if err := check(); err != nil {
			e.T.Fatalf("expected %s for %v: %v", what, period, err)
		}
	}
}

// FieldIs is a check for Eventually and Consistently; see TryField for the path.
func (e *Env) FieldIs(kind, name, path, want string) func() error {
	return func() error {
		got, err := e.TryField(kind, name, path)
		if err == nil && got != want {
			err = fmt.Errorf("%s %s has %s = %q, want %q", kind, name, path, got, want)
		}
		return err
	}
}

// WaitField waits until a field has a value.
func (e *Env) WaitField(kind, name, path, want string) {
	e.T.Helper()
	e.Eventually("a field", e.FieldIs(kind, name, path, want))
}

// WaitGone waits until an object no longer exists.
func (e *Env) WaitGone(kind, name string) {
	e.T.Helper()
	e.Eventually(kind+" "+name+" to go", func() error {
		object, err := e.TryGet(kind, name)
		if err == nil {
			return fmt.Errorf("it is still there, with finalizers %v", object.GetFinalizers())
		}
		return client.IgnoreNotFound(err)
	})
}

// WaitCondition waits for a condition with this status ("True" or "False") and reason ("" for any).
// A condition about an earlier generation of the object does not count.
func (e *Env) WaitCondition(kind, name, conditionType, status, reason string) metav1.Condition {
	e.T.Helper()
	var found metav1.Condition
	e.Eventually(fmt.Sprintf("%s %s to be %s=%s %s", kind, name, conditionType, status, reason), func() error {
		object, err := e.TryGet(kind, name)
		if err != nil {
			return err
		}
		var typed struct {
			Status struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
			return err
		}
		c := meta.FindStatusCondition(typed.Status.Conditions, conditionType)
		if c == nil || string(c.Status) != status || reason != "" && c.Reason != reason ||
			c.ObservedGeneration != 0 && c.ObservedGeneration != object.GetGeneration() {
			return fmt.Errorf("at generation %d the conditions are %+v", object.GetGeneration(), typed.Status.Conditions)
		}
		found = *c
		return nil
	})
	return found
}

// Replicas returns a Deployment's spec.replicas.
func (e *Env) Replicas(deployment string) int {
	e.T.Helper()
	return int(*e.deployment(deployment).Spec.Replicas)
}

func (e *Env) deployment(name string) *appsv1.Deployment {
	e.T.Helper()
	d, err := e.Clientset.AppsV1().Deployments(e.Namespace).Get(e.T.Context(), name, metav1.GetOptions{})
	require.NoError(e.T, err)
	return d
}

// WaitReplicas waits until a Deployment wants n replicas and has n ready.
func (e *Env) WaitReplicas(deployment string, n int) {
	e.T.Helper()
	e.Eventually(strconv.Itoa(n)+" ready replicas of "+deployment, func() error {
		d := e.deployment(deployment)
		if int(*d.Spec.Replicas) != n || int(d.Status.ReadyReplicas) != n {
			return fmt.Errorf("%d of %d are ready", d.Status.ReadyReplicas, *d.Spec.Replicas)
		}
		return nil
	})
}

// WaitRollout waits until a Deployment's pods are all of its current template and ready.
// Old pods may still be terminating.
func (e *Env) WaitRollout(deployment string) {
	e.T.Helper()
	e.Eventually("the rollout of "+deployment, func() error {
		d := e.deployment(deployment)
		s, want := d.Status, *d.Spec.Replicas
		if s.ObservedGeneration != d.Generation || s.Replicas != want || s.UpdatedReplicas != want || s.AvailableReplicas != want {
			return fmt.Errorf("of %d pods, %d are new and %d available; want %d", s.Replicas, s.UpdatedReplicas, s.AvailableReplicas, want)
		}
		return nil
	})
}

// WaitAsleep waits until a Deployment wants no replicas and its last pod is gone.
func (e *Env) WaitAsleep(deployment string) {
	e.T.Helper()
	e.Eventually(deployment+" to sleep", func() error {
		d := e.deployment(deployment)
		pods := e.Pods(metav1.FormatLabelSelector(d.Spec.Selector))
		if *d.Spec.Replicas != 0 || len(pods) != 0 {
			return fmt.Errorf("it wants %d replicas and has %d pods", *d.Spec.Replicas, len(pods))
		}
		return nil
	})
}
