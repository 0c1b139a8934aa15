package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"
)

// App is e2e/testapp as a Deployment and a Service with port 8080, named "http".
// Its pods have the label app=Name.
type App struct {
	Name     string
	Service  string // "" means Name
	Replicas int32  // at first

	StartDelay     time.Duration // before the port opens
	ReadyDelay     time.Duration // further, before the probe passes
	ProbePeriod    int32         // seconds; 0 means 1
	CloseAtSIGTERM bool          // rather than serving for 2 s more
	IdleTimeout    time.Duration // after which the app closes a connection; 0 means never

	// Edit changes anything else before the pod template is used.
	Edit func(*corev1.PodSpec)
}

// Deploy creates an app. It does not wait for its pods.
func (e *Env) Deploy(app App) {
	e.T.Helper()
	meta := metav1.ObjectMeta{Namespace: e.Namespace, Name: app.Name}
	template := e.PodTemplate(app)
	require.NoError(e.T, e.Client.Create(e.T.Context(), &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: &app.Replicas,
		Selector: &metav1.LabelSelector{MatchLabels: template.Labels},
		Template: template,
	}}))
	require.NoError(e.T, e.Client.Create(e.T.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: cmp.Or(app.Service, app.Name)},
		Spec: corev1.ServiceSpec{
			Selector: template.Labels,
			Ports:    []corev1.ServicePort{{Name: "http", Port: 8080, TargetPort: intstr.FromString("http")}},
		},
	}))
}

// PodTemplate is the app's pod, for workloads other than Deployments.
func (e *Env) PodTemplate(app App) corev1.PodTemplateSpec {
	e.T.Helper()
	args := []string{
		"-start-delay=" + app.StartDelay.String(),
		"-ready-delay=" + app.ReadyDelay.String(),
		"-idle-timeout=" + app.IdleTimeout.String(),
	}
	if app.CloseAtSIGTERM {
		args = append(args, "-shutdown-delay=0")
	}
	pod := corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		Containers: []corev1.Container{{
			Name:  "app",
			Image: e.AppImage(),
			Args:  args,
			Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
			// Without a request, a busy node would give the app almost no CPU.
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("5m")}},
			ReadinessProbe: &corev1.Probe{
				ProbeHandler:   corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/readyz", Port: intstr.FromString("http")}},
				PeriodSeconds:  max(app.ProbePeriod, 1),
				TimeoutSeconds: 5,
			},
		}},
	}
	if app.Edit != nil {
		app.Edit(&pod)
	}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app.Name}}, Spec: pod}
}

// Route applies an HTTPScaledObject that sends NAME.test to the app NAME, lets it grow to five
// replicas and puts it to sleep after five idle seconds. Top-level fields in spec, which is YAML,
// replace these defaults or add to them.
func (e *Env) Route(name, spec string) {
	e.T.Helper()
	fields := map[string]json.RawMessage{}
	require.NoError(e.T, yaml.Unmarshal(fmt.Appendf(nil, `
hosts: [%[1]s.test]
scaleTargetRef: {name: %[1]s, service: %[1]s, port: 8080}
replicas: {min: 0, max: 5}
scaledownPeriod: 5
scaledObject: {pollingInterval: 2}
`, name), &fields))
	if strings.TrimSpace(spec) != "" {
		require.NoError(e.T, yaml.Unmarshal([]byte(spec), &fields))
	}
	merged, err := json.Marshal(fields)
	require.NoError(e.T, err)
	e.Apply(fmt.Sprintf("apiVersion: http.keda.sh/v1alpha1\nkind: HTTPScaledObject\nmetadata: {name: %s}\nspec: %s", name, merged))
}

// Control sends a command to a testapp pod: "ready", "unready", "close" or "open" (its port),
// "crash", "burn/30s" or "gauge/NAME/VALUE".
func (e *Env) Control(pod, command string) {
	e.T.Helper()
	_, err := e.PodGet(pod, 8081, command)
	require.NoError(e.T, err)
}

// PodGet fetches a path from a pod's port, through the API server.
func (e *Env) PodGet(pod string, port int, path string) (string, error) {
	body, err := e.Clientset.CoreV1().Pods(e.Namespace).ProxyGet("http", pod, strconv.Itoa(port), path, nil).DoRaw(e.T.Context())
	return string(body), err
}
