package discovery

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

// newScaledObject has a cooldown of a minute, and was last active now.
func newScaledObject(t *testing.T, name, routeName string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {namespace: %s, name: %s},
  spec: {cooldownPeriod: 60, triggers: [{type: external-push, metadata: {interceptorRoute: %s}}]}, status: {lastActiveTime: %q}}`,
		namespace, name, routeName, time.Now().Format(time.RFC3339)), object))
	return object
}

// idleFor is how long KEDA would take a ScaledObject to have been idle.
func (c *cluster) idleFor(name string) time.Duration {
	object, err := c.routes.Tracker().Get(keda.ScaledObjects, namespace, name, metav1.GetOptions{})
	require.NoError(c.t, err)
	stored, _ := object.(*unstructured.Unstructured)
	so, err := keda.FromUnstructured(stored)
	require.NoError(c.t, err)
	return time.Since(so.LastActive)
}

// operate follows the meters as an operator does.
func (c *cluster) operate() (leave func()) {
	ctx, leave := context.WithCancel(c.t.Context())
	go func() { _ = c.meters.Follow(ctx, func(*demand.Report) error { return nil }) }()
	return leave
}

func TestInterceptorKeepsBusyWorkloadsAwakeOnlyWhileNoOperatorFollows(t *testing.T) {
	inCluster(t, Config{StandIn: true}, func(t *testing.T, c *cluster) {
		c.apply(newRoute("web", "web", "dependsOn: [{name: api}, {name: asleep}]"), newScaledObject(t, "front", "web"))
		for _, name := range []string{"api", "blog", "asleep"} {
			c.apply(newRoute(name, name, ""), newScaledObject(t, name, name))
		}
		c.apply(newSlice("web", "web", 80, at("web", "192.0.2.1")), newSlice("blog", "blog", 80, at("blog", "192.0.2.2")),
			newSlice("api", "api", 80, with(at("starting", "192.0.2.3"), false, false, false)))
		leave := c.operate()
		c.start()
		c.meters.Meter(route.Key{Namespace: namespace, Name: "blog"})
		c.meters.Meter(route.Key{Namespace: namespace, Name: "web"}).Begin(time.Now())
		pass(40 * time.Second)
		assert.Equal(t, 40*time.Second, c.idleFor("front"))
		assert.Zero(t, c.openWatches("scaledobjects"))

		leave()
		for range 100 {
			pass(3 * time.Second)
			assert.Less(t, c.idleFor("front"), 35*time.Second)
			assert.Less(t, c.idleFor("api"), 35*time.Second, "a dependency")
		}
		assert.Equal(t, 340*time.Second, c.idleFor("blog"), "it has had no request")
		assert.Equal(t, 340*time.Second, c.idleFor("asleep"), "the next operator must wake it")
		assert.Equal(t, 1, c.openWatches("scaledobjects"))

		c.operate()
		pass(time.Hour)
		assert.Greater(t, c.idleFor("front"), 59*time.Minute)
		assert.Zero(t, c.openWatches("scaledobjects"))
	})
}
