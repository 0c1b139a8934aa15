//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
	"rouse.example/rouse/internal/scaling"
)

// operatorOpenIs checks a route's open requests as the operator's /routes gives them.
func operatorOpenIs(env *harness.Env, name string, want int) error {
	body, err := env.Clientset.CoreV1().Services(env.Namespace).ProxyGet("http", harness.Operator, "metrics", "/routes", nil).DoRaw(env.T.Context())
	if err != nil {
		return err
	}
	var snapshot scaling.Snapshot
	if err := json.Unmarshal(body, &snapshot); err != nil {
		return err
	}
	open := 0
	for _, route := range snapshot.Routes {
		if route.Name == name {
			open = route.InFlight + route.Held
		}
	}
	if open != want {
		return fmt.Errorf("%d are open", open)
	}
	return nil
}

func TestOperatorHandsOverLeadership(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install("scaler.replicas=2")
	leader := func() string {
		holder, _ := env.TryField("Lease", "http-add-on.keda.sh", ".spec.holderIdentity")
		pod, _, _ := strings.Cut(holder, "_")
		return pod
	}
	env.Deploy(harness.App{Name: "shop"})
	env.Route("shop", "")
	operatorWaitReady(env, "shop")

	first := leader()
	for _, pod := range env.Pods(harness.OperatorPods) {
		metrics, err := env.PodGet(pod.Name, 2223, "/metrics")
		require.NoError(t, err)
		require.Equal(t, pod.Name == first, strings.Contains(metrics, "\noperator_leader 1\n"), pod.Name)
	}

	env.Delete("Pod", first)
	env.Route("shop", "replicas: {max: 2}")
	rouse.WaitOK("shop.test", "/")
	env.WaitGone("Pod", first)
	env.Route("shop", "replicas: {max: 3}")
	env.WaitField(kindScaledObject, "shop", ".spec.maxReplicaCount", "3")
	require.NotEqual(t, first, leader())
}
