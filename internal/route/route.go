// Package route turns both resource kinds into one model, and that model into
// a match table and a list of problems. It does no I/O: the interceptor, the
// operator and `rouse check` call the same functions, so they cannot disagree.
package route

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// Key names a route. An InterceptorRoute hides the HTTPScaledObject of the same key.
type Key struct {
	Namespace, Name string
}

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// Compare orders keys by namespace, then by name.
func (k Key) Compare(other Key) int {
	return cmp.Or(strings.Compare(k.Namespace, other.Namespace), strings.Compare(k.Name, other.Name))
}

// Kind is the resource kind that a route was written as.
type Kind string

// The two kinds of the API group http.keda.sh.
const (
	HTTPScaledObject Kind = "HTTPScaledObject"
	InterceptorRoute Kind = "InterceptorRoute"
)

// Route is one resource with old field names and defaults resolved. It is immutable once built.
type Route struct {
	Key     Key
	Kind    Kind
	Created time.Time

	Rules    []Rule
	Target   ServicePort
	Scaling  Scaling
	Timeouts Timeouts

	// Fallback takes the requests whose readiness timeout ran out.
	Fallback *ServicePort
	// Placeholder answers in place of waiting, or only past MaxHeld if PlaceholderOnOverflow.
	Placeholder           *Response
	PlaceholderOnOverflow bool
	// MaxHeld bounds the requests that one interceptor holds; nil means the installation's bound.
	MaxHeld     *int
	WaitingPage bool

	Static  []Static
	Session *Session
	// MaxPerPod caps the requests in flight to one pod; 0 means no cap.
	MaxPerPod int
	DependsOn []Dependency

	// Claims say since when the route has asked for its requests. A rule that none covers is the newest of all.
	Claims []Claim
	// SharedWith lists the namespaces whose routes may take requests from this one; "*" stands for all.
	SharedWith []string

	// faulty says that the resource has a wrong field, so it may mean more than Rules has.
	faulty bool
	// staticIndex is set when there are too many static rules to try one by one.
	staticIndex *staticIndex
}

// Rule matches a request that has one of the hosts, one of the path prefixes
// and all of the headers. An empty list matches everything.
type Rule struct {
	// Hosts are in lower case with no port: a name, "*." and a suffix, or AnyHost.
	Hosts []string
	// Paths are as CleanPath returns them.
	Paths   []string
	Headers []HeaderMatch
}

// AnyHost is the host of a catch-all rule.
const AnyHost = "*"

// HeaderMatch requires a header. Name is in canonical form; a nil Value accepts any.
type HeaderMatch struct {
	Name  string
	Value *string
}

// Headers is a request's header section.
type Headers interface {
	// Header returns the value on the index-th line with this canonical name, counting from 0.
	Header(name string, index int) (value string, ok bool)
}

// ServicePort is one port of a Service, given by number or by name.
type ServicePort struct {
	Namespace, Service string
	Port               int32
	PortName           string
}

// String returns namespace/service:port, with the port's number or name.
func (p ServicePort) String() string { return p.Namespace + "/" + p.Short() }

// Short returns service:port.
func (p ServicePort) Short() string {
	return p.Service + ":" + cmp.Or(p.PortName, strconv.Itoa(int(p.Port)))
}

// ServiceKey names the Service.
func (p ServicePort) ServiceKey() Key { return Key{Namespace: p.Namespace, Name: p.Service} }

// Scaling holds the targets for one replica; 0 means that the metric is not used.
type Scaling struct {
	Concurrency int
	Rate        int
	// Window and Granularity define Rate: mean arrivals per Granularity over Window.
	Window, Granularity time.Duration
	// Workload is nil when the user writes the ScaledObject.
	Workload *Workload
}

// Workload is what an HTTPScaledObject says about its replicas, with KEDA's defaults filled in.
type Workload struct {
	APIVersion, Kind, Name    string
	MinReplicas, MaxReplicas  int
	Cooldown, PollingInterval time.Duration
}

// Timeouts override the installation's: nil keeps its value, and 0 turns the limit off.
type Timeouts struct {
	Readiness, Request, ResponseHeader *time.Duration
}

// Response is an answer that rouse gives itself.
type Response struct {
	Status int
	Header []Field
	Body   string
	// ConfigMap names the body's source in the route's namespace. With no
	// ConfigMapKey, the request's path is the key.
	ConfigMap, ConfigMapKey string
}

// Field is one header line.
type Field struct {
	Name, Value string
}

// Static answers some of a route's requests without counting them or waking anything.
type Static struct {
	Rules    []Rule
	Response Response
	// Always answers even when a pod is ready.
	Always bool
}

// Session keeps a client on one pod by a cookie. A Lifetime of 0 means the browser's session.
type Session struct {
	Cookie   string
	Lifetime time.Duration
}

// Dependency is a route of the same namespace that wakes with this one.
type Dependency struct {
	Name string
	// Wait holds requests until the dependency has a ready pod too.
	Wait bool
}
