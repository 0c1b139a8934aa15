// Package harness runs tests and benchmarks against a real cluster with KEDA.
//
//	func TestWake(t *testing.T) {
//		env := harness.New(t) // a namespace of its own, in parallel with other tests
//		rouse := env.Install() // from the chart, confined to that namespace
//		env.Deploy(harness.App{Name: "shop"})
//		env.Route("shop", "")
//		env.WaitAsleep("shop")
//		require.Equal(t, 200, rouse.Get("shop.test", "/").Status)
//	}
//
// Methods end the test when they fail, so they belong on the test's goroutine; those that return
// an error, and those that send requests, may be called from any. A failed test prints its
// namespace's objects, events and logs. E2E_KEEP=1 leaves the namespace in place.
package harness

import (
	"context"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// T is the part of testing.T that the harness uses. Programs get one from Main.
type T interface {
	require.TestingT
	Helper()
	Name() string
	Context() context.Context
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Env is one namespace of the test cluster.
type Env struct {
	*Cluster
	T         T
	Namespace string
}

// slots bounds the tests that use the cluster at once. `go test -parallel` cannot, because it
// would also count subtests and queue the long tests behind the short ones.
var slots = make(chan struct{}, parallelism())

func parallelism() int {
	if n, err := strconv.Atoi(os.Getenv("E2E_PARALLEL")); err == nil && n > 0 {
		return n
	}
	return 12
}

// New marks the test as parallel and gives it a new namespace.
func New(t *testing.T) *Env {
	t.Helper()
	t.Parallel()
	slots <- struct{}{}
	t.Cleanup(func() { <-slots })
	return Serial(t)
}

// Serial gives a new namespace to a test that needs the cluster to itself, or to a program.
func Serial(t T) *Env {
	t.Helper()
	name := strings.TrimPrefix(strings.ToLower(t.Name()), "test")
	name = regexp.MustCompile(`[^a-z0-9]`).ReplaceAllString(name, "")
	return inNamespace(t, metav1.ObjectMeta{GenerateName: "e2e-" + name[:min(len(name), 24)] + "-"})
}

// Named is Serial for manifests that name their namespace. It must not exist yet.
func Named(t T, namespace string) *Env {
	t.Helper()
	return inNamespace(t, metav1.ObjectMeta{Name: namespace})
}

func inNamespace(t T, meta metav1.ObjectMeta) *Env {
	t.Helper()
	cluster, err := connect()
	require.NoError(t, err)
	namespace := &corev1.Namespace{ObjectMeta: meta}
	require.NoError(t, cluster.Client.Create(t.Context(), namespace))
	e := &Env{Cluster: cluster, T: t, Namespace: namespace.Name}
	e.cleanUp(func(ctx context.Context) error { return cluster.Client.Delete(ctx, namespace) })
	t.Cleanup(func() {
		if t.Failed() {
			e.Dump()
		}
	})
	return e
}

// For returns the same namespace, reporting to a subtest.
func (e *Env) For(t T) *Env {
	return &Env{Cluster: e.Cluster, T: t, Namespace: e.Namespace}
}

// cleanUp removes something from the cluster when the test ends.
func (e *Env) cleanUp(remove func(context.Context) error) {
	if os.Getenv("E2E_KEEP") != "" {
		return
	}
	e.T.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		if err := remove(ctx); err != nil {
			e.T.Errorf("clean up %s: %v", e.Namespace, err)
		}
	})
}
