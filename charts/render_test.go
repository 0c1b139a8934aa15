package charts

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// release holds rendered objects by "Kind/name".
type release map[string]*unstructured.Unstructured

func helm(t *testing.T, values string, args ...string) ([]byte, error) {
	t.Helper()
	if _, err := exec.LookPath("helm"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("helm is not installed")
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "helm", append(args, "--namespace=keda", "--values=-")...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(values), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s%s", err, &stderr, out)
	}
	return out, err
}

func render(t *testing.T, values string) release {
	t.Helper()
	return renderChart(t, "rouse", values)
}

func renderChart(t *testing.T, chart, values string) release {
	t.Helper()
	out, err := helm(t, values, "template", "http", chart)
	require.NoError(t, err)
	r := release{}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(out)); ; {
		object := new(unstructured.Unstructured)
		err := decoder.Decode(object)
		if errors.Is(err, io.EOF) {
			return r
		}
		require.NoError(t, err)
		if object.Object != nil {
			key := object.GetKind() + "/" + object.GetName()
			require.NotContains(t, r, key)
			r[key] = object
		}
	}
}

// decode fails on a field that T does not have.
func decode[T any](t *testing.T, r release, key string) *T {
	t.Helper()
	require.NotNil(t, r[key], "%s is missing", key)
	typed := new(T)
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(r[key].Object, typed, true))
	return typed
}

func (r release) deployment(t *testing.T, name string) *appsv1.Deployment {
	t.Helper()
	return decode[appsv1.Deployment](t, r, "Deployment/"+name)
}

func (r release) env(t *testing.T, deployment string) map[string]string {
	t.Helper()
	env := map[string]string{}
	for _, variable := range r.deployment(t, deployment).Spec.Template.Spec.Containers[0].Env {
		require.NotContains(t, env, variable.Name)
		env[variable.Name] = variable.Value
	}
	return env
}

func (r release) ofKind(kind string) (objects []*unstructured.Unstructured) {
	for _, object := range r {
		if object.GetKind() == kind {
			objects = append(objects, object)
		}
	}
	return objects
}
