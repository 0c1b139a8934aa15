//go:build e2e

package e2e

import (
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

// applyWiringRecipe applies the first YAML block under a heading of docs/wiring.md.
func applyWiringRecipe(env *harness.Env, heading string) {
	env.T.Helper()
	page, err := os.ReadFile(harness.Path("docs", "wiring.md"))
	require.NoError(env.T, err)
	block := regexp.MustCompile("(?s)# " + heading + "\n.*?```yaml\n(.*?)```").FindSubmatch(page)
	require.NotNil(env.T, block, heading)
	env.Apply(strings.ReplaceAll(string(block[1]), ".rouse.svc.", ".$NAMESPACE.svc."))
}

func TestWiringRecipes(t *testing.T) {
	env := harness.New(t)
	env.NeedsNode("Traefik and the caller run beside the test and use the cluster's DNS")
	env.Install()
	env.Deploy(harness.App{Name: "shop"})
	applyWiringRecipe(env, "Wiring")
	env.WaitCondition("HTTPScaledObject", "shop", "Ready", "True", "")

	t.Run("Ingress", func(t *testing.T) {
		env := env.For(t)
		applyWiringRecipe(env, "Ingress")
		free, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		require.NoError(t, free.Close())
		env.Start("traefik", "--entrypoints.web.address="+free.Addr().String(),
			"--providers.kubernetesingress.namespaces="+env.Namespace,
			"--providers.kubernetesingress.allowexternalnameservices=true",
			"--global.checknewversion=false", "--global.sendanonymoususage=false")
		ingress := env.ConnectTo(free.Addr().String())

		response := ingress.WaitOK("shop.example.com", "/cart?item=1")
		assert.True(t, response.Cold)
		assert.Contains(t, response.Body, "answered GET shop.example.com/cart?item=1")
		assert.Regexp(t, `X-Forwarded-For: 127\.0\.0\.1, 10\.244\.`, response.Body, "the client, then Traefik")

		traffic := ingress.Send(harness.Load{Host: "shop.example.com", Clients: 4, Posts: true})
		env.WaitAnswers(traffic, 100)
		assert.Empty(t, traffic.Stop().Failed)
	})

	t.Run("inside the cluster", func(t *testing.T) {
		env := env.For(t)
		applyWiringRecipe(env, "Calls from inside the cluster")
		// A pod's search path would add the namespace.
		caller := env.ConnectTo("shop-via-rouse." + env.Namespace + ":8080")
		response := caller.Get("shop-via-rouse:8080", "/")
		require.NoError(t, response.Check())
		assert.NotEmpty(t, response.Pod)
	})
}
