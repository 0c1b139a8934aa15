package v1alpha1

import autoscalingv2 "k8s.io/api/autoscaling/v2"

// ScaledObjectOptions are passed on to the generated ScaledObject.
type ScaledObjectOptions struct {
	// KEDA triggers beside the HTTP one. Any of them keeps the workload awake, and the one that asks for the most replicas wins.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Triggers []Trigger `json:"triggers,omitempty"`
	// Seconds between KEDA's looks at the triggers. Unset means 15. A request never waits for one.
	// +kubebuilder:validation:Minimum=1
	// +optional
	PollingInterval *int32 `json:"pollingInterval,omitempty"`
	// The scale-up and scale-down behaviour of the HorizontalPodAutoscaler, in its own format but without tolerance.
	// +optional
	Behavior *Behavior `json:"behavior,omitempty"`
	// The replica count that KEDA falls back to while a trigger fails.
	// +optional
	Fallback *TriggerFallback `json:"fallback,omitempty"`
}

// Trigger is a KEDA trigger.
type Trigger struct {
	// The scaler, such as kafka, prometheus, cpu or cron.
	// +kubebuilder:validation:MinLength=1
	Type string `json:"type"`
	// A name that is unique among the triggers.
	// +optional
	Name string `json:"name,omitempty"`
	// The scaler's settings. Every value is a string, so quote numbers.
	Metadata map[string]string `json:"metadata"`
	// The scaler's credentials.
	// +optional
	AuthenticationRef *AuthenticationRef `json:"authenticationRef,omitempty"`
	// How the value is compared with the target. Unset means AverageValue; cpu and memory need Utilization or AverageValue.
	// +kubebuilder:validation:Enum=AverageValue;Value;Utilization
	// +optional
	MetricType autoscalingv2.MetricTargetType `json:"metricType,omitempty"`
	// Give the HorizontalPodAutoscaler the value of KEDA's last poll instead of asking the scaler again.
	// +optional
	UseCachedMetrics bool `json:"useCachedMetrics,omitempty"`
}

// AuthenticationRef names a trigger's credentials.
type AuthenticationRef struct {
	// The object's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// The object's kind. Unset means TriggerAuthentication.
	// +kubebuilder:validation:Enum=TriggerAuthentication;ClusterTriggerAuthentication
	// +optional
	Kind string `json:"kind,omitempty"`
}

// TriggerFallback is KEDA's fallback for failing triggers.
type TriggerFallback struct {
	// The number of failures in a row that KEDA tolerates.
	// +kubebuilder:validation:Minimum=0
	FailureThreshold int32 `json:"failureThreshold"`
	// The replica count to fall back to.
	// +kubebuilder:validation:Minimum=0
	Replicas int32 `json:"replicas"`
	// How that count is combined with the current one. Unset means static.
	// +kubebuilder:validation:Enum=static;currentReplicas;currentReplicasIfHigher;currentReplicasIfLower
	// +optional
	Behavior string `json:"behavior,omitempty"`
}
