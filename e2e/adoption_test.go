//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.example/rouse/e2e/harness"
)

// adoptionRoute stores a route as the add-on leaves it.
func adoptionRoute(env *harness.Env, name string) {
	env.Apply(fmt.Sprintf(`
apiVersion: http.keda.sh/v1alpha1
kind: HTTPScaledObject
metadata:
  name: %[1]s
  finalizers: [httpscaledobject.http.keda.sh]
  labels: {team: a}
  annotations: {meta.helm.sh/release-name: shop}
spec:
  hosts: [%[1]s.test]
  scaleTargetRef: {name: %[1]s, service: %[1]s, port: 8080}
`, name))
}

func TestAdoptsTheAddOnsScaledObjects(t *testing.T) {
	env := harness.New(t)
	cases := []struct {
		route, scaledObject, identity string
		owned                         bool
	}{
		{"current", "current", "httpScaledObject: current", true},
		{"hosts", "hosts", "hosts: hosts.test, pathPrefixes: ''", true},
		{"early", "early-app", "host: early.test", false},
	}
	uids := map[string]string{}
	for _, c := range cases {
		env.Deploy(harness.App{Name: c.route, Replicas: 1})
		adoptionRoute(env, c.route)
		var owners string
		if c.owned {
			owners = fmt.Sprintf("{apiVersion: http.keda.sh/v1alpha1, kind: HTTPScaledObject, name: %s, uid: %s, controller: true, blockOwnerDeletion: true}",
				c.route, env.Get(kindHTTPScaledObject, c.route).GetUID())
		}
		// The add-on never clears a field, so this minimum outlives the route's.
		env.Apply(fmt.Sprintf(`
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: %s, labels: {team: a}, annotations: {meta.helm.sh/release-name: shop}, ownerReferences: [%s]}
spec:
  scaleTargetRef: {name: %s}
  pollingInterval: 15
  minReplicaCount: 1
  advanced: {restoreToOriginalReplicaCount: true}
  triggers: [{type: external-push, metadata: {scalerAddress: "add-on.$NAMESPACE:9090", %s}}]
`, c.scaledObject, owners, c.route, c.identity))
		uids[c.route] = env.Field(kindScaledObject, c.scaledObject, ".metadata.uid")
	}
	adoptionRoute(env, "deleted")
	env.Delete(kindHTTPScaledObject, "deleted")

	rouse := env.Install()
	env.WaitGone(kindHTTPScaledObject, "deleted")
	for _, c := range cases {
		operatorWaitReady(env, c.route)
		operatorWaitEvent(env, c.route, "Normal", "ScaledObjectAdopted")
		adopted := env.Get(kindScaledObject, c.scaledObject)
		require.Equal(t, uids[c.route], string(adopted.GetUID()))
		require.True(t, metav1.IsControlledBy(adopted, env.Get(kindHTTPScaledObject, c.route)))
		require.NotContains(t, adopted.GetAnnotations(), "meta.helm.sh/release-name")
		require.Equal(t, c.route, env.Field(kindScaledObject, c.scaledObject, ".spec.triggers[*].metadata.httpScaledObject"))
		require.Equal(t, "1", env.Field(kindScaledObject, c.scaledObject, ".spec.minReplicaCount"))
		require.Empty(t, env.Get(kindHTTPScaledObject, c.route).GetFinalizers())
		rouse.WaitOK(c.route+".test", "/")
	}
	for _, c := range cases {
		// Any write of the replicas would have raised the generation.
		require.Equal(t, "1", env.Field("Deployment", c.route, ".metadata.generation"))
		env.Delete(kindHTTPScaledObject, c.route)
	}
	for _, c := range cases {
		env.WaitGone(kindScaledObject, c.scaledObject)
	}
}

// The test changes CRDs, which all namespaces share.
func TestOperatorStartsOnOldObjectsAndWithoutKEDA(t *testing.T) {
	env := harness.Serial(t)
	env.NeedsNode("it deletes KEDA's CRD, and with it every ScaledObject")
	const crd, routeCRD, kedaCRD = "CustomResourceDefinition", "httpscaledobjects.http.keda.sh", "scaledobjects.keda.sh"
	ctx := context.WithoutCancel(t.Context())

	restoreRouteCRD := func() { require.NoError(t, env.ApplyCRDs(ctx)) }
	t.Cleanup(restoreRouteCRD)
	env.Kubectl("patch", crd, routeCRD, "--type=json", "--patch",
		`[{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema", "value": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}]`)
	env.Eventually("the lax schema applies", func() error {
		return env.TryApply(`{apiVersion: http.keda.sh/v1alpha1, kind: HTTPScaledObject, metadata: {name: garbled, finalizers: [httpscaledobject.http.keda.sh]},
			spec: {scaledownPeriod: soon, scaleTargetRef: {name: garbled, service: garbled, port: 80}}}`)
	})
	env.Deploy(harness.App{Name: "shop"})
	adoptionRoute(env, "shop")
	old := `{"type": "Ready", "status": "True", "reason": "HTTPScaledObjectIsReady", "timestamp": "2024-01-01T00:00:00Z"}`
	env.Kubectl("patch", "httpso", "shop", "--subresource=status", "--type=merge", "--patch",
		`{"status": {"conditions": [`+old+`, `+old+`, {"type": "Created", "status": "True"}]}}`)
	restoreRouteCRD()

	var saved unstructured.Unstructured
	require.NoError(t, saved.UnmarshalJSON([]byte(env.Kubectl("get", crd, kedaCRD, "--output=json"))))
	saved.SetResourceVersion("")
	restoreKEDACRD := func() { require.NoError(t, client.IgnoreAlreadyExists(env.Client.Create(ctx, saved.DeepCopy()))) }
	t.Cleanup(restoreKEDACRD)
	env.Kubectl("delete", crd, kedaCRD)

	rouse := env.Install()
	conditionsWaitFault(env, kindHTTPScaledObject, "shop", "KEDANotInstalled", "install KEDA")
	require.Equal(t, "Ready Active", env.Field(kindHTTPScaledObject, "shop", ".status.conditions[*].type"))
	conditionsWaitFault(env, kindHTTPScaledObject, "garbled", "InvalidSpec", "spec.scaledownPeriod")
	env.WaitField(kindHTTPScaledObject, "shop", ".metadata.finalizers", "")
	env.WaitField(kindHTTPScaledObject, "garbled", ".metadata.finalizers", "")

	restoreKEDACRD()
	operatorWaitReady(env, "shop")
	rouse.WaitOK("shop.test", "/")
}
