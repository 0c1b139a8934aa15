package harness

import (
	"errors"
	"io"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
	sigsyaml "sigs.k8s.io/yaml"
)

// apiVersions lets tests name an object by kind alone. Other kinds are core ones, or are
// written in full, as in "example.com/v1/Widget".
var apiVersions = map[string]string{
	"HTTPScaledObject":         "http.keda.sh/v1alpha1",
	"InterceptorRoute":         "http.keda.sh/v1beta1",
	"ScaledObject":             "keda.sh/v1alpha1",
	"Deployment":               "apps/v1",
	"StatefulSet":              "apps/v1",
	"HorizontalPodAutoscaler":  "autoscaling/v2",
	"EndpointSlice":            "discovery.k8s.io/v1",
	"Ingress":                  "networking.k8s.io/v1",
	"HTTPRoute":                "gateway.networking.k8s.io/v1",
	"Lease":                    "coordination.k8s.io/v1",
	"CustomResourceDefinition": "apiextensions.k8s.io/v1",
}

func (e *Env) object(kind, name string) *unstructured.Unstructured {
	apiVersion, known := apiVersions[kind]
	if i := strings.LastIndex(kind, "/"); i >= 0 {
		apiVersion, kind = kind[:i], kind[i+1:]
	} else if !known {
		apiVersion = "v1"
	}
	object := new(unstructured.Unstructured)
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(e.Namespace)
	object.SetName(name)
	return object
}

// Apply applies YAML documents on the server side, so a field left out of a later Apply is
// removed. Objects without a namespace go to the test's. $NAMESPACE and $APP_IMAGE are filled in.
// Objects outside any namespace are the caller's to delete.
func (e *Env) Apply(manifests string) {
	e.T.Helper()
	require.NoError(e.T, e.TryApply(manifests))
}

// TryApply is Apply that returns the API server's refusal.
func (e *Env) TryApply(manifests string) error {
	manifests = strings.ReplaceAll(manifests, "$NAMESPACE", e.Namespace)
	if strings.Contains(manifests, "$APP_IMAGE") {
		manifests = strings.ReplaceAll(manifests, "$APP_IMAGE", e.AppImage())
	}
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests))
	for {
		object := new(unstructured.Unstructured)
		switch err := decoder.Decode(&object.Object); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(object.Object) == 0:
			continue
		}
		if object.GetNamespace() == "" {
			object.SetNamespace(e.Namespace)
		}
		err := e.Client.Apply(e.T.Context(), client.ApplyConfigurationFromUnstructured(object),
			client.FieldOwner("e2e"), client.ForceOwnership)
		if err != nil {
			return err
		}
	}
}

// TryGet reads an object of the namespace.
func (e *Env) TryGet(kind, name string) (*unstructured.Unstructured, error) {
	object := e.object(kind, name)
	return object, e.Client.Get(e.T.Context(), client.ObjectKeyFromObject(object), object)
}

// Get reads an object that must exist.
func (e *Env) Get(kind, name string) *unstructured.Unstructured {
	e.T.Helper()
	object, err := e.TryGet(kind, name)
	require.NoError(e.T, err)
	return object
}

// TryField reads a JSONPath such as ".spec.replicas" as kubectl prints it; a missing field is "".
func (e *Env) TryField(kind, name, path string) (string, error) {
	object, err := e.TryGet(kind, name)
	if err != nil {
		return "", err
	}
	query := jsonpath.New(path).AllowMissingKeys(true)
	if err := query.Parse("{" + path + "}"); err != nil {
		return "", err
	}
	var value strings.Builder
	err = query.Execute(&value, object.Object)
	return value.String(), err
}

// Field is TryField for an object that must exist.
func (e *Env) Field(kind, name, path string) string {
	e.T.Helper()
	value, err := e.TryField(kind, name, path)
	require.NoError(e.T, err)
	return value
}

// Patch applies a merge patch written in YAML; null removes a field.
func (e *Env) Patch(kind, name, patch string) {
	e.T.Helper()
	data, err := sigsyaml.YAMLToJSON([]byte(patch))
	require.NoError(e.T, err)
	require.NoError(e.T, e.Client.Patch(e.T.Context(), e.object(kind, name), client.RawPatch(types.MergePatchType, data)))
}

// Delete asks for an object's deletion; WaitGone waits for it.
func (e *Env) Delete(kind, name string) {
	e.T.Helper()
	require.NoError(e.T, e.Client.Delete(e.T.Context(), e.object(kind, name)))
}

// Pods lists the pods that match a label selector, terminating ones included.
func (e *Env) Pods(selector string) []corev1.Pod {
	e.T.Helper()
	pods, err := e.listPods(selector)
	require.NoError(e.T, err)
	return pods
}

func (e *Env) listPods(selector string) ([]corev1.Pod, error) {
	pods, err := e.Clientset.CoreV1().Pods(e.Namespace).List(e.T.Context(), metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

// Logs returns the logs of the running pods that match a label selector.
func (e *Env) Logs(selector string) string {
	e.T.Helper()
	var logs []byte
	for _, pod := range e.Pods(selector) {
		log, _ := e.Clientset.CoreV1().Pods(e.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).Do(e.T.Context()).Raw()
		logs = append(logs, log...)
	}
	return string(logs)
}
