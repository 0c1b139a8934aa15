package diagnose

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

func deployment(name string) keda.Target {
	return keda.Target{APIVersion: "apps/v1", Kind: "Deployment", Name: name}
}

func scaledObject(name string, metadata map[string]string) *keda.ScaledObject {
	metadata[keda.InterceptorRouteKey] = "cart"
	return &keda.ScaledObject{
		Namespace: "shop", Name: name, Target: deployment(name), Ready: keda.Condition{Status: "True"},
		Triggers: []keda.Trigger{{Type: keda.ExternalPush, Metadata: metadata}},
	}
}

func soundChain() Chain {
	return Chain{
		Route: &route.Route{
			Kind: route.InterceptorRoute, Key: route.Key{Namespace: "shop", Name: "cart"},
			Target: route.ServicePort{Namespace: "shop", Service: "cart", Port: 80},
		},
		Service: &Service{
			Selector: map[string]string{"app": "cart"},
			Ports:    []corev1.ServicePort{{Name: "web", Port: 80, TargetPort: intstr.FromString("http")}},
		},
		ScaledObject: scaledObject("cart", map[string]string{}),
		Workload:     &Workload{Template: &Template{Labels: map[string]string{"app": "cart"}, PortNames: []string{"http"}}},
	}
}

func TestChainFindings(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(*Chain)
		want  Reason
		tells string
	}{
		"sound":                     {func(*Chain) {}, "", ""},
		"no Service":                {func(c *Chain) { c.Service = nil }, ServiceNotFound, "shop/cart"},
		"wrong port":                {func(c *Chain) { c.Route.Target.Port = 81 }, PortNotFound, `no port 81; choose 80 ("web")`},
		"UDP port":                  {func(c *Chain) { c.Service.Ports[0].Protocol = "UDP" }, PortNotFound, "TCP"},
		"headless with no ports":    {func(c *Chain) { c.Service.Ports = nil }, "", ""},
		"external name":             {func(c *Chain) { c.Service = &Service{ExternalName: true} }, ServiceExternalName, "ExternalName"},
		"allowed external name":     {func(c *Chain) { c.Service, c.AllowExternalNames = &Service{ExternalName: true}, true }, "", ""},
		"no fallback":               {func(c *Chain) { c.Route.Fallback = &route.ServicePort{Namespace: "shop", Service: "spare"} }, ServiceNotFound, "fallback Service shop/spare"},
		"no workload":               {func(c *Chain) { c.Workload = nil }, WorkloadNotFound, "Deployment cart"},
		"unreadable workload":       {func(c *Chain) { c.Workload, c.WorkloadUnreadable = nil, true }, "", ""},
		"selects another app":       {func(c *Chain) { c.Service.Selector["app"], c.HasEndpoints = "till", true }, SelectorMismatch, "app=till"},
		"selects an absent label":   {func(c *Chain) { c.Service.Selector["tier"] = "web" }, SelectorMismatch, "tier=web"},
		"selects an injected label": {func(c *Chain) { c.Service.Selector["tier"], c.HasEndpoints = "web", true }, "", ""},
		"selects one pod of a set":  {func(c *Chain) { c.Service.Selector["statefulset.kubernetes.io/pod-name"] = "cart-0" }, "", ""},
		"unknown target port":       {func(c *Chain) { c.Workload.Template.PortNames = nil }, TargetPortNotFound, `"http"`},
		"no KEDA":                   {func(c *Chain) { c.KEDAMissing, c.ScaledObject = true, nil }, KEDANotInstalled, "install"},
		"no ScaledObject":           {func(c *Chain) { c.ScaledObject = nil }, ScaledObjectNotFound, "interceptorRoute: cart"},
		"new ScaledObject":          {func(c *Chain) { c.ScaledObject.Ready = keda.Condition{Status: "Unknown"} }, ScaledObjectPending, "KEDA"},
		"one trigger fails": {func(c *Chain) {
			c.ScaledObject.Ready = keda.Condition{Status: "Unknown", Reason: "PartialTriggerError"}
		}, ScaledObjectNotReady, "PartialTriggerError"},
	} {
		t.Run(name, func(t *testing.T) {
			chain := soundChain()
			c.edit(&chain)
			findings := chain.Findings()
			if c.want == "" {
				require.Empty(t, findings)
				return
			}
			require.Len(t, findings, 1)
			require.Equal(t, c.want, findings[0].Reason)
			require.Contains(t, findings[0].Message(), c.tells)
		})
	}
}

func TestScalerTellsTheRoutesWorkloadFromFollowers(t *testing.T) {
	chain := soundChain()
	workloads := func(target keda.Target) *Workload {
		if target.Name == "web" {
			return chain.Workload
		}
		return &Workload{Template: &Template{}}
	}
	web, worker := scaledObject("web", map[string]string{}), scaledObject("a-worker", map[string]string{})
	follower := scaledObject("cart", map[string]string{keda.WakeOnlyKey: "true"})

	require.Same(t, web, Scaler(chain.Route, chain.Service, []*keda.ScaledObject{worker, follower, web}, workloads))
	require.Same(t, worker, Scaler(chain.Route, chain.Service, []*keda.ScaledObject{worker, follower}, workloads))
	require.Nil(t, Scaler(chain.Route, chain.Service, []*keda.ScaledObject{follower}, workloads))

	chain.Route.Scaling.Workload = &route.Workload{APIVersion: "apps/v1", Kind: "Deployment", Name: "a-worker"}
	require.Same(t, worker, Scaler(chain.Route, chain.Service, []*keda.ScaledObject{worker, web}, workloads))
}
