package inspect_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/inspect"
	"rouse.example/rouse/internal/manifest"
	"rouse.example/rouse/internal/route"
)

func check(tb testing.TB, manifests string, options route.Options) (out, messages string, err error) {
	tb.Helper()
	set, err := manifest.Read([]string{"-"}, strings.NewReader(manifests), "")
	require.NoError(tb, err)
	var listing, problems strings.Builder
	err = inspect.Check(set, options, &listing, &problems)
	return listing.String(), problems.String(), err
}

func TestCheckListsRoutesInAStableOrder(t *testing.T) {
	a, b := app("a"), replace(t, app("b"), "[b.test]", "[z.test, b.test], scalingMetric: {requestRate: {}}")
	for _, manifests := range []string{a + b, replace(t, b, "z.test, b.test", "b.test, z.test") + a} {
		out, messages, err := check(t, manifests, route.Options{})
		require.NoError(t, err)
		assert.Empty(t, messages)
		assert.Equal(t, `ROUTE    KIND               MATCH     SERVICE   TARGET            WORKLOAD       REPLICAS
shop/a   HTTPScaledObject   a.test/   a:80      concurrency=100   Deployment/a   0-100
shop/b   HTTPScaledObject   b.test/   b:80      rate=100/1s       Deployment/b   0-100
shop/b   HTTPScaledObject   z.test/   b:80      rate=100/1s       Deployment/b   0-100
`, out)
	}
}

func TestCheckFailsOnAConflictUnlessHostsAreShared(t *testing.T) {
	manifests := app("a") + replace(t, app("b"), "[b.test]", "[a.test], pathPrefixes: [/b]", "namespace: shop", "namespace: other")
	out, messages, err := check(t, manifests, route.Options{})
	require.EqualError(t, err, "found 1 problem")
	assert.Empty(t, out)
	assert.Regexp(t, `^<stdin>:\d+: HTTPScaledObject other/b: spec.hosts: a.test/b gets no requests`, messages)

	_, _, err = check(t, manifests, route.Options{ShareHosts: true})
	assert.NoError(t, err)
}
