//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rouse.example/rouse/e2e/harness"
)

// conditionsWaitFault waits until Ready and an event name a fault, and the message tells its cause.
// That may come later than the reason: a busy kubelet's first probe times out before one is refused.
func conditionsWaitFault(env *harness.Env, kind, name, reason, tells string) {
	env.T.Helper()
	env.Eventually(fmt.Sprintf("%s of %s to tell %q", reason, name, tells), func() error {
		if message := env.WaitCondition(kind, name, "Ready", "False", reason).Message; !strings.Contains(message, tells) {
			return errors.New(message)
		}
		return nil
	})
	operatorWaitEvent(env, name, "Warning", reason)
}

func conditionsRoute(name string) string {
	return fmt.Sprintf(`
apiVersion: http.keda.sh/v1beta1
kind: InterceptorRoute
metadata: {name: %[1]s}
spec:
  target: {service: %[1]s, port: 8080}
  rules: [{hosts: [%[1]s.test]}]
  scalingMetric: {concurrency: {targetValue: 10}}
`, name)
}

func conditionsWorkload(env *harness.Env, kind string, app harness.App) {
	template, err := json.Marshal(env.PodTemplate(app))
	require.NoError(env.T, err)
	env.Apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s}
spec: {replicas: 0, selector: {matchLabels: {app: %[2]s}}, template: %[3]s}
---
apiVersion: v1
kind: Service
metadata: {name: %[2]s}
spec: {selector: {app: %[2]s}, ports: [{port: 8080}]}
`, kind, app.Name, template))
	env.Route(app.Name, fmt.Sprintf("scaleTargetRef: {kind: %s, name: %[2]s, service: %[2]s, port: 8080}", kind, app.Name))
}

func TestConditionsNameBrokenSetUps(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install()

	subtest(t, env, "Service, port and workload", func(_ *testing.T, env *harness.Env) {
		fault := func(reason, tells string) { conditionsWaitFault(env, kindHTTPScaledObject, "chain", reason, tells) }
		env.Route("chain", "")
		fault("ServiceNotFound", "Deployment chain (apps/v1) does not exist")
		env.WaitField(kindHTTPScaledObject, "chain", ".status.state", "Stuck")
		env.Deploy(harness.App{Name: "chain"})
		operatorWaitReady(env, "chain")
		operatorWaitEvent(env, "chain", "Normal", "Reconciled")

		env.Route("chain", "scaleTargetRef: {name: chain, service: chain, portName: web}")
		fault("PortNotFound", `choose 8080 ("http")`)
		env.Route("chain", "coldStartTimeoutFailoverRef: {service: spare, port: 80}")
		fault("ServiceNotFound", "fallback")
		env.Route("chain", "dependsOn: [{name: nobody}]")
		fault("DependencyNotFound", "nobody")
		env.Route("chain", "")
		env.Patch("Service", "chain", "spec: {ports: [{port: 8080, targetPort: htp}]}")
		fault("TargetPortNotFound", `"htp"`)
		env.Patch("Service", "chain", "spec: {selector: {app: chian}}")
		fault("SelectorMismatch", "app=chian")
		env.Delete("Deployment", "chain")
		fault("WorkloadNotFound", "Deployment chain")
		env.Patch("Service", "chain", "spec: {type: ExternalName, externalName: elsewhere.invalid}")
		fault("ServiceExternalName", "ExternalName")
	})

	subtest(t, env, "hand-written ScaledObject", func(t *testing.T, env *harness.Env) {
		fault := func(reason, tells string) { conditionsWaitFault(env, kindInterceptorRoute, "hand", reason, tells) }
		trigger := func(kind string) string {
			return fmt.Sprintf("{type: %s, metadata: {interceptorRoute: hand, scalerAddress: %q}}", kind, rouse.ScalerAddress)
		}
		env.Deploy(harness.App{Name: "hand"})
		env.Apply(conditionsRoute("hand"))
		fault("ScaledObjectNotFound", "interceptorRoute: hand")

		env.Apply(operatorScaledObject("hand", "hand", trigger("external-push")+", {type: no-such-scaler, metadata: {}}"))
		fault("ScaledObjectNotReady", "no-such-scaler")

		// KEDA polls once, and no push reaches it.
		env.Apply(operatorScaledObject("hand", "hand", trigger("external")) + "  pollingInterval: 3600")
		env.WaitCondition(kindInterceptorRoute, "hand", "Ready", "True", "")
		env.WaitField(kindScaledObject, "hand", ".status.triggersActivity.*.isActive", "false")
		held := rouse.GetLater("hand.test", "/")
		fault("WakeNotStarted", "external-push")

		env.Apply(operatorScaledObject("hand", "hand", trigger("external-push")))
		require.NoError(t, (<-held).Check())
		env.WaitCondition(kindInterceptorRoute, "hand", "Active", "True", "Awake")
		require.Regexp(t, `hand +hand.test +hand +Awake +1 +True`, env.Kubectl("get", "interceptorroute", "hand"))
	})

	subtest(t, env, "refused by KEDA", func(_ *testing.T, env *harness.Env) {
		env.Deploy(harness.App{Name: "hpa"})
		env.Apply(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: old}
spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: hpa}}`)
		env.Eventually("KEDA's webhook knows the HPA", func() error {
			if _, err := env.TryKubectl(operatorScaledObject("trial", "hpa", operatorIdleTrigger), "create", "--dry-run=server", "-f", "-"); err == nil {
				return errors.New("it admits a ScaledObject")
			}
			return nil
		})
		env.Route("hpa", "")
		conditionsWaitFault(env, kindHTTPScaledObject, "hpa", "ScaledObjectRejected", "already managed by the hpa 'old'")
		env.Delete("HorizontalPodAutoscaler", "old")
		operatorWaitReady(env, "hpa")
	})

	subtest(t, env, "between routes", func(_ *testing.T, env *harness.Env) {
		env.Deploy(harness.App{Name: "twin"})
		env.Route("twin", "")
		operatorWaitReady(env, "twin")
		env.Apply(conditionsRoute("twin"))
		conditionsWaitFault(env, kindHTTPScaledObject, "twin", "HiddenByInterceptorRoute", "same name")
		env.Delete(kindInterceptorRoute, "twin")
		operatorWaitReady(env, "twin")

		// Its name loses a tie of creation times.
		env.Route("copy", "hosts: [twin.test]")
		conditionsWaitFault(env, kindHTTPScaledObject, "copy", "DuplicateRule", "twin")
	})
}

func TestConditionsNameStuckWakes(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install()
	// It binds only the pods that have no requests.
	env.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {scopes: [BestEffort], hard: {pods: 0}}}")
	env.WaitField("ResourceQuota", "none", ".status.used.pods", "0")
	bestEffort := func(pod *corev1.PodSpec) { pod.Containers[0].Resources = corev1.ResourceRequirements{} }
	badImage := func(pod *corev1.PodSpec) { pod.Containers[0].Image = "localhost/no-such-image:1" }

	for _, c := range []struct {
		name, kind, reason, tells string
		edit                      func(*corev1.PodSpec)
	}{
		{"huge", "Deployment", "Unschedulable", "Insufficient cpu", func(pod *corev1.PodSpec) {
			pod.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("100000")
		}},
		{"quota", "Deployment", "OverQuota", "exceeded quota: none", bestEffort},
		{"quota-set", "StatefulSet", "OverQuota", "exceeded quota: none", bestEffort},
		{"account", "Deployment", "PodRejected", `"nobody" not found`, func(pod *corev1.PodSpec) { pod.ServiceAccountName = "nobody" }},
		{"image", "Deployment", "ImagePull", "localhost/no-such-image:1", badImage},
		{"image-scale", "ReplicaSet", "ImagePull", "ReplicaSet image-scale", badImage},
		{"root", "Deployment", "ContainerNotCreated", "non-root policy", func(pod *corev1.PodSpec) {
			pod.SecurityContext = &corev1.PodSecurityContext{RunAsNonRoot: new(true), RunAsUser: new(int64(0))}
		}},
		{"volume", "Deployment", "ContainerNotCreated", `secret "absent" not found`, func(pod *corev1.PodSpec) {
			pod.Volumes = []corev1.Volume{{Name: "keys", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "absent"}}}}
			pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "keys", MountPath: "/keys"}}
		}},
		{"crash", "Deployment", "CrashLoop", "code 2", func(pod *corev1.PodSpec) { pod.Containers[0].Args = []string{"-no-such-flag"} }},
		{"probe", "Deployment", "ProbeFailing", "connection refused", func(pod *corev1.PodSpec) { pod.Containers[0].ReadinessProbe.HTTPGet.Port = intstr.FromInt32(9999) }},
		{"port", "Deployment", "ConnectionRefused", "port 8080", func(pod *corev1.PodSpec) {
			pod.Containers[0].Args, pod.Containers[0].ReadinessProbe = []string{"-listen=:3000"}, nil
		}},
	} {
		subtest(t, env, c.name, func(t *testing.T, env *harness.Env) {
			conditionsWorkload(env, c.kind, harness.App{Name: c.name, Edit: c.edit})
			operatorWaitReady(env, c.name)
			answer := make(chan harness.Response, 1)
			go func() {
				response := rouse.Get(c.name+".test", "/")
				for response.Status == http.StatusNotFound {
					response = rouse.Get(c.name+".test", "/") // The interceptor has yet to hear of the route.
				}
				answer <- response
			}()
			conditionsWaitFault(env, kindHTTPScaledObject, c.name, c.reason, c.tells)
			env.WaitCondition(kindHTTPScaledObject, c.name, "Active", "False", c.reason)
			env.WaitField(kindHTTPScaledObject, c.name, ".status.state", "Stuck")
			if c.name != "image" {
				return
			}
			env.Kubectl("set", "image", "deployment/"+c.name, "app="+env.AppImage())
			require.NoError(t, (<-answer).Check())
			operatorWaitReady(env, c.name)
		})
	}

	subtest(t, env, "no endpoints", func(_ *testing.T, env *harness.Env) {
		// Of a kind known only by its scale, the template cannot be compared with the selector.
		conditionsWorkload(env, "ReplicaSet", harness.App{Name: "stray"})
		env.Patch("Service", "stray", "spec: {selector: {app: other}}")
		env.Patch(kindHTTPScaledObject, "stray", "spec: {replicas: {min: 1}}")
		conditionsWaitFault(env, kindHTTPScaledObject, "stray", "NoEndpoints", "selector")
	})
}
