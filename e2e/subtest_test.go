//go:build e2e

package e2e

import (
	"testing"

	"rouse.example/rouse/e2e/harness"
)

// subtest runs a parallel subtest that shares its parent's namespace and installation.
func subtest(t *testing.T, env *harness.Env, name string, test func(*testing.T, *harness.Env)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, env.For(t))
	})
}
