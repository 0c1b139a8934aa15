package v1beta1

const (
	// ShareHostsAnnotation lets routes of other namespaces take requests from
	// this route. Its value is a comma-separated list of namespaces, or "*".
	ShareHostsAnnotation = "http.keda.sh/share-hosts-with"
	// ResponseBodyLabel, set to "true", lets routes serve a ConfigMap's data.
	ResponseBodyLabel = "http.keda.sh/response-body"
)

// Duration is a length of time with a unit, such as 500ms, 30s or 1m30s.
// It stays text so that one bad stored value cannot make a whole list undecodable.
//
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:XValidation:rule=`self.matches('^([+]?(0|(([0-9]+([.][0-9]*)?|[.][0-9]+)([nuµμm]?s|m|h))+))?$') || oldSelf.hasValue() && oldSelf.value() == self`,optionalOldSelf=true,message="must be a duration with a unit, such as 30s or 1m30s"
type Duration string

// HeaderMatch requires a request header.
type HeaderMatch struct {
	// The header's name, in any case.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// The exact value of one of the header's lines. Without it, the header only has to be present.
	// +optional
	Value *string `json:"value,omitempty"`
}

// RouteOptions are the fields that both kinds have at the top of their spec.
type RouteOptions struct {
	// The most requests that one pod gets at a time. The excess waits in order and counts as demand. Unset means no cap.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxConcurrencyPerPod *int32 `json:"maxConcurrencyPerPod,omitempty"`
	// Routes of this namespace that wake with this one and stay awake while it is.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=100
	// +optional
	DependsOn []Dependency `json:"dependsOn,omitempty"`
	// Show a waiting page to a browser that navigates to the app while it wakes. Other requests are still held.
	// +optional
	WaitingPage bool `json:"waitingPage,omitempty"`
	// Keeps a client on one pod for as long as that pod is ready.
	// +optional
	SessionPersistence *SessionPersistence `json:"sessionPersistence,omitempty"`
}

// Dependency names a route that wakes with this one.
type Dependency struct {
	// The name of an HTTPScaledObject or InterceptorRoute in this namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// Hold requests until that route has a ready pod too.
	// +optional
	Wait bool `json:"wait,omitempty"`
}

// DefaultSessionCookie is the cookie's name unless a route chooses another.
const DefaultSessionCookie = "keda-http-session"

// SessionPersistence keeps a client on one pod.
type SessionPersistence struct {
	// How a client is recognised.
	// +kubebuilder:validation:Enum=Cookie
	// +kubebuilder:default=Cookie
	// +optional
	Type string `json:"type,omitempty"`
	// The cookie that names the pod.
	// +optional
	Cookie *SessionCookie `json:"cookie,omitempty"`
	// How long the cookie lasts. Unset means the browser's session.
	// +optional
	AbsoluteTimeout Duration `json:"absoluteTimeout,omitempty"`
}

// SessionCookie describes the cookie of a session.
type SessionCookie struct {
	// The cookie's name. Unset means keda-http-session.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Name string `json:"name,omitempty"`
}
