// Package keda is rouse's read-only view of a KEDA ScaledObject: the few fields
// that it needs, with KEDA's defaults filled in. KEDA's own module is not
// imported, as its requirements would pin rouse's.
package keda

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// Kind is the kind of KEDA's resource.
const Kind = "ScaledObject"

// TimeResolution is that of the times in a ScaledObject, which are rounded down.
const TimeResolution = time.Second

// ScaledObjects is KEDA's resource.
var ScaledObjects = schema.GroupVersionResource{Group: "keda.sh", Version: "v1alpha1", Resource: "scaledobjects"}

// KEDA's annotations that stop some or all scaling.
const (
	PausedAnnotation         = "autoscaling.keda.sh/paused"
	PausedReplicasAnnotation = "autoscaling.keda.sh/paused-replicas"
	PausedScaleInAnnotation  = "autoscaling.keda.sh/paused-scale-in"
	PausedScaleOutAnnotation = "autoscaling.keda.sh/paused-scale-out"
)

// ScaledObject is immutable once built.
type ScaledObject struct {
	Namespace, Name string
	Created         time.Time
	Deleting        bool
	// Owner is the controlling owner, if there is one.
	Owner *metav1.OwnerReference

	Target                    Target
	MinReplicas, MaxReplicas  int
	PollingInterval, Cooldown time.Duration
	// InitialCooldown is nil when it is not set.
	InitialCooldown *time.Duration
	Triggers        []Trigger
	// ScaleUpBehavior and Formula say that the user has taken scaling up into their own hands.
	ScaleUpBehavior, Formula bool
	// WakePausedBy names the annotation that keeps KEDA from raising replicas, if any.
	WakePausedBy  string
	ScaleInPaused bool

	// The rest is KEDA's status; it is empty until KEDA has seen the object.
	Ready, Active Condition
	LastActive    time.Time
	HPAName       string
	// MetricNames are the HPA's names for the triggers, each "s<trigger index>-<name>".
	MetricNames []string
	// ActiveTriggers holds the metric names that KEDA last found active. Older KEDA does not report them.
	ActiveTriggers []string
}

// Target is the workload that a ScaledObject scales, in the ScaledObject's namespace.
type Target struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// GroupKind identifies the target's kind whatever its version.
func (t Target) GroupKind() schema.GroupKind {
	kind := schema.FromAPIVersionAndKind(t.APIVersion, t.Kind).GroupKind()
	// KEDA and the HPA take a kind in lower case too.
	switch kind.String() {
	case "deployment.apps":
		kind.Kind = "Deployment"
	case "statefulset.apps":
		kind.Kind = "StatefulSet"
	}
	return kind
}

// Same reports whether both name one workload.
func (t Target) Same(other Target) bool {
	return t.Name == other.Name && t.GroupKind() == other.GroupKind()
}

func (t Target) String() string { return t.Kind + " " + t.Name }

// Condition is one of KEDA's conditions. Its Status is empty if KEDA has not written it.
type Condition struct {
	Type    string                 `json:"type"`
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

// Paused reports whether scaling is paused in any way.
func (s *ScaledObject) Paused() bool { return s.WakePausedBy != "" || s.ScaleInPaused }

// HeardOf reports whether the last activity that KEDA knows of covers a request at this time.
func (s *ScaledObject) HeardOf(request time.Time) bool {
	return !request.After(s.LastActive.Add(TimeResolution))
}

// stored mirrors the fields of KEDA's API that the view is built from.
type stored struct {
	Spec struct {
		ScaleTargetRef        Target    `json:"scaleTargetRef"`
		PollingInterval       *int      `json:"pollingInterval"`
		CooldownPeriod        *int      `json:"cooldownPeriod"`
		InitialCooldownPeriod *int      `json:"initialCooldownPeriod"`
		MinReplicaCount       int       `json:"minReplicaCount"`
		MaxReplicaCount       *int      `json:"maxReplicaCount"`
		Triggers              []Trigger `json:"triggers"`
		Advanced              struct {
			HPA struct {
				Behavior struct {
					// Its fields are not read: parsing a tolerance such as 1e-999999999 would hang.
					ScaleUp *struct{} `json:"scaleUp"`
				} `json:"behavior"`
			} `json:"horizontalPodAutoscalerConfig"`
			ScalingModifiers struct {
				Formula string `json:"formula"`
			} `json:"scalingModifiers"`
		} `json:"advanced"`
	} `json:"spec"`
	Status struct {
		Conditions          []Condition `json:"conditions"`
		LastActiveTime      metav1.Time `json:"lastActiveTime"`
		HPAName             string      `json:"hpaName"`
		ExternalMetricNames []string    `json:"externalMetricNames"`
		TriggersActivity    map[string]struct {
			IsActive bool `json:"isActive"`
		} `json:"triggersActivity"`
	} `json:"status"`
}

// FromUnstructured builds the view of one stored ScaledObject.
func FromUnstructured(obj *unstructured.Unstructured) (*ScaledObject, error) {
	var in stored
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &in); err != nil {
		return nil, fmt.Errorf("decode ScaledObject %s/%s: %w", obj.GetNamespace(), obj.GetName(), err)
	}
	spec, annotations := in.Spec, obj.GetAnnotations()
	s := &ScaledObject{
		Namespace: obj.GetNamespace(),
		Name:      obj.GetName(),
		Created:   obj.GetCreationTimestamp().Time,
		Deleting:  obj.GetDeletionTimestamp() != nil,
		Owner:     metav1.GetControllerOf(obj),
		Target: Target{
			APIVersion: cmp.Or(spec.ScaleTargetRef.APIVersion, "apps/v1"),
			Kind:       cmp.Or(spec.ScaleTargetRef.Kind, "Deployment"),
			Name:       spec.ScaleTargetRef.Name,
		},
		MinReplicas:     spec.MinReplicaCount,
		MaxReplicas:     ptr.Deref(spec.MaxReplicaCount, 100),
		PollingInterval: seconds(ptr.Deref(spec.PollingInterval, 30)),
		Cooldown:        seconds(ptr.Deref(spec.CooldownPeriod, 300)),
		Triggers:        spec.Triggers,
		ScaleUpBehavior: spec.Advanced.HPA.Behavior.ScaleUp != nil,
		Formula:         spec.Advanced.ScalingModifiers.Formula != "",
		WakePausedBy:    wakePausedBy(annotations),
		ScaleInPaused:   isSet(annotations, PausedScaleInAnnotation),
		LastActive:      in.Status.LastActiveTime.Time,
		HPAName:         in.Status.HPAName,
		MetricNames:     in.Status.ExternalMetricNames,
	}
	if spec.InitialCooldownPeriod != nil {
		s.InitialCooldown = new(seconds(*spec.InitialCooldownPeriod))
	}
	for _, condition := range in.Status.Conditions {
		switch condition.Type {
		case "Ready":
			s.Ready = condition
		case "Active":
			s.Active = condition
		}
	}
	for _, name := range s.MetricNames {
		if in.Status.TriggersActivity[name].IsActive {
			s.ActiveTriggers = append(s.ActiveTriggers, name)
		}
	}
	return s, nil
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func wakePausedBy(annotations map[string]string) string {
	if _, ok := annotations[PausedReplicasAnnotation]; ok {
		return PausedReplicasAnnotation
	}
	for _, name := range []string{PausedAnnotation, PausedScaleOutAnnotation} {
		if isSet(annotations, name) {
			return name
		}
	}
	return ""
}

// isSet reads a boolean annotation as KEDA does: one that does not parse is true.
func isSet(annotations map[string]string, name string) bool {
	value, ok := annotations[name]
	if !ok {
		return false
	}
	set, err := strconv.ParseBool(value)
	return set || err != nil
}
