package controller

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

func TestStatus(t *testing.T) {
	inCluster(t, "follows a wake", func(t *testing.T, c *cluster) {
		c.route(cart, "", "hosts: [cart.test]")
		require.Equal(t, "Asleep Unknown ScaledObjectPending Asleep", c.summary(cart))
		c.takeUp(cart)
		require.Equal(t, "Asleep True Reconciled Asleep", c.summary(cart))
		readySince := c.status(cart).Conditions[0].LastTransitionTime
		c.deploy(cart, 1, 0)
		require.Equal(t, "Waking True Reconciled Waking", c.summary(cart))
		c.deploy(cart, 2, 1)
		require.Equal(t, "Awake True Reconciled Awake", c.summary(cart))
		require.Equal(t, new(int32(2)), c.status(cart).Replicas)
		c.deploy(cart, 0, 1)
		require.Equal(t, "Asleep True Reconciled Asleep", c.summary(cart))

		require.Equal(t, readySince, c.status(cart).Conditions[0].LastTransitionTime)
		require.Equal(t, []string{eventCreated, "Reconciled", "Awake", "Asleep"}, c.events())
		c.requireSettled()
	})

	inCluster(t, "names a stuck wake within seconds, and keeps to it", func(t *testing.T, c *cluster) {
		c.route(cart, "", "")
		c.takeUp(cart)
		pod := &corev1.Pod{ObjectMeta: objectMeta("shop/cart-1")}
		pod.Labels = map[string]string{"app": "cart"}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}}}
		require.NoError(t, c.typed.Tracker().Add(pod))
		c.deploy(cart, 1, 0)
		c.pass(firstLook)
		require.Equal(t, "Stuck False ImagePull ImagePull", c.summary(cart))
		c.requireSettled()

		c.deploy(cart, 1, 1)
		require.Equal(t, "Awake True Reconciled Awake", c.summary(cart))
		c.typed.ClearActions()
		c.pass(time.Hour)
		require.Empty(t, c.typed.Actions(), "pods are no longer listed")
	})

	inCluster(t, "names a wrongly typed field, and scales by none", func(t *testing.T, c *cluster) {
		c.route(cart, "generation: 1", "hosts: [cart.test], timeouts: {conditionWait: 30}, scaledownPeriod: 60")
		require.Contains(t, c.summary(cart), "False InvalidSpec")
		c.requireField(cart, "spec.cooldownPeriod", "60")
		c.patch(routes, cart, "{metadata: {generation: 2}, spec: {scaledownPeriod: 5m}}")
		c.requireField(cart, "spec.cooldownPeriod", "60")
		c.requireSettled()
	})

	inCluster(t, "replaces the add-on's", func(t *testing.T, c *cluster) {
		c.create(routes, "HTTPScaledObject", cart, `
spec: {scaleTargetRef: {deployment: cart, service: cart, port: 80}}
status:
  targetWorkload: //cart
  conditions: [{type: Ready, status: Unknown, timestamp: then}, {type: Ready, status: "True"}, {type: Created}]`)
		require.Equal(t, "Asleep Unknown ScaledObjectPending Asleep", c.summary(cart))
		require.False(t, c.status(cart).Conditions[0].LastTransitionTime.IsZero())
		require.Equal(t, "apps/v1/Deployment/cart", c.status(cart).TargetWorkload)
		c.requireSettled()
	})

	inCluster(t, "records claims, so that editing an old route wins nothing", func(t *testing.T, c *cluster) {
		c.deploy("rival/old", 0, 0)
		c.route("rival/old", "generation: 1", "hosts: [old.test]")
		c.route(cart, "generation: 1", "hosts: [cart.test]")
		c.patch(routes, "rival/old", "{metadata: {generation: 2}, spec: {hosts: [cart.test], pathPrefixes: [/pay]}}")
		require.Contains(t, c.summary("rival/old"), "False HostConflict")
		require.NotContains(t, c.summary(cart), "HostConflict")
		c.requireSettled()

		claims := c.status(cart).Claims
		c.patch(routes, cart, `{metadata: {generation: 2}, spec: {hosts: ["cart test"]}}`)
		c.patch(routes, cart, `{metadata: {generation: 3}, spec: {hosts: [cart.test]}}`)
		require.Equal(t, claims, c.status(cart).Claims)

		require.NoError(t, c.dynamic.Tracker().Delete(routes, "shop", "cart"))
		c.pass(time.Second)
		require.NotContains(t, c.summary("rival/old"), "HostConflict")
	})

	inCluster(t, "keeps a claim through the move to an InterceptorRoute", func(t *testing.T, c *cluster) {
		c.route(cart, "generation: 1", "hosts: [cart.test]")
		c.route("rival/late", "generation: 1", "hosts: [cart.test], pathPrefixes: [/pay]")
		c.create(v1beta1.InterceptorRouteResource, "InterceptorRoute", cart, `
metadata: {generation: 1}
spec: {target: {service: cart, port: 80}, rules: [{hosts: [cart.test]}], scalingMetric: {concurrency: {targetValue: 1}}}`)
		require.NoError(t, c.dynamic.Tracker().Delete(routes, "shop", "cart"))
		c.pass(time.Second)
		require.Contains(t, c.summary("rival/late"), "False HostConflict")
		c.requireSettled()
	})
}

func TestAssessWhileRequestsWait(t *testing.T) {
	notStarted := &diagnose.Finding{Reason: diagnose.WakeNotStarted}
	for name, row := range map[string]struct {
		edit func(*observation)
		want string
	}{
		"KEDA is about to act": {func(*observation) {}, "Waking Reconciled Waking"},
		"KEDA does not act":    {func(o *observation) { o.stuck = notStarted }, "Stuck WakeNotStarted WakeNotStarted"},
		"paused":               {func(o *observation) { o.chain.ScaledObject.WakePausedBy = keda.PausedAnnotation }, "Stuck Reconciled Paused"},
		"no ScaledObject":      {func(o *observation) { o.chain.ScaledObject = nil }, "Stuck ScaledObjectNotFound ScaledObjectNotFound"},
		"KEDA has said why": {func(o *observation) {
			o.stuck, o.chain.ScaledObject.Ready = notStarted, keda.Condition{Status: "False", Reason: "TriggerError"}
		}, "Stuck ScaledObjectNotReady ScaledObjectNotReady"},
		"refused": {func(o *observation) {
			o.chain.HasEndpoints, o.chain.Workload.Replicas, o.stuck = true, 1, &diagnose.Finding{Reason: diagnose.ConnectionRefused}
		}, "Stuck ConnectionRefused ConnectionRefused"},
	} {
		seen := &observation{wanted: true, chain: diagnose.Chain{
			Route:        &route.Route{Target: route.ServicePort{Port: 80}},
			Service:      &diagnose.Service{},
			Workload:     &diagnose.Workload{},
			ScaledObject: &keda.ScaledObject{Ready: keda.Condition{Status: "True"}},
		}}
		row.edit(seen)
		a := assess(seen)
		require.Equal(t, row.want, string(a.state)+" "+a.ready.Reason+" "+a.active.Reason, name)
	}
}

func TestMessagesAreBounded(t *testing.T) {
	faults := make([]fault, 1000)
	for i := range faults {
		faults[i] = fault{"InvalidSpec", strings.Repeat("é", 20_000)}
	}
	message := condition("Ready", metav1.ConditionFalse, faults...).Message
	require.Less(t, len(message), maxMessage+100)
	require.True(t, strings.HasSuffix(message, "And 997 more"))
}
