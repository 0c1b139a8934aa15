//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
	"rouse.example/rouse/internal/inspect"
)

// wiringRecipe returns the YAML under a heading of docs/wiring.md, for rouse and the app in these namespaces.
func wiringRecipe(heading string, rouse, app *harness.Env) string {
	app.T.Helper()
	return strings.NewReplacer(
		".rouse.svc.", "."+rouse.Namespace+".svc.",
		"namespace: rouse", "namespace: "+rouse.Namespace,
		"namespace: shop", "namespace: "+app.Namespace,
	).Replace(documented(app.T, "wiring.md", "# "+heading+"\n"))
}

// wiringShop deploys the app and the route that all recipes take.
func wiringShop(rouse, app *harness.Env) {
	app.T.Helper()
	app.Deploy(harness.App{Name: "shop"})
	app.Apply(wiringRecipe("Wiring", rouse, app))
	app.WaitCondition("HTTPScaledObject", "shop", "Ready", "True", "")
}

// startTraefik runs Traefik beside the test, and returns a client of it.
func startTraefik(env *harness.Env, flags ...string) *harness.Client {
	env.T.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(env.T, err)
	require.NoError(env.T, free.Close())
	env.Start("traefik", append(flags, "--entrypoints.web.address="+free.Addr().String(), "--log.level=INFO",
		"--global.checknewversion=false", "--global.sendanonymoususage=false")...)
	return env.ConnectTo(free.Addr().String())
}

// wakeThroughTraefik expects the shop to be asleep.
func wakeThroughTraefik(env *harness.Env, traefik *harness.Client) {
	env.T.Helper()
	response := traefik.WaitOK("shop.example.com", "/cart?item=1")
	assert.True(env.T, response.Cold, "the request waited for a wake")
	assert.Contains(env.T, response.Body, "answered GET shop.example.com/cart?item=1")
	assert.Regexp(env.T, `X-Forwarded-For: 127\.0\.0\.1, 10\.244\.`, response.Body, "the client, then Traefik")

	traffic := traefik.Send(harness.Load{Host: "shop.example.com", Clients: 4, Posts: true})
	env.WaitAnswers(traffic, 100)
	assert.Empty(env.T, traffic.Stop().Failed)
}

func TestWiringRecipes(t *testing.T) {
	env := harness.New(t)
	env.NeedsNode("Traefik and the caller run beside the test and use the cluster's DNS")
	rouse := harness.Serial(t) // the recipes cross from the app's namespace to this one
	rouse.Install("operator.watchNamespace=" + env.Namespace)
	wiringShop(rouse, env)

	t.Run("Ingress", func(t *testing.T) {
		env := env.For(t)
		env.Apply(wiringRecipe("Ingress", rouse, env))
		wakeThroughTraefik(env, startTraefik(env,
			"--providers.kubernetesingress.namespaces="+env.Namespace,
			"--providers.kubernetesingress.allowexternalnameservices=true"))
	})

	t.Run("inside the cluster", func(t *testing.T) {
		env := env.For(t)
		env.Apply(wiringRecipe("Calls from inside the cluster", rouse, env))
		// A pod's search path would add the namespace.
		caller := env.ConnectTo("shop-via-rouse." + env.Namespace + ":8080")
		response := caller.Get("shop-via-rouse:8080", "/")
		require.NoError(t, response.Check())
		assert.NotEmpty(t, response.Pod)
	})

	t.Run("Gateway API", func(t *testing.T) {
		env := env.For(t)
		env.Patch("HTTPScaledObject", "shop", "spec: {scaledownPeriod: 2, scaledObject: {pollingInterval: 1}}")
		traefik := startTraefik(env,
			"--providers.kubernetesgateway.namespaces="+env.Namespace+","+rouse.Namespace,
			"--providers.kubernetesgateway.labelselector=e2e="+env.Namespace)
		_, port, _ := net.SplitHostPort(traefik.Address)
		env.Apply(fmt.Sprintf(wiringGateway, port))
		t.Cleanup(func() {
			assert.NoError(t, env.Command(context.Background(), "kubectl", "delete", "gatewayclass", env.Namespace).Run())
		})

		grant, route, _ := strings.Cut(wiringRecipe("Gateway API", rouse, env), "---\n")
		env.Apply(route)
		const resolved = `.status.parents[0].conditions[?(@.type=="ResolvedRefs")].reason`
		env.WaitField("HTTPRoute", "shop", resolved, "RefNotPermitted")
		doctorWait(env, []doctorSays{{"/shop", inspect.Fail, "with a ReferenceGrant in namespace " + rouse.Namespace}})

		env.Apply(grant)
		env.WaitField("HTTPRoute", "shop", resolved, "ResolvedRefs")
		doctorWait(env, []doctorSays{{"/shop", inspect.OK, "HTTPRoute " + env.Namespace + "/shop sends shop.example.com/ to the interceptor"}}, "shop")
		env.WaitAsleep("shop")
		wakeThroughTraefik(env, traefik)
	})
}

// wiringGateway is what the recipe takes as given. Traefik serves a listener on the entry point with its port.
const wiringGateway = `
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: $NAMESPACE, labels: {e2e: $NAMESPACE}}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public}
spec:
  gatewayClassName: $NAMESPACE
  listeners: [{name: web, protocol: HTTP, port: %s}]`

// The cluster has no mesh. This checks what one would see: the label, and the address that is dialled.
func TestWiringForAMesh(t *testing.T) {
	env := harness.New(t)
	env.NeedsNode("it reads the node's table of connections")
	rouse := env.InstallWithValues(wiringRecipe("Meshes", env, env))
	interceptor := env.Pods(harness.InterceptorPods)[0]
	assert.Equal(t, "true", interceptor.Labels["sidecar.istio.io/inject"])
	wiringShop(env, env)

	assert.True(t, rouse.WaitOK("shop.example.com", "/").Cold, "the request waited for a wake")

	// The table keeps closed connections for a while, so a probe of the pod would show too.
	connections := func(to string) string {
		out, err := env.Command(t.Context(), "conntrack", "--dump", "--orig-src="+interceptor.Status.PodIP, "--orig-dst="+to).Output()
		require.NoError(t, err)
		return string(out)
	}
	assert.NotEmpty(t, connections(env.Field("Service", "shop", ".spec.clusterIP")), "connections to the Service")
	assert.Empty(t, connections(env.Pods("app=shop")[0].Status.PodIP), "connections to the pod")
}
