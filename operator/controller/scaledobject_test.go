package controller

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	clienttesting "k8s.io/client-go/testing"

	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/route"
)

const (
	cart        = "shop/cart"
	httpOnly    = `[{type: external-push, metadata: {scalerAddress: "scaler.rouse:9090", httpScaledObject: cart, targets: concurrency=100}}]`
	ownedByCart = `ownerReferences: [{kind: HTTPScaledObject, name: cart, uid: HTTPScaledObject/shop/cart, controller: true}]`
)

func TestGeneratedScaledObject(t *testing.T) {
	inCluster(t, "is the add-on's", func(t *testing.T, c *cluster) {
		c.route(cart, "", "replicas: {min: 0, max: 4}, scaledownPeriod: 60")
		c.requireField(cart, "spec", `
scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: cart}
pollingInterval: 15
cooldownPeriod: 60
initialCooldownPeriod: 0
minReplicaCount: 0
maxReplicaCount: 4
advanced: {restoreToOriginalReplicaCount: true}
triggers: `+httpOnly)
		require.True(t, metav1.IsControlledBy(c.get(scaledObjects, cart), c.get(routes, cart)))
		c.requireSettled()
	})

	inCluster(t, "loses what the route drops and keeps what the user adds", func(_ *testing.T, c *cluster) {
		c.route(cart, `labels: {team: a, app.kubernetes.io/instance: x}`, `replicas: {min: 1}, scaledObject: {
  triggers: [{type: cpu, metricType: Utilization, metadata: {value: "70"}}],
  fallback: {failureThreshold: 1, replicas: 2}, behavior: {scaleDown: {selectPolicy: Min}}}`)
		c.requireField(cart, "metadata.labels", "{team: a}")
		c.patch(scaledObjects, cart, `
metadata: {labels: {mine: x}}
spec: {minReplicaCount: 9, idleReplicaCount: 0, advanced: {horizontalPodAutoscalerConfig: {name: mine}}}`)
		c.requireField(cart, "spec.minReplicaCount", "1")

		c.patch(routes, cart, "{metadata: {labels: null}, spec: {replicas: null, scaledObject: null}}")
		c.requireField(cart, "metadata.labels", "{mine: x}")
		c.requireField(cart, "spec.triggers", httpOnly)
		c.requireField(cart, "spec.minReplicaCount", "null")
		c.requireField(cart, "spec.fallback", "null")
		c.requireField(cart, "spec.idleReplicaCount", "0")
		c.requireField(cart, "spec.advanced.horizontalPodAutoscalerConfig", "{name: mine}")
		c.requireSettled()
	})

	inCluster(t, "has further triggers as they were written", func(_ *testing.T, c *cluster) {
		const kafka = `{type: kafka, name: lag, metricType: Value, metadata: {topic: orders},
  authenticationRef: {name: broker, kind: ClusterTriggerAuthentication}}`
		c.route(cart, "", "scaledObject: {triggers: ["+kafka+"]}")
		c.requireField(cart, "spec.triggers", strings.TrimSuffix(httpOnly, "]")+", "+kafka+"]")
	})

	inCluster(t, "survives a garbled record", func(_ *testing.T, c *cluster) {
		c.route(cart, "", "")
		for _, record := range []string{"oops", "null", "[]", `{\"spec\": 3}`, `{\"metadata\": {\"annotations\": 1}}`} {
			c.patch(scaledObjects, cart, `{metadata: {annotations: {http.keda.sh/managed-fields: "`+record+`"}}, spec: {pollingInterval: 1}}`)
			c.requireField(cart, "spec.pollingInterval", "15")
		}
		c.requireSettled()
	})

	inCluster(t, "changes when a missing workload appears", func(t *testing.T, c *cluster) {
		c.route("shop/till", "", "")
		before := c.get(scaledObjects, "shop/till").Object["spec"]
		c.deploy("shop/till", 0, 0)
		require.NotEqual(t, before, c.get(scaledObjects, "shop/till").Object["spec"])
	})

	inCluster(t, "takes a tolerance only by hand, and never parses one", func(_ *testing.T, c *cluster) {
		const path = "spec.advanced.horizontalPodAutoscalerConfig.behavior.scaleUp"
		c.route(cart, "", `scaledObject: {behavior: {scaleUp: {selectPolicy: Min, tolerance: "1e-999999999"}}}`)
		c.requireField(cart, path, "{selectPolicy: Min}")
		c.patch(scaledObjects, cart, "spec: {advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: {tolerance: 50m}}}}}")
		c.patch(routes, cart, "spec: {scaledObject: {behavior: {scaleUp: {selectPolicy: Max}}}}")
		c.requireField(cart, path, "{selectPolicy: Max, tolerance: 50m}")
	})

	inCluster(t, "gives a running app a cooldown", func(_ *testing.T, c *cluster) {
		c.deploy(cart, 3, 3)
		c.route(cart, "", "")
		c.patch(routes, cart, "spec: {replicas: {max: 9}}")
		c.requireField(cart, "spec.initialCooldownPeriod", "300")

		c.deploy("shop/till", 3, 3)
		c.route("shop/till", "", "initialCooldownPeriod: 0")
		c.requireField("shop/till", "spec.initialCooldownPeriod", "0")
	})

	inCluster(t, "stays as it is while the route is invalid", func(t *testing.T, c *cluster) {
		c.route(cart, "", "replicas: {min: 2, max: 4}")
		c.takeUp(cart)
		for _, spec := range []string{"{replicas: {min: 5}}", "{replicas: {min: many}}", "{replicas: null, scaleTargetRef: null}"} {
			c.patch(routes, cart, "spec: "+spec)
			require.Contains(t, c.summary(cart), "False InvalidSpec")
			c.requireField(cart, "spec.minReplicaCount", "2")
		}
		c.requireSettled()
	})

	inCluster(t, "is made despite a mistake that does not bear on it", func(_ *testing.T, c *cluster) {
		c.route(cart, "", `hosts: [cart.test, "pr-*.cart.test"]`)
		c.requireField(cart, "spec.triggers", httpOnly)
	})

	inCluster(t, "finds a workload whose kind is in lower case", func(t *testing.T, c *cluster) {
		c.create(routes, "HTTPScaledObject", cart, "spec: {scaleTargetRef: {kind: deployment, name: cart, service: cart, port: 80}}")
		c.takeUp(cart)
		require.Equal(t, "Asleep True Reconciled Asleep", c.summary(cart))
	})

	for why, refusal := range map[string]error{
		"policy says no":         apierrors.NewForbidden(scaledObjects.GroupResource(), "cart", errors.New("policy says no")),
		"failed calling webhook": apierrors.NewInternalError(errors.New(`failed calling webhook "policy": no endpoints available`)),
	} {
		inCluster(t, "is tried again after "+why, func(t *testing.T, c *cluster) {
			var allowed atomic.Bool
			c.dynamic.PrependReactor("create", "scaledobjects", func(clienttesting.Action) (bool, runtime.Object, error) {
				return !allowed.Load(), nil, refusal
			})
			c.route(cart, "", "")
			require.Equal(t, "Stuck False ScaledObjectRejected ScaledObjectRejected", c.summary(cart))
			require.Contains(t, c.status(cart).Conditions[0].Message, why)
			allowed.Store(true)
			c.pass(lastRetry)
			c.requireField(cart, "spec.triggers", httpOnly)
		})
	}
}

func TestOwnership(t *testing.T) {
	for name, row := range map[string]struct {
		key, metadata, target, trigger string
		adopted                        bool
	}{
		"the add-on's":             {cart, ownedByCart, "cart", "httpScaledObject: cart", true},
		"of an earlier route":      {cart, strings.Replace(ownedByCart, "uid: H", "uid: old", 1), "cart", "httpScaledObject: cart", true},
		"the early add-on's":       {"shop/cart-app", "", "cart", "host: Cart.test", true},
		"with old keys":            {cart, "", "cart", `hosts: "other.test,cart.test"`, true},
		"offered":                  {"shop/mine", "annotations: {http.keda.sh/adopt-by: cart}", "cart", "", true},
		"offered to another":       {cart, "annotations: {http.keda.sh/adopt-by: till}", "cart", "", false},
		"hand-written":             {cart, "", "cart", "httpScaledObject: cart", false},
		"old keys of another host": {"shop/cart-app", "", "cart", "host: other.test", false},
		"same name only":           {cart, "", "till", "", false},
		"same workload only":       {"shop/mine", "", "cart", "", false},
		"another controller's":     {cart, "annotations: {http.keda.sh/adopt-by: cart}, ownerReferences: [{kind: App, name: cart, uid: x, controller: true}]", "cart", "", false},
	} {
		inCluster(t, name, func(t *testing.T, c *cluster) {
			c.create(scaledObjects, "ScaledObject", row.key, "{metadata: {"+row.metadata+"}, spec: {minReplicaCount: 2, scaleTargetRef: {name: "+row.target+
				"}, triggers: [{type: external-push, metadata: {"+row.trigger+"}}]}}")
			before := c.get(scaledObjects, row.key)
			c.route(cart, "finalizers: [httpscaledobject.http.keda.sh, example.com/other]", "hosts: [cart.test]")

			require.Equal(t, []string{"example.com/other"}, c.get(routes, cart).GetFinalizers())
			if row.key != cart {
				require.Nil(t, c.get(scaledObjects, cart))
			}
			if row.adopted {
				require.True(t, metav1.IsControlledBy(c.get(scaledObjects, row.key), c.get(routes, cart)))
				c.requireField(row.key, "spec.triggers", httpOnly)
				c.requireField(row.key, "spec.minReplicaCount", "2")
				require.Contains(t, c.events(), eventAdopted)
			} else {
				require.Equal(t, before, c.get(scaledObjects, row.key))
				require.Contains(t, c.summary(cart), "False ScaledObjectConflict")
			}
			c.requireSettled()
		})
	}

	inCluster(t, "skip deletes only the route's own", func(t *testing.T, c *cluster) {
		c.route(cart, "", "")
		c.patch(routes, cart, `metadata: {annotations: {httpscaledobject.keda.sh/skip-scaledobject-creation: "true"}}`)
		require.Nil(t, c.get(scaledObjects, cart))
		c.create(scaledObjects, "ScaledObject", cart, "spec: {scaleTargetRef: {name: cart}, triggers: "+httpOnly+"}")
		c.takeUp(cart)
		require.Equal(t, "Asleep True Reconciled Asleep", c.summary(cart))
	})

	inCluster(t, "an orphan is not taken back unasked", func(t *testing.T, c *cluster) {
		c.route(cart, "", "")
		c.patch(routes, cart, `metadata: {annotations: {httpscaledobject.keda.sh/orphan-scaledobject: "true", httpscaledobject.keda.sh/skip-scaledobject-creation: "true"}}`)
		require.Empty(t, c.get(scaledObjects, cart).GetOwnerReferences())
		c.patch(routes, cart, `metadata: {annotations: null}`)
		require.Contains(t, c.summary(cart), "False ScaledObjectConflict")
	})
}

func TestGrace(t *testing.T) {
	now := time.Now()
	for name, row := range map[string]struct {
		workload *diagnose.Workload
		want     time.Duration
	}{
		"running for days":   {&diagnose.Workload{Running: 1, Created: now.Add(-72 * time.Hour)}, 5 * time.Minute},
		"running for 90 s":   {&diagnose.Workload{Running: 1, Created: now.Add(-90 * time.Second)}, 90 * time.Second},
		"just started":       {&diagnose.Workload{Running: 1, Created: now}, leastGrace},
		"applied with route": {&diagnose.Workload{Replicas: 1, Created: now}, 0},
		"in a rollout":       {&diagnose.Workload{Replicas: 1, Created: now.Add(-time.Hour)}, 5 * time.Minute},
		"missing":            {nil, 0},
	} {
		r := &route.Route{Scaling: route.Scaling{Workload: &route.Workload{Cooldown: 5 * time.Minute}}}
		require.Equal(t, row.want, grace(diagnose.Chain{Route: r, Workload: row.workload}, now), name)
	}
}

func TestShortenedNamesAreValidAndDistinct(t *testing.T) {
	seen := map[string]bool{}
	for length := 1; length <= 125; length++ {
		for _, name := range []string{strings.Repeat("a", length), strings.Repeat("a.", length) + "b", "x" + strings.Repeat("a-", length) + "b"} {
			short := shorten(name)
			require.Empty(t, validation.IsDNS1123Subdomain(short))
			require.Empty(t, validation.IsValidLabelValue(short))
			require.Equal(t, len(name) <= maxName, short == name)
			require.False(t, seen[short])
			seen[short] = true
		}
	}
}
