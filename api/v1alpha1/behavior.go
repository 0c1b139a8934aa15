package v1alpha1

import autoscalingv2 "k8s.io/api/autoscaling/v2"

// These types mirror the HorizontalPodAutoscaler's, less its tolerance. KEDA 2.17
// lacks that field, and it is a quantity: one such as 1e-999999999 passes the
// schema, and would hang every interceptor that parses it.

// Behavior says how fast the HorizontalPodAutoscaler changes the replicas.
type Behavior struct {
	// The rules for adding replicas. With them, rouse does not surge.
	// +optional
	ScaleUp *ScalingRules `json:"scaleUp,omitempty"`
	// The rules for removing replicas, down to one.
	// +optional
	ScaleDown *ScalingRules `json:"scaleDown,omitempty"`
}

// ScalingRules govern scaling in one direction.
type ScalingRules struct {
	// Seconds for which earlier recommendations still count. Unset means 0 up and 300 down.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=3600
	// +optional
	StabilizationWindowSeconds *int32 `json:"stabilizationWindowSeconds,omitempty"`
	// Whether the policy that allows the most or the least change applies, or none is allowed. Unset means Max.
	// +kubebuilder:validation:Enum=Max;Min;Disabled
	// +optional
	SelectPolicy autoscalingv2.ScalingPolicySelect `json:"selectPolicy,omitempty"`
	// Limits on the rate of change. Unset means the HorizontalPodAutoscaler's.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	Policies []ScalingPolicy `json:"policies,omitempty"`
}

// ScalingPolicy is one limit on the rate of change.
type ScalingPolicy struct {
	// The unit of the value.
	// +kubebuilder:validation:Enum=Pods;Percent
	Type autoscalingv2.HPAScalingPolicyType `json:"type"`
	// The most change that is allowed within the period.
	// +kubebuilder:validation:Minimum=1
	Value int32 `json:"value"`
	// The period, in seconds.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1800
	PeriodSeconds int32 `json:"periodSeconds"`
}
