package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The condition types of both kinds.
const (
	// ConditionReady is true if the route is valid and everything that it names exists and agrees.
	ConditionReady = "Ready"
	// ConditionActive is true while the route's workload is awake.
	ConditionActive = "Active"
)

// State sums up what a route's workload is doing.
//
// +kubebuilder:validation:Enum=Asleep;Waking;Awake;Stuck
type State string

// The states of a route.
const (
	StateAsleep State = "Asleep"
	StateWaking State = "Waking"
	StateAwake  State = "Awake"
	StateStuck  State = "Stuck"
)

// RouteStatus is what the operator has observed of a route of either kind.
type RouteStatus struct {
	// The generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Ready says whether the route can work as configured, and Active whether it is awake.
	// +listType=atomic
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// What the workload is doing.
	// +optional
	State State `json:"state,omitempty"`
	// The number of replicas that the workload has.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
	// A short summary of the route's hosts, for display.
	// +optional
	Hosts string `json:"hosts,omitempty"`
	// Since when the route has asked for its requests. Between namespaces, the earlier claim wins.
	// +listType=atomic
	// +optional
	Claims []Claim `json:"claims,omitempty"`
}

// Claim records when a route first asked for some requests.
type Claim struct {
	// The hosts claimed.
	// +listType=atomic
	Hosts []string `json:"hosts"`
	// The path prefixes claimed on each host.
	// +listType=atomic
	Paths []string `json:"paths"`
	// The headers that narrow the claim.
	// +listType=atomic
	// +optional
	Headers []HeaderMatch `json:"headers,omitempty"`
	// When the claim was first made.
	Since metav1.Time `json:"since"`
}
