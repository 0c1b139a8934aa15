//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"rouse.example/rouse/api"
	"rouse.example/rouse/e2e/harness"
)

func TestAPIServerJudgesManifestsAsCheckDoes(t *testing.T) {
	env := harness.New(t)
	files, err := filepath.Glob(harness.Path("internal", "manifest", "testdata", "*.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	// The workload that KEDA's webhook looks for when it sees a cpu trigger.
	env.Deploy(harness.App{Name: "reports"})
	env.Kubectl("set", "resources", "deployment", "reports", "--requests=cpu=1m")

	ownPlace := regexp.MustCompile(`(?m)^ +(namespace|resourceVersion|uid): .*\n`)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		_, err = env.TryKubectl(ownPlace.ReplaceAllString(string(text), ""), "apply", "--dry-run=server", "-f-")
		if word := regexp.MustCompile(`# expect: error mentioning (\w+)`).FindSubmatch(text); word != nil {
			assert.ErrorContains(t, err, string(word[1]), file)
		} else {
			assert.NoError(t, err, file)
		}
	}
}

// The kind is copied into a group of its own, so that its schema can change under no other test.
func TestObjectsStoredUnderALaxerSchemaStayUsable(t *testing.T) {
	env := harness.New(t)
	crd := api.CRDs()[0].DeepCopy()
	crd.Spec.Group, crd.Spec.Names.ShortNames = env.Namespace+".test", nil
	crd.Spec.Names.Kind, crd.Spec.Names.ListKind, crd.Spec.Names.Plural, crd.Spec.Names.Singular = "Copy", "CopyList", "copies", "copy"
	crd.Name = "copies." + crd.Spec.Group
	define := func(schema *apiextensionsv1.JSONSchemaProps) {
		crd.Spec.Versions[0].Schema.OpenAPIV3Schema = schema
		text, err := yaml.Marshal(crd)
		require.NoError(t, err)
		_, err = env.TryKubectl(string(text), "apply", "--server-side", "-f-")
		require.NoError(t, err)
		env.Kubectl("wait", "--for=condition=Established", "crd/"+crd.Name)
	}
	strict := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
	define(&apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)})
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		// After a failure the finalizer is still there, and would keep the namespace.
		_ = env.Command(ctx, "kubectl", "patch", crd.Name, "stored", "-n", env.Namespace, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`).Run()
		_ = env.Command(ctx, "kubectl", "delete", "crd", crd.Name, "--wait=false").Run()
	})

	object := strings.ReplaceAll(`{apiVersion: GROUP/v1alpha1, kind: Copy, metadata: {name: stored, finalizers: [httpscaledobject.http.keda.sh]},
  spec: {host: a.test, hosts: [b.test], replicas: {min: 6, max: 0}, timeouts: {conditionWait: "30"}, scaledownPeriod: -1,
    scaleTargetRef: {name: a, deployment: a, service: "", port: 0}, scalingMetric: {concurrency: {targetValue: 0}}}}`, "GROUP", crd.Spec.Group)
	_, err := env.TryKubectl(object, "create", "--validate=false", "-f-")
	require.NoError(t, err)
	patch := func(args ...string) {
		env.Kubectl(append([]string{"patch", crd.Name, "stored", "--type=merge"}, args...)...)
	}
	patch("--subresource=status", "-p",
		`{"status": {"conditions": [{"type": "Created", "status": "True", "timestamp": "then"}, {"type": "Created", "status": "True", "timestamp": "then"}]}}`)

	define(strict)
	env.Eventually("the schema to take effect", func() error {
		_, err := env.TryKubectl(strings.Replace(object, "name: stored", "name: new", 1), "create", "--validate=false", "--dry-run=server", "-f-")
		if err == nil || !strings.Contains(err.Error(), "is invalid") {
			return fmt.Errorf("a new object like it gets: %v", err) //nolint:errorlint // It may be nil.
		}
		return nil
	})

	patch("-p", `{"metadata": {"annotations": {"with": "old conditions"}}}`)
	patch("--subresource=status", "-p", `{"status": {"state": "Stuck", "conditions": [
  {"type": "Ready", "status": "False", "reason": "InvalidSpec", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`)
	patch("-p", `{"spec": {"host": null}}`)
	env.Kubectl("delete", crd.Name, "stored", "--wait=false")
	patch("-p", `{"metadata": {"finalizers": null}}`)
	assert.Empty(t, env.Kubectl("get", crd.Name, "-o", "name"))
}
