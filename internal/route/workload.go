package route

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"rouse.example/rouse/api/v1alpha1"
)

// KEDA's defaults, and the polling interval of a generated ScaledObject.
const (
	defaultMaxReplicas     = 100
	defaultCooldownSeconds = 300
	defaultPollingSeconds  = 15
)

// workload reads the fields of an HTTPScaledObject that go into its ScaledObject.
func (b *builder) workload(spec *v1alpha1.HTTPScaledObjectSpec) *Workload {
	ref := spec.ScaleTargetRef
	replicas := cmp.Or(spec.Replicas, &v1alpha1.Replicas{})
	options := cmp.Or(spec.ScaledObject, &v1alpha1.ScaledObjectOptions{})
	w := &Workload{
		APIVersion:      cmp.Or(ref.APIVersion, "apps/v1"),
		Kind:            cmp.Or(ref.Kind, "Deployment"),
		Name:            cmp.Or(ref.Name, ref.Deployment),
		MinReplicas:     b.atLeast("spec.replicas.min", replicas.Min, 0, 0),
		MaxReplicas:     b.atLeast("spec.replicas.max", replicas.Max, 1, defaultMaxReplicas),
		Cooldown:        seconds(b.atLeast("spec.scaledownPeriod", spec.ScaledownPeriod, 0, defaultCooldownSeconds)),
		PollingInterval: seconds(b.atLeast("spec.scaledObject.pollingInterval", options.PollingInterval, 1, defaultPollingSeconds)),
	}
	b.objectName("spec.scaleTargetRef.name", ref.Name)
	b.objectName("spec.scaleTargetRef.deployment", ref.Deployment)
	switch {
	case ref.Name != "" && ref.Deployment != "":
		b.invalid("spec.scaleTargetRef.deployment", "set name or deployment, not both: remove deployment")
	case ref.Deployment != "" && !strings.EqualFold(w.Kind, "Deployment"):
		b.invalid("spec.scaleTargetRef.deployment", "cannot name a %s: use name instead", w.Kind)
	}
	if w.MinReplicas > w.MaxReplicas {
		b.invalid("spec.replicas", "min (%d) is above max (%d): lower min or raise max", w.MinReplicas, w.MaxReplicas)
		w.MaxReplicas = w.MinReplicas
	}
	b.triggers("spec.scaledObject.triggers", options.Triggers)
	return w
}

// scalableKinds are those with a scale subresource in the API groups that no custom resource can join.
var scalableKinds = map[string][]string{"": {"ReplicationController"}, "apps": {"Deployment", "StatefulSet", "ReplicaSet"}}

// workloadKind catches a kind that no cluster can scale. KEDA takes one in lower case too.
func (b *builder) workloadKind(w *Workload) {
	version, err := schema.ParseGroupVersion(w.APIVersion)
	kinds, builtIn := scalableKinds[version.Group]
	isKind := func(kind string) bool { return w.Kind == kind || w.Kind == strings.ToLower(kind) }
	switch {
	case err != nil || len(validation.IsDNS1035Label(version.Version)) > 0 || version.Group == "" && !slices.ContainsFunc(kinds, isKind):
		b.invalid("spec.scaleTargetRef.apiVersion", "%.100q has no %.100s: write a group and a version, such as apps/v1", w.APIVersion, w.Kind)
	case builtIn && !slices.ContainsFunc(kinds, isKind):
		b.invalid("spec.scaleTargetRef.kind", "%s cannot scale a %.100q: write %s, or set that kind's apiVersion", w.APIVersion, w.Kind, strings.Join(kinds, " or "))
	case len(validation.IsDNS1035Label(strings.ToLower(w.Kind))) > 0:
		b.invalid("spec.scaleTargetRef.kind", "%.100q is not a kind: use letters and digits", w.Kind)
	}
}

// triggers checks what KEDA would refuse, so that the message names the field that the user wrote.
func (b *builder) triggers(field string, triggers []v1alpha1.Trigger) {
	named := map[string]bool{}
	for i, trigger := range triggers {
		if trigger.Name != "" && named[trigger.Name] {
			b.invalid(item(field, i)+".name", "%q is the name of an earlier trigger: choose another", trigger.Name)
		}
		named[trigger.Name] = true

		resource := trigger.Type == "cpu" || trigger.Type == "memory"
		switch {
		case resource && trigger.Metadata["type"] != "":
			b.invalid(item(field, i)+".metadata.type", "is refused by KEDA 2.18 and later: remove it and set metricType: %s on the trigger", trigger.Metadata["type"])
		case resource && trigger.MetricType != "Utilization" && trigger.MetricType != "AverageValue":
			b.invalid(item(field, i)+".metricType", "must be Utilization or AverageValue for a %s trigger", trigger.Type)
		case !resource && trigger.MetricType == "Utilization":
			b.invalid(item(field, i)+".metricType", "Utilization is only for cpu and memory: use AverageValue or Value")
		}
		if trigger.UseCachedMetrics && (resource || trigger.Type == "cron") {
			b.invalid(item(field, i)+".useCachedMetrics", "is not supported by a %s trigger: remove it", trigger.Type)
		}
	}
}
