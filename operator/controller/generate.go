package controller

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

// KEDA rebuilds the HPA only when the ScaledObject's spec changes, and after a
// failure it tries again ever more slowly. These keys of the HTTP trigger make
// the spec change when KEDA must look again; the scaler does not read them.
const (
	targetsKey          = "targets"
	awaitingWorkloadKey = "awaitingWorkload"
)

const (
	// maxName is KEDA's limit on the names of a ScaledObject and its HPA.
	maxName   = validation.LabelValueMaxLength
	hpaPrefix = "keda-hpa-"
	// leastGrace is two polling intervals.
	leastGrace = 30 * time.Second
)

// generated is the part of a ScaledObject that rouse owns. What is omitted is left to the user.
type generated struct {
	Metadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		ScaleTargetRef        keda.Target               `json:"scaleTargetRef"`
		PollingInterval       int                       `json:"pollingInterval"`
		CooldownPeriod        *int32                    `json:"cooldownPeriod,omitempty"`
		InitialCooldownPeriod *int32                    `json:"initialCooldownPeriod,omitempty"`
		MinReplicaCount       *int32                    `json:"minReplicaCount,omitempty"`
		MaxReplicaCount       *int32                    `json:"maxReplicaCount,omitempty"`
		Triggers              []v1alpha1.Trigger        `json:"triggers"`
		Fallback              *v1alpha1.TriggerFallback `json:"fallback,omitempty"`
		Advanced              struct {
			RestoreToOriginalReplicaCount bool       `json:"restoreToOriginalReplicaCount"`
			HPA                           *hpaConfig `json:"horizontalPodAutoscalerConfig,omitempty"`
		} `json:"advanced"`
	} `json:"spec"`
}

type hpaConfig struct {
	Name     string             `json:"name,omitempty"`
	Behavior *v1alpha1.Behavior `json:"behavior,omitempty"`
}

// generate returns what the ScaledObject of that name should hold.
func generate(source *v1alpha1.HTTPScaledObject, chain diagnose.Chain, name, scalerAddress string) *generated {
	var g generated
	g.Metadata.Labels, g.Metadata.Annotations = inherited(source.Labels), inherited(source.Annotations)

	spec := &g.Spec
	spec.ScaleTargetRef, _ = chain.Target()
	spec.PollingInterval = int(chain.Route.Scaling.Workload.PollingInterval / time.Second)
	spec.CooldownPeriod, spec.InitialCooldownPeriod = source.Spec.ScaledownPeriod, source.Spec.InitialCooldownPeriod
	if replicas := source.Spec.Replicas; replicas != nil {
		spec.MinReplicaCount, spec.MaxReplicaCount = replicas.Min, replicas.Max
	}
	spec.Advanced.RestoreToOriginalReplicaCount = true
	// The HTTP trigger comes first: its index is part of the metric's name in the HPA.
	spec.Triggers = []v1alpha1.Trigger{httpTrigger(chain, scalerAddress)}

	var hpa hpaConfig
	if len(hpaPrefix+name) > maxName {
		hpa.Name = shorten(hpaPrefix + name)
	}
	if options := source.Spec.ScaledObject; options != nil {
		spec.Triggers = append(spec.Triggers, options.Triggers...)
		spec.Fallback, hpa.Behavior = options.Fallback, options.Behavior
	}
	if hpa != (hpaConfig{}) {
		spec.Advanced.HPA = &hpa
	}
	return &g
}

func httpTrigger(chain diagnose.Chain, scalerAddress string) v1alpha1.Trigger {
	r := chain.Route
	metadata := map[string]string{
		keda.ScalerAddressKey:    scalerAddress,
		keda.HTTPScaledObjectKey: r.Key.Name,
		targetsKey:               targets(r.Scaling),
	}
	if chain.Workload == nil && !chain.WorkloadUnreadable {
		metadata[awaitingWorkloadKey] = "true"
	}
	return v1alpha1.Trigger{Type: keda.ExternalPush, Metadata: metadata}
}

func targets(scaling route.Scaling) string {
	var parts []string
	if scaling.Concurrency > 0 {
		parts = append(parts, fmt.Sprintf("concurrency=%d", scaling.Concurrency))
	}
	if scaling.Rate > 0 {
		parts = append(parts, fmt.Sprintf("rate=%d", scaling.Rate))
	}
	return strings.Join(parts, ",")
}

// grace is the initial cooldown of a new ScaledObject. Without one KEDA would
// stop a running app at its first poll, before rouse can have seen a request.
// The app gets a whole cooldown, unless it is itself younger than that. One that
// was applied with its route has served nobody yet, and may sleep at once.
func grace(chain diagnose.Chain, now time.Time) time.Duration {
	cooldown := chain.Route.Scaling.Workload.Cooldown
	switch workload := chain.Workload; {
	case workload != nil && (workload.Running > 0 || workload.Replicas > 0 && now.Sub(workload.Created) > leastGrace):
		return min(cooldown, max(now.Sub(workload.Created), leastGrace))
	case chain.Serving() || chain.WorkloadUnreadable:
		return cooldown
	default:
		return 0
	}
}

// shorten makes a name fit KEDA's limit, and keeps different names apart.
func shorten(name string) string {
	if len(name) <= maxName {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("-%x", sum[:4])
	return strings.TrimRight(name[:maxName-len(suffix)], ".-") + suffix
}

// trackingPrefixes start the labels and annotations by which a deployment tool
// knows its objects. With a copy, it would prune or claim the ScaledObject.
var trackingPrefixes = []string{
	"kubectl.kubernetes.io/", "applyset.kubernetes.io/", "config.k8s.io/",
	"app.kubernetes.io/managed-by", "app.kubernetes.io/instance",
	"meta.helm.sh/", "helm.sh/hook", "helm.sh/resource-policy",
	"argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/",
	"kapp.k14s.io/", "objectset.rio.cattle.io/", "configmanagement.gke.io/", "configsync.gke.io/",
	// KEDA sets this one to the ScaledObject's own name.
	"scaledobject.keda.sh/name",
	managedFieldsAnnotation,
}

// inherited returns the labels or annotations that a ScaledObject takes from its route.
func inherited(all map[string]string) map[string]string {
	kept := make(map[string]string, len(all))
	for key, value := range all {
		if !slices.ContainsFunc(trackingPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			kept[key] = value
		}
	}
	return kept
}
