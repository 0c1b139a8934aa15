package discovery

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/route"
)

var (
	direct    = Config{DirectPodRouting: true, EarlyAdmission: true}
	resources = []string{"httpscaledobjects", "interceptorroutes", "services", "endpointslices", "configmaps"}
)

// heal is the longest pause between two attempts at the API server.
const heal = 2 * time.Second

func TestReadyOnlyWhenEverythingIsListed(t *testing.T) {
	for _, slow := range resources {
		t.Run(slow, func(t *testing.T) {
			inCluster(t, direct, func(t *testing.T, c *cluster) {
				c.apply(newRoute("web", "web", ""), newService("web"), newSlice("web-1", "web", 8080, at("a", "192.0.2.1")))
				c.setAway(true, slow)
				c.start()
				pass(3 * time.Second)
				assert.False(t, c.source.Ready())

				c.setAway(false, slow)
				pass(heal)
				require.True(t, c.source.Ready())
				assert.True(t, c.has("web"))
				assert.Equal(t, []string{"192.0.2.1:8080"}, c.addresses(web))
			})
		})
	}
}

func TestOutageKeepsWhatIsKnownAndHealsQuickly(t *testing.T) {
	inCluster(t, direct, func(t *testing.T, c *cluster) {
		old := newSlice("web-1", "web", 8080, at("a", "192.0.2.1"))
		c.apply(newRoute("web", "web", ""), newRoute("gone", "web", ""), newService("web"), old)
		c.start()
		c.setAway(true, resources...)
		c.remove(old)
		c.remove(newRoute("gone", "web", ""))
		c.apply(newSlice("web-2", "web", 8080, at("b", "192.0.2.2")), newRoute("new", "web", ""))
		pass(10 * time.Minute)
		assert.True(t, c.source.Ready())
		assert.True(t, c.has("gone"))
		assert.Equal(t, []string{"192.0.2.1:8080"}, c.addresses(web))

		c.setAway(false, resources...)
		pass(heal)
		assert.False(t, c.has("gone"))
		assert.True(t, c.has("new"))
		assert.Equal(t, []string{"192.0.2.2:8080"}, c.addresses(web))
	})
}

func TestUndecodableRouteHarmsNoOther(t *testing.T) {
	inCluster(t, direct, func(t *testing.T, c *cluster) {
		broken := newRoute("broken", "web", "")
		broken.Object["spec"] = "not an object"
		c.apply(broken, newRoute("odd", "web", `timeouts: {request: "30"}`), newRoute("web", "web", ""))
		c.start()
		c.apply(newRoute("new", "web", ""))
		assert.False(t, c.has("broken"))
		assert.True(t, c.has("web"))
		assert.True(t, c.has("new"))
	})
}

func TestChangesCostOnlyWhatTheyTouch(t *testing.T) {
	inCluster(t, direct, func(t *testing.T, c *cluster) {
		for i := range 50 {
			name := fmt.Sprint("app-", i)
			c.apply(newRoute(name, name, ""), newService(name), newSlice(name, name, 8080))
		}
		c.start()
		tables, sets := c.work()

		awake := newRoute("app-1", "app-1", "")
		awake.Object["status"] = map[string]any{"state": "Awake", "replicas": int64(1)}
		c.apply(awake, newService("unrouted"), newSlice("unrouted", "unrouted", 8080, at("x", "192.0.2.9")))
		c.apply(newSlice("app-1", "app-1", 8080, at("a", "192.0.2.1")))
		pass(time.Hour)
		tablesNow, setsNow := c.work()
		assert.Equal(t, tables, tablesNow)
		assert.Equal(t, sets+1, setsNow)
	})
}

func TestFallbackHasBackendsToo(t *testing.T) {
	inCluster(t, direct, func(t *testing.T, c *cluster) {
		c.apply(newRoute("web", "web", "coldStart: {fallback: {service: {name: spare, portName: http}}}"),
			newService("spare"), newSlice("spare", "spare", 8080, at("a", "192.0.2.1")))
		c.start()
		assert.Equal(t, []string{"192.0.2.1:8080"}, c.addresses(route.ServicePort{Namespace: namespace, Service: "spare", PortName: "http"}))
	})
}

func TestDeletedRoutesPortLastsWhileRequestsWait(t *testing.T) {
	inCluster(t, direct, func(t *testing.T, c *cluster) {
		c.apply(newRoute("web", "web", ""), newService("web"))
		c.start()
		c.setWaiting(true)
		c.remove(newRoute("web", "web", ""))
		pass(time.Minute)
		c.apply(newSlice("web-1", "web", 8080, at("a", "192.0.2.1")))
		assert.Equal(t, []string{"192.0.2.1:8080"}, c.addresses(web))

		c.setWaiting(false)
		pass(linger + time.Second)
		_, kept := c.gate(web)
		assert.False(t, kept)
		assert.Zero(t, c.openWatches("pods"))
	})
}

func TestOnlyLabelledConfigMapsAreBodies(t *testing.T) {
	inCluster(t, direct, func(t *testing.T, c *cluster) {
		page := &corev1.ConfigMap{ObjectMeta: named("page"), Data: map[string]string{"index.html": "soon"}}
		page.Labels = map[string]string{v1beta1.ResponseBodyLabel: "true"}
		c.apply(page, &corev1.ConfigMap{ObjectMeta: named("private"), Data: map[string]string{"key": "value"}})
		c.start()
		assert.Equal(t, map[string]map[string]string{"page": page.Data}, c.bodies)
		c.remove(page)
		assert.Nil(t, c.bodies["page"])
	})
}

func TestReadyInterceptorsAreCountedOnce(t *testing.T) {
	inCluster(t, Config{ProxyService: types.NamespacedName{Namespace: namespace, Name: "proxy"}}, func(t *testing.T, c *cluster) {
		c.apply(newSlice("v4", "proxy", 8080, at("a", "192.0.2.1"), at("b", "192.0.2.2"), with(at("c", "192.0.2.3"), false, true, true)),
			newSlice("v6", "proxy", 8080, at("a", "2001:db8::1")))
		c.start()
		assert.Equal(t, 2, c.interceptors)
		c.apply(newSlice("v4", "proxy", 8080, at("a", "192.0.2.1")))
		assert.Equal(t, 1, c.interceptors)
	})
}
