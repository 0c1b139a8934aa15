package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// InterceptorRoute sends matching requests to a Service, holds them while it
// wakes, and offers their count to a ScaledObject that you write.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Hosts",type=string,JSONPath=`.status.hosts`
// +kubebuilder:printcolumn:name="TargetService",type=string,JSONPath=`.spec.target.service`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type InterceptorRoute struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which requests the route takes, and what happens to them.
	// +optional
	Spec InterceptorRouteSpec `json:"spec"`
	// What the operator has observed.
	// +optional
	Status RouteStatus `json:"status,omitzero"`
}

// InterceptorRouteList is a list of InterceptorRoutes.
//
// +kubebuilder:object:root=true
type InterceptorRouteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []InterceptorRoute `json:"items"`
}

// InterceptorRouteSpec is the desired state of an InterceptorRoute.
type InterceptorRouteSpec struct {
	// The Service, in this namespace, that gets the requests.
	Target Target `json:"target"`
	// A request must match one of these rules. With no rules, nothing matches.
	// +listType=atomic
	// +optional
	Rules []Rule `json:"rules,omitempty"`
	// The load that one replica should carry. With both metrics, the one that asks for more replicas wins.
	ScalingMetric ScalingMetric `json:"scalingMetric"`
	// Time limits for this route. Unset keeps the installation's, and 0s turns one off.
	// +optional
	Timeouts *Timeouts `json:"timeouts,omitempty"`
	// What happens to requests while no pod is ready.
	// +optional
	ColdStart *ColdStart `json:"coldStart,omitempty"`
	// Requests that are never counted and never wake the app, such as health checks. The first match wins.
	// +listType=atomic
	// +optional
	StaticRoutes []StaticRoute `json:"staticRoutes,omitempty"`

	RouteOptions `json:",inline"`
}

// PortRef picks one port of a Service.
//
// +kubebuilder:validation:XValidation:rule="has(self.port) != has(self.portName)",message="set exactly one of port and portName"
type PortRef struct {
	// The Service's port number, not the container's. Set this or portName.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`
	// The name of the Service's port. Set this or port.
	// +kubebuilder:validation:MinLength=1
	// +optional
	PortName string `json:"portName,omitempty"`
}

// Target is one port of a Service.
type Target struct {
	// The Service's name.
	// +kubebuilder:validation:MinLength=1
	Service string `json:"service"`

	PortRef `json:",inline"`
}

// Rule matches a request that has one of the hosts, one of the paths and all of the headers.
type Rule struct {
	// Host names, each exact or a wildcard such as *.example.com. None means any host.
	// +listType=set
	// +optional
	Hosts []string `json:"hosts,omitempty"`
	// Path prefixes. None means any path.
	// +listType=atomic
	// +optional
	Paths []PathMatch `json:"paths,omitempty"`
	// Headers that the request must have.
	// +listType=map
	// +listMapKey=name
	// +optional
	Headers []HeaderMatch `json:"headers,omitempty"`
}

// PathMatch is a path prefix.
type PathMatch struct {
	// A prefix of whole segments: /api takes /api/x but not /apix.
	// +kubebuilder:validation:MinLength=1
	Value string `json:"value"`
}

// ScalingMetric holds the targets for one replica.
//
// +kubebuilder:validation:XValidation:rule="has(self.concurrency) || has(self.requestRate)",message="set concurrency, requestRate or both"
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
	TargetValue int32 `json:"targetValue"`
}

// RateTarget scales on arrivals.
type RateTarget struct {
	// Requests per replica in each period of granularity.
	// +kubebuilder:validation:Minimum=1
	TargetValue int32 `json:"targetValue"`

	RateWindow `json:",inline"`
}

// RateWindow defines how a rate is measured.
type RateWindow struct {
	// The time over which the rate is averaged.
	// +kubebuilder:default="1m"
	// +optional
	Window Duration `json:"window,omitempty"`
	// The rate's unit of time: with 1s, targetValue is per second.
	// +kubebuilder:default="1s"
	// +optional
	Granularity Duration `json:"granularity,omitempty"`
}

// Timeouts override the installation's time limits.
type Timeouts struct {
	// How long a request waits for a ready pod.
	// +optional
	Readiness Duration `json:"readiness,omitempty"`
	// How long the whole request may take, waiting included.
	// +optional
	Request Duration `json:"request,omitempty"`
	// How long the app may take to send its response's head.
	// +optional
	ResponseHeader Duration `json:"responseHeader,omitempty"`
}

// The values of ColdStart.Overflow.
const (
	OverflowReject      = "Reject"
	OverflowPlaceholder = "Placeholder"
)

// ColdStart says what happens to requests while no pod is ready.
//
// +kubebuilder:validation:XValidation:rule="has(self.fallback) || has(self.placeholder) || has(self.maxPendingRequests)",message="set fallback, placeholder or maxPendingRequests, or remove coldStart"
// +kubebuilder:validation:XValidation:rule="!has(self.overflow) || self.overflow != 'Placeholder' || has(self.placeholder)",message="overflow: Placeholder needs a placeholder"
type ColdStart struct {
	// Where requests go once the readiness timeout has run out.
	// +optional
	Fallback *Fallback `json:"fallback,omitempty"`
	// An answer given at once in place of waiting. The request still wakes the app.
	// +optional
	Placeholder *Placeholder `json:"placeholder,omitempty"`
	// The most requests that each interceptor holds for this route. Unset keeps the installation's bound.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxPendingRequests *int32 `json:"maxPendingRequests,omitempty"`
	// What a request past maxPendingRequests gets: a 503, or the placeholder while the others are held.
	// +kubebuilder:validation:Enum=Reject;Placeholder
	// +kubebuilder:default=Reject
	// +optional
	Overflow string `json:"overflow,omitempty"`
}

// Fallback takes the requests that waited in vain.
type Fallback struct {
	// A Service in this namespace.
	// +optional
	Service *FallbackService `json:"service,omitempty"`
}

// FallbackService is one port of a Service.
type FallbackService struct {
	// The Service's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`

	PortRef `json:",inline"`
}

// Placeholder answers in place of waiting.
type Placeholder struct {
	// The answer. Its status is 503 unless set.
	// +optional
	Response *Response `json:"response,omitempty"`
}

// Response is an answer that the interceptor gives itself.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.body) && has(self.bodyFromConfigMap))",message="set at most one of body and bodyFromConfigMap"
type Response struct {
	// The HTTP status.
	// +kubebuilder:validation:Minimum=100
	// +kubebuilder:validation:Maximum=599
	// +optional
	StatusCode int32 `json:"statusCode,omitempty"`
	// Response headers by name.
	// +optional
	Headers map[string]string `json:"headers,omitempty"`
	// The body.
	// +kubebuilder:validation:MaxLength=32768
	// +optional
	Body *string `json:"body,omitempty"`
	// Takes the body from a ConfigMap in this namespace that has the label http.keda.sh/response-body: "true".
	// +optional
	BodyFromConfigMap *ConfigMapKey `json:"bodyFromConfigMap,omitempty"`
}

// ConfigMapKey picks a value from a ConfigMap's data.
type ConfigMapKey struct {
	// The ConfigMap's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// The key. Unset means the request's path without its leading slash, and index.html for /.
	// +optional
	Key string `json:"key,omitempty"`
}

// The values of StaticRoute.ResponseMode.
const (
	ResponseWhenUnavailable = "WhenUnavailable"
	ResponseAlways          = "Always"
)

// StaticRoute answers some of a route's requests without counting them.
type StaticRoute struct {
	// A request of this route must match one of these rules.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	Rules []Rule `json:"rules"`
	// The answer. Its status is 200 unless set.
	Response Response `json:"response"`
	// WhenUnavailable lets the app answer while it has a ready pod; Always never does.
	// +kubebuilder:validation:Enum=WhenUnavailable;Always
	// +kubebuilder:default=WhenUnavailable
	// +optional
	ResponseMode string `json:"responseMode,omitempty"`
}
