//go:build e2e

package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

func TestChartNotesLeadToAWakeUnderRestrictedPodSecurity(t *testing.T) {
	env := harness.New(t)
	env.Patch("Namespace", env.Namespace, "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	rouse := env.Install()
	env.Patch("Namespace", env.Namespace, "metadata: {labels: null}") // the app is not restricted
	env.Deploy(harness.App{Name: "shop"})

	notes := env.Helm("", "get", "notes", "rouse")
	apply := regexp.MustCompile(`(?ms)^kubectl apply .*^EOT$`).FindString(notes)
	require.NotEmpty(t, apply, notes)
	out, err := env.Command(t.Context(), "sh", "-c", apply).CombinedOutput()
	require.NoError(t, err, "%s", out)
	env.WaitField("HTTPScaledObject", "shop", ".status.state", "Asleep")

	assert.Contains(t, notes, "service/"+harness.ProxyService+" 8080:8080")
	assert.Contains(t, notes, "Host: shop.example.com")
	assert.True(t, rouse.WaitOK("shop.example.com", "/").Cold)
}

func TestChartScalesInterceptorsOnTheirOwnLoad(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install("interceptor.scaledObject.enabled=true", "interceptor.replicas.max=2", "scaler.pendingRequestsInterceptor=5")
	env.Deploy(harness.App{Name: "shop"})
	env.Route("shop", "")
	rouse.WaitOK("shop.test", "/")
	env.WaitCondition("ScaledObject", harness.Interceptor, "Ready", "True", "")
	require.Equal(t, 1, env.Replicas(harness.Interceptor))

	traffic := rouse.Send(harness.Load{Host: "shop.test", Target: "/?delay=1s", Clients: 20})
	env.WaitReplicas(harness.Interceptor, 2)
	assert.Empty(t, traffic.Stop().Failed)
}
