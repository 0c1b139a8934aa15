package charts

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	interceptor = "rouse-interceptor"
	operator    = "rouse-external-scaler"
)

func TestChartPassesLint(t *testing.T) {
	_, err := helm(t, "", "lint", "--strict", "rouse")
	require.NoError(t, err)
}

func TestDefaultsAreSafe(t *testing.T) {
	r := render(t, "")
	for _, name := range []string{interceptor, operator} {
		d := r.deployment(t, name)
		pod, container := d.Spec.Template.Spec, d.Spec.Template.Spec.Containers[0]
		assert.True(t, *pod.SecurityContext.RunAsNonRoot)
		assert.True(t, *container.SecurityContext.ReadOnlyRootFilesystem)
		assert.False(t, *container.SecurityContext.AllowPrivilegeEscalation)
		assert.NotNil(t, container.LivenessProbe)
		assert.NotNil(t, container.ReadinessProbe)
		assert.Zero(t, d.Spec.Strategy.RollingUpdate.MaxUnavailable.IntValue())
		assert.Equal(t, d.Spec.Selector, decode[policyv1.PodDisruptionBudget](t, r, "PodDisruptionBudget/"+name).Spec.Selector)

		policy := decode[networkingv1.NetworkPolicy](t, r, "NetworkPolicy/"+name).Spec
		assert.Equal(t, *d.Spec.Selector, policy.PodSelector)
		for _, rule := range policy.Ingress {
			private := slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool { return p.Port.IntValue() == 9090 })
			assert.Equal(t, private, len(rule.From) > 0, "%s: only port 9090 is restricted", name)
		}
	}
	crds := r.ofKind("CustomResourceDefinition")
	assert.Len(t, crds, 2)
	for _, crd := range crds {
		assert.Equal(t, "keep", crd.GetAnnotations()["helm.sh/resource-policy"])
	}
	assert.Contains(t, r, "ScaledObject/"+interceptor)
	assert.Nil(t, r.deployment(t, interceptor).Spec.Replicas, "an upgrade must not undo the HPA's count")
}

// granted reports whether any role in the release allows a verb on a resource.
func granted(t *testing.T, r release, verb, resource string) bool {
	t.Helper()
	for _, role := range append(r.ofKind("Role"), r.ofKind("ClusterRole")...) {
		for _, rule := range decode[rbacv1.Role](t, r, role.GetKind()+"/"+role.GetName()).Rules {
			require.NotContains(t, rule.Verbs, "*")
			require.NotContains(t, rule.Resources, "*")
			if slices.Contains(rule.Verbs, verb) && slices.Contains(rule.Resources, resource) {
				return true
			}
		}
	}
	return false
}

func TestRightsFollowFeatures(t *testing.T) {
	on, off := render(t, ""), render(t, "{operator: {surge: false}, interceptor: {earlyAdmission: false, standIn: false}}")
	assert.True(t, granted(t, on, "update", "*/scale"))
	assert.False(t, granted(t, off, "update", "*/scale"))
	assert.True(t, granted(t, on, "watch", "pods"))
	assert.False(t, granted(t, off, "watch", "pods"))
	assert.False(t, granted(t, on, "list", "secrets"))
	assert.Equal(t, "false", off.env(t, operator)["ROUSE_SURGE"])
	assert.Equal(t, "false", off.env(t, interceptor)["ROUSE_EARLY_ADMISSION"])
	assert.Equal(t, "false", off.env(t, interceptor)["ROUSE_STAND_IN"])
	for _, rule := range decode[rbacv1.Role](t, off, "ClusterRole/"+interceptor+"-routes").Rules {
		assert.Subset(t, []string{"list", "watch"}, rule.Verbs, "the interceptors only read")
	}
}

func TestConfinedInstallationHasNoClusterWideObject(t *testing.T) {
	r := render(t, "{operator: {watchNamespace: shop}, crds: {install: false}}")
	for key, object := range r {
		assert.Contains(t, []string{"keda", "shop"}, object.GetNamespace(), key)
	}
	assert.Equal(t, "shop", r["Role/"+interceptor+"-routes"].GetNamespace())
	assert.Equal(t, "shop", r.env(t, interceptor)["KEDA_HTTP_WATCH_NAMESPACE"])
	assert.Equal(t, "shop", r.env(t, operator)["KEDA_HTTP_OPERATOR_WATCH_NAMESPACE"])
}

func TestValuesBecomeVariables(t *testing.T) {
	for name, test := range map[string]struct {
		values, deployment string
		want               map[string]string
	}{
		"zero and false are values": {
			"interceptor: {directPodRouting: false, drainTimeout: 0, coldStart: {maxPendingRequests: 0}}", interceptor,
			map[string]string{"KEDA_HTTP_DIRECT_POD_ROUTING": "false", "KEDA_HTTP_DRAIN_TIMEOUT": "0", "KEDA_HTTP_COLD_START_MAX_PENDING_REQUESTS": "0"},
		},
		"large numbers stay whole": {
			"interceptor: {maxIdleConns: 1000000}", interceptor,
			map[string]string{"KEDA_HTTP_MAX_IDLE_CONNS": "1000000"},
		},
		"the drain fits the grace period": {
			"interceptor: {terminationGracePeriodSeconds: 45}", interceptor,
			map[string]string{"KEDA_HTTP_DRAIN_TIMEOUT": "30s"},
		},
		"old TLS spellings win, and lists are joined": {
			"interceptor: {tls: {enabled: true, skipVerify: true, skip_verify: false, cert_path: /certs/a.crt, minVersion: 1.3, caDirs: [/a, /b]}}", interceptor,
			map[string]string{"KEDA_HTTP_TLS_SKIP_VERIFY": "false", "KEDA_HTTP_PROXY_TLS_CERT_PATH": "/certs/a.crt", "KEDA_HTTP_TLS_MIN_VERSION": "1.3", "KEDA_HTTP_TLS_CA_DIRS": "/a,/b"},
		},
		"extraEnvs win and stay text": {
			`interceptor: {requestTimeout: 1s, extraEnvs: {KEDA_HTTP_REQUEST_TIMEOUT: 2s, KEDA_HTTP_LOG_REQUESTS: true, ODD: "a: \"b\"\n- {{ c }}"}}`, interceptor,
			map[string]string{"KEDA_HTTP_REQUEST_TIMEOUT": "2s", "KEDA_HTTP_LOG_REQUESTS": "true", "ODD": "a: \"b\"\n- {{ c }}"},
		},
		"the operator takes the variables of both the add-on's programs": {
			"{operator: {extraEnvs: {A: operator, B: operator}}, scaler: {extraEnvs: {B: scaler}}}", operator,
			map[string]string{"A": "operator", "B": "scaler"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Subset(t, render(t, test.values).env(t, test.deployment), test.want)
		})
	}
}

func TestPodSettingsReachThePods(t *testing.T) {
	r := render(t, `
additionalLabels: {team: 7, app.kubernetes.io/name: other}
image: {repository: registry.example/rouse, digest: "sha256:abc"}
securityContext: {scaler: {runAsUser: 5}}
operator: {nodeSelector: {pool: system}}
interceptor:
  resources: {limits: null}
  podAnnotations: {prometheus.io/scrape: true}
  tolerations: [{operator: Exists}]
  imagePullSecrets: [{name: pull}]
  extraVolumes: [{name: ca, configMap: {name: ca}}]
  extraVolumeMounts: [{name: ca, mountPath: /ca}]
  tls: {enabled: true, cert_secret: old}`)
	pod := r.deployment(t, interceptor).Spec.Template
	assert.Subset(t, pod.Labels, map[string]string{"team": "7", "app.kubernetes.io/name": "rouse"})
	assert.Equal(t, "true", pod.Annotations["prometheus.io/scrape"])
	assert.Len(t, pod.Spec.Tolerations, 1)
	assert.Len(t, pod.Spec.ImagePullSecrets, 1)
	assert.Equal(t, "old", pod.Spec.Volumes[1].Secret.SecretName)
	container := pod.Spec.Containers[0]
	assert.Equal(t, "registry.example/rouse@sha256:abc", container.Image)
	assert.Len(t, container.VolumeMounts, 2)
	assert.Empty(t, container.Resources.Limits, "null removes a default")
	assert.Nil(t, container.SecurityContext.RunAsUser)

	pod = r.deployment(t, operator).Spec.Template
	assert.Equal(t, "system", pod.Spec.NodeSelector["pool"])
	assert.EqualValues(t, 5, *pod.Spec.Containers[0].SecurityContext.RunAsUser)
}

func TestNumbersAndNamesTakeTheFormThatKubernetesWants(t *testing.T) {
	r := render(t, `
image: {tag: 20270104}
imagePullSecrets: [pull]
interceptor:
  podLabels: {build: 20270104}
  podAnnotations: {limit: 1000000}
  nodeSelector: {spot: true}
  pdb: {maxUnavailable: 50%}
  extraEnvs: {TOKEN: {valueFrom: {secretKeyRef: {name: otel, key: token}}}}`)
	pod := r.deployment(t, interceptor).Spec.Template
	assert.Equal(t, "localhost/rouse:20270104", pod.Spec.Containers[0].Image)
	assert.Equal(t, "20270104", pod.Labels["build"])
	assert.Equal(t, "1000000", pod.Annotations["limit"])
	assert.Equal(t, "true", pod.Spec.NodeSelector["spot"])
	assert.Contains(t, pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "TOKEN", ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "otel"}, Key: "token"},
	}})
	for _, name := range []string{interceptor, operator} {
		assert.Equal(t, []corev1.LocalObjectReference{{Name: "pull"}}, r.deployment(t, name).Spec.Template.Spec.ImagePullSecrets)
	}
}

func TestEmptyValuesKeepTheirDefaults(t *testing.T) {
	want := render(t, "")
	for _, values := range []string{
		"interceptor:\n  # replicas: {min: 1}\nprofiling:\nmonitoring:\n",
		"{interceptor: {terminationGracePeriodSeconds: null, earlyAdmission: null, tls: null}, additionalLabels: ''}",
	} {
		assert.Equal(t, want, render(t, values), values)
	}
}

func TestImpossibleValuesAreRefused(t *testing.T) {
	for values, want := range map[string]string{
		"interceptor: {replicas: {min: 0}}":                 "interceptor.replicas.min must be at least 1",
		"interceptor: {replicas: {min: 4, max: 2}}":         "interceptor.replicas.min is above",
		"interceptor: {replicas: 2}":                        "interceptor.replicas must be a map",
		"interceptor: {extraEnvs: [{name: A, value: b}]}":   "interceptor.extraEnvs must be a map",
		"interceptor: {extraEnvs: {A: {b: c}}}":             "extraEnvs.A must be text",
		"interceptor: {terminationGracePeriodSeconds: 60s}": "interceptor.terminationGracePeriodSeconds must be a whole number",
		"networkPolicy: {enabled: 'false'}":                 "networkPolicy.enabled must be true or false",
		"operator: {watchNamespace: 'a,b'}":                 "operator.watchNamespace must be one namespace",
		"image: {tag: 1.10}":                                "image.tag must be in quotes",
		"image: {repository: 'registry:5000/rouse:v1'}":     "image.repository must have no tag",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			_, err := helm(t, values, "template", "rouse")
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestMonitoringObjects(t *testing.T) {
	r := render(t, "monitoring: {serviceMonitor: {enabled: true, labels: {release: prom}}, alerts: {enabled: true}, dashboard: {enabled: true}}")
	monitor := r["ServiceMonitor/rouse"]
	assert.Equal(t, "prom", monitor.GetLabels()["release"])
	selector, _, _ := unstructured.NestedStringMap(monitor.Object, "spec", "selector", "matchLabels")
	require.NotEmpty(t, selector)
	for _, name := range []string{"rouse-interceptor-metrics", operator} {
		service := decode[corev1.Service](t, r, "Service/"+name)
		assert.Subset(t, service.Labels, selector)
		assert.True(t, slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == "metrics" }))
	}
	groups, _, _ := unstructured.NestedSlice(r["PrometheusRule/rouse"].Object, "spec", "groups")
	assert.NotEmpty(t, groups)
	assert.True(t, json.Valid([]byte(decode[corev1.ConfigMap](t, r, "ConfigMap/rouse-dashboard").Data["rouse.json"])))
}

func TestHostsAreSharedByDefaultOnlyAfterTheAddOn(t *testing.T) {
	const addOn = "keda-add-ons-http"
	for _, test := range []struct{ name, values, want string }{
		{"rouse", "", "false"},
		{"rouse", "shareHosts: true", "true"},
		{addOn, "fullnameOverride: " + addOn, "true"},
		{addOn, "{shareHosts: false, fullnameOverride: " + addOn + "}", "false"},
	} {
		r := render(t, test.values)
		for _, deployment := range []string{"-interceptor", "-external-scaler"} {
			assert.Equal(t, test.want, r.env(t, test.name+deployment)["ROUSE_SHARE_HOSTS"], test.values)
		}
	}
}

func TestAddOnReleaseKeepsItsNamesAndSelectors(t *testing.T) {
	addOnValues, err := os.ReadFile("../e2e/testdata/add-on/values.yaml")
	require.NoError(t, err)
	const override = "fullnameOverride: keda-add-ons-http\n"
	// With --reuse-values, Helm puts the old chart's values in place of the new chart's.
	reused := t.TempDir()
	require.NoError(t, os.CopyFS(reused, os.DirFS("rouse")))
	require.NoError(t, os.WriteFile(filepath.Join(reused, "values.yaml"), addOnValues, 0o644))

	for name, r := range map[string]release{
		"values given":  render(t, override+string(addOnValues)),
		"values reused": renderChart(t, reused, override),
	} {
		t.Run(name, func(t *testing.T) {
			for _, want := range []struct{ deployment, component, service, port, memory string }{
				{"interceptor", "interceptor", "interceptor-proxy", "proxy", "64Mi"},
				{"interceptor", "interceptor", "interceptor-admin", "admin", "64Mi"},
				{"external-scaler", "scaler", "external-scaler", "grpc", "512Mi"},
			} {
				selector := map[string]string{
					"app.kubernetes.io/name":       "http-add-on",
					"app.kubernetes.io/component":  want.component,
					"app.kubernetes.io/part-of":    "keda-add-ons-http",
					"app.kubernetes.io/managed-by": "Helm",
					"app.kubernetes.io/instance":   "http",
				}
				d := r.deployment(t, "keda-add-ons-http-"+want.deployment)
				assert.Equal(t, selector, d.Spec.Selector.MatchLabels)
				container := d.Spec.Template.Spec.Containers[0]
				assert.Equal(t, "localhost/rouse:v0.0.0-dev", container.Image)
				assert.Equal(t, want.memory, container.Resources.Limits.Memory().String())
				service := decode[corev1.Service](t, r, "Service/keda-add-ons-http-"+want.service)
				assert.Equal(t, selector, service.Spec.Selector)
				assert.Equal(t, want.port, service.Spec.Ports[0].Name)
			}
			assert.Contains(t, r, "ScaledObject/keda-add-ons-http-interceptor")
			assert.Contains(t, r, "NetworkPolicy/keda-add-ons-http-interceptor")
			assert.Equal(t, "20s", r.env(t, "keda-add-ons-http-interceptor")["KEDA_CONDITION_WAIT_TIMEOUT"])
		})
	}

	off := renderChart(t, reused, "{interceptor: {directPodRouting: false}, crds: {install: false}}")
	assert.Equal(t, "false", off.env(t, interceptor)["KEDA_HTTP_DIRECT_POD_ROUTING"], "false wins over a default")
	assert.Empty(t, off.ofKind("CustomResourceDefinition"))
}

// An unknown variable is ignored at start-up, so a misspelt one would silently disable its value.
func TestProgramsReadEveryVariableThatTheChartSets(t *testing.T) {
	reference, err := os.ReadFile("../docs/reference/flags.md")
	require.NoError(t, err)
	r := render(t, `
profiling: {interceptor: {enabled: true}, scaler: {enabled: true}}
interceptor:
  replicas: {waitTimeout: 1s}
  readinessTimeout: 1s
  requestTimeout: 1s
  responseHeaderTimeout: 1s
  tcpConnectTimeout: 1s
  shutdownDelay: 1s
  maxIdleConns: 1
  maxIdleConnsPerHost: 1
  coldStart: {maxPendingRequests: 1}
  tls: {enabled: true, minVersion: "1.2", maxVersion: "1.3", cipherSuites: a, curvePreferences: a, caDirs: a}
operator: {watchNamespace: shop}`)
	for command, deployment := range map[string]string{"interceptor": interceptor, "operator": operator} {
		_, section, _ := strings.Cut(string(reference), "\n## rouse "+command+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		known := append(regexp.MustCompile(`[A-Z_]{4,}`).FindAllString(section, -1), "GOGC") // which the runtime reads
		assert.Subset(t, known, slices.Collect(maps.Keys(r.env(t, deployment))), command)
	}
}
