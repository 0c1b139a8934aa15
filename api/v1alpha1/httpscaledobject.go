package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/api/v1beta1"
)

const (
	// SkipScaledObjectAnnotation, set to "true", says that the user writes the ScaledObject.
	SkipScaledObjectAnnotation = "httpscaledobject.keda.sh/skip-scaledobject-creation"
	// OrphanScaledObjectAnnotation, set to "true", hands the generated ScaledObject over to the user.
	OrphanScaledObjectAnnotation = "httpscaledobject.keda.sh/orphan-scaledobject"
	// AddOnFinalizer is on every object that the KEDA HTTP add-on has seen. It guards nothing.
	AddOnFinalizer = "httpscaledobject.http.keda.sh"
)

// HTTPScaledObject sends matching requests to a Service, holds them while it
// wakes, and has KEDA scale the workload behind it, down to zero.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=httpso
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Hosts",type=string,JSONPath=`.status.hosts`
// +kubebuilder:printcolumn:name="TargetWorkload",type=string,JSONPath=`.status.targetWorkload`,priority=1
// +kubebuilder:printcolumn:name="TargetService",type=string,JSONPath=`.status.targetService`
// +kubebuilder:printcolumn:name="MinReplicas",type=integer,JSONPath=`.spec.replicas.min`,priority=1
// +kubebuilder:printcolumn:name="MaxReplicas",type=integer,JSONPath=`.spec.replicas.max`,priority=1
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type HTTPScaledObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which requests the route takes, and how its workload scales.
	// +optional
	Spec HTTPScaledObjectSpec `json:"spec"`
	// What the operator has observed.
	// +optional
	Status HTTPScaledObjectStatus `json:"status,omitzero"`
}

// HTTPScaledObjectList is a list of HTTPScaledObjects.
//
// +kubebuilder:object:root=true
type HTTPScaledObjectList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HTTPScaledObject `json:"items"`
}

// HTTPScaledObjectSpec is the desired state of an HTTPScaledObject.
//
// +kubebuilder:validation:XValidation:rule="!has(self.host) || size(self.host) == 0 || !has(self.hosts) || size(self.hosts) == 0 || oldSelf.hasValue() && has(oldSelf.value().host) && has(oldSelf.value().hosts)",optionalOldSelf=true,message="set host or hosts, not both: move host into hosts"
type HTTPScaledObjectSpec struct {
	// Host names, each exact or a wildcard such as *.example.com. None means any host.
	// +optional
	Hosts []string `json:"hosts,omitempty"`
	// The older form of hosts, for a single name.
	// +optional
	Host string `json:"host,omitempty"`
	// Path prefixes of whole segments: /api takes /api/x but not /apix. None means any path.
	// +optional
	PathPrefixes []string `json:"pathPrefixes,omitempty"`
	// Headers that the request must have.
	// +listType=map
	// +listMapKey=name
	// +optional
	Headers []v1beta1.HeaderMatch `json:"headers,omitempty"`
	// The workload to scale, and the Service that leads to its pods.
	ScaleTargetRef ScaleTargetRef `json:"scaleTargetRef"`
	// A Service that takes the requests that waited in vain.
	// +optional
	ColdStartTimeoutFailoverRef *FailoverRef `json:"coldStartTimeoutFailoverRef,omitempty"`
	// The bounds of the replica count.
	// +optional
	Replicas *Replicas `json:"replicas,omitempty"`
	// Seconds without a request before the workload goes to zero. Unset means KEDA's 300.
	// +kubebuilder:validation:Minimum=0
	// +optional
	ScaledownPeriod *int32 `json:"scaledownPeriod,omitempty"`
	// Seconds after the ScaledObject's creation during which the workload does not go to zero.
	// +kubebuilder:validation:Minimum=0
	// +optional
	InitialCooldownPeriod *int32 `json:"initialCooldownPeriod,omitempty"`
	// The older form of scalingMetric.concurrency.targetValue. scalingMetric wins over it.
	// +optional
	TargetPendingRequests *int32 `json:"targetPendingRequests,omitempty"`
	// The load that one replica should carry. Unset means a concurrency of 100. With both metrics, the one that asks for more replicas wins.
	// +optional
	ScalingMetric *ScalingMetric `json:"scalingMetric,omitempty"`
	// Time limits for this route. Unset or 0s keeps the installation's.
	// +optional
	Timeouts *Timeouts `json:"timeouts,omitempty"`
	// More settings for the generated ScaledObject.
	// +optional
	ScaledObject *ScaledObjectOptions `json:"scaledObject,omitempty"`

	v1beta1.RouteOptions `json:",inline"`
}

// ScaleTargetRef names a workload and its Service.
//
// +kubebuilder:validation:XValidation:rule="!has(self.name) || size(self.name) == 0 || !has(self.deployment) || size(self.deployment) == 0 || oldSelf.hasValue() && oldSelf.value() == self",optionalOldSelf=true,message="set name or deployment, not both: remove deployment"
type ScaleTargetRef struct {
	// The workload's name. It may be left out only if you write the ScaledObject yourself.
	// +optional
	Name string `json:"name,omitempty"`
	// The workload's API version. Unset means apps/v1.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// The workload's kind, which must have a scale subresource. Unset means Deployment.
	// +optional
	Kind string `json:"kind,omitempty"`
	// The older form of name, for a Deployment.
	// +optional
	Deployment string `json:"deployment,omitempty"`

	v1beta1.Target `json:",inline"`
}

// FailoverRef is the Service that takes the requests that waited in vain.
type FailoverRef struct {
	v1beta1.Target `json:",inline"`

	// Seconds that a request waits before it goes there. Above 0, it overrides timeouts.conditionWait.
	// +kubebuilder:default=30
	// +optional
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitempty"`
}

// Replicas bounds the replica count.
//
// +kubebuilder:validation:XValidation:rule="!has(self.min) || self.min <= (has(self.max) ? self.max : 100) || oldSelf.hasValue() && oldSelf.value() == self",optionalOldSelf=true,message="min must not be above max (100 unless set)"
type Replicas struct {
	// The fewest replicas. Unset means 0.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Min *int32 `json:"min,omitempty"`
	// The most replicas. Unset means 100.
	// +kubebuilder:validation:Minimum=1
	// +optional
	Max *int32 `json:"max,omitempty"`
}

// ScalingMetric holds the targets for one replica.
type ScalingMetric struct {
	// Scale on the requests that are held or in flight.
	// +optional
	Concurrency *ConcurrencyTarget `json:"concurrency,omitempty"`
	// Scale on the rate at which requests arrive.
	// +optional
	RequestRate *RateTarget `json:"requestRate,omitempty"`
}

// ConcurrencyTarget scales on open requests.
type ConcurrencyTarget struct {
	// Open requests per replica.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:default=100
	// +optional
	TargetValue int `json:"targetValue,omitempty"`
}

// RateTarget scales on arrivals.
type RateTarget struct {
	// Requests per replica in each period of granularity.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:default=100
	// +optional
	TargetValue int `json:"targetValue,omitempty"`

	v1beta1.RateWindow `json:",inline"`
}

// Timeouts override the installation's time limits.
type Timeouts struct {
	// How long a request waits for a ready pod.
	// +optional
	ConditionWait v1beta1.Duration `json:"conditionWait,omitempty"`
	// How long the app may take to send its response's head.
	// +optional
	ResponseHeader v1beta1.Duration `json:"responseHeader,omitempty"`
}

// HTTPScaledObjectStatus is what the operator has observed of an HTTPScaledObject.
type HTTPScaledObjectStatus struct {
	// The workload, as apiVersion/kind/name.
	// +optional
	TargetWorkload string `json:"targetWorkload,omitempty"`
	// The Service, as name:port.
	// +optional
	TargetService string `json:"targetService,omitempty"`

	v1beta1.RouteStatus `json:",inline"`
}
