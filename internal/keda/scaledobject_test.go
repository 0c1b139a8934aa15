package keda

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"rouse.example/rouse/internal/route"
)

func parse(t *testing.T, text string) (*ScaledObject, error) {
	var obj unstructured.Unstructured
	require.NoError(t, yaml.Unmarshal([]byte(text), &obj.Object))
	return FromUnstructured(&obj)
}

func TestDefaultsAreKEDAs(t *testing.T) {
	so, err := parse(t, "{metadata: {namespace: shop, name: cart}, spec: {scaleTargetRef: {name: cart}}}")
	require.NoError(t, err)
	require.Equal(t, &ScaledObject{
		Namespace: "shop", Name: "cart", Target: Target{"apps/v1", "Deployment", "cart"},
		MaxReplicas: 100, PollingInterval: 30 * time.Second, Cooldown: 5 * time.Minute,
	}, so)
}

func TestReadsSpecAndStatus(t *testing.T) {
	so, err := parse(t, `
spec:
  cooldownPeriod: 0
  initialCooldownPeriod: 0
  advanced:
    horizontalPodAutoscalerConfig: {behavior: {scaleUp: {tolerance: "1e-999999999"}}} # hangs whoever parses it
    scalingModifiers: {}
status:
  lastActiveTime: "2026-01-02T03:04:05Z"
  conditions: [{type: Ready, status: "False", reason: TriggerError}]
  externalMetricNames: [s0-a, s1-b]
  triggersActivity: {s0-a: {isActive: false}, s1-b: {isActive: true}}`)
	require.NoError(t, err)
	require.Zero(t, so.Cooldown)
	require.Equal(t, new(time.Duration(0)), so.InitialCooldown)
	require.True(t, so.ScaleUpBehavior)
	require.False(t, so.Formula)
	require.Equal(t, int64(1767323045), so.LastActive.Unix())
	require.Equal(t, "TriggerError", so.Ready.Reason)
	require.Equal(t, []string{"s1-b"}, so.ActiveTriggers)

	_, err = parse(t, "{metadata: {namespace: shop, name: cart}, spec: {triggers: 3}}")
	require.ErrorContains(t, err, "shop/cart")
}

func TestPauseAnnotations(t *testing.T) {
	for annotations, want := range map[string]struct {
		by     string
		paused bool
	}{
		`{autoscaling.keda.sh/paused: "false"}`:                                           {},
		`{autoscaling.keda.sh/paused: "maybe"}`:                                           {PausedAnnotation, true},
		`{autoscaling.keda.sh/paused: "false", autoscaling.keda.sh/paused-replicas: "0"}`: {PausedReplicasAnnotation, true},
		`{autoscaling.keda.sh/paused-scale-out: "true"}`:                                  {PausedScaleOutAnnotation, true},
		`{autoscaling.keda.sh/paused-scale-in: "true"}`:                                   {"", true},
	} {
		so, err := parse(t, "metadata: {annotations: "+annotations+"}")
		require.NoError(t, err)
		require.Equal(t, want.by, so.WakePausedBy, annotations)
		require.Equal(t, want.paused, so.Paused(), annotations)
	}
}

func TestTriggersNameRoutes(t *testing.T) {
	so, err := parse(t, `
metadata: {namespace: shop}
spec:
  triggers:
    - {type: external-push, metadata: {interceptorRoute: a, httpScaledObject: ignored}}
    - {type: external, metadata: {interceptorRoute: a}}
    - {type: external-push, metadata: {httpScaledObject: b, wakeOnly: "true"}}
    - {type: external, metadata: {interceptorTargetPendingRequests: "200"}}
    - {type: cron, metadata: {httpScaledObject: c}}`)
	require.NoError(t, err)
	a := RouteRef{route.InterceptorRoute, route.Key{Namespace: "shop", Name: "a"}}
	b := RouteRef{route.HTTPScaledObject, route.Key{Namespace: "shop", Name: "b"}}
	require.Equal(t, []RouteRef{a, b}, so.Routes())
	require.True(t, so.ScalesOn(a))
	require.False(t, so.ScalesOn(b))
}
