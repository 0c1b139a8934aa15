package route

import (
	"slices"
	"strings"
)

// The reasons of problems. They are stable, and serve as reasons of the Ready condition.
const (
	// ReasonInvalidSpec: a field is wrong. The route serves without that field if it can.
	ReasonInvalidSpec = "InvalidSpec"
	// ReasonHidden: an InterceptorRoute has the HTTPScaledObject's name and serves in its place.
	ReasonHidden = "HiddenByInterceptorRoute"
	// ReasonHostConflict: a rule is left out, since its requests belong to another namespace.
	ReasonHostConflict = "HostConflict"
	// ReasonDuplicateRule: a rule gets no requests, since another route has the same one.
	ReasonDuplicateRule = "DuplicateRule"
	// ReasonDependencyNotFound: dependsOn names no route. The others still wake.
	ReasonDependencyNotFound = "DependencyNotFound"
)

// Problem is something wrong with one resource.
type Problem struct {
	Key  Key
	Kind Kind
	// Field is the path of the field at fault, such as spec.hosts[1].
	Field  string
	Reason string
	// Message gives the fault and its likely fix. It does not repeat Field.
	Message string
}

// String returns the field and the message.
func (p Problem) String() string { return p.Field + ": " + p.Message }

// trafficFields are those of an HTTPScaledObject that its ScaledObject is not made from.
var trafficFields = []string{
	"metadata.", "spec.host", "spec.pathPrefixes", "spec.headers", "spec.timeouts",
	"spec.coldStartTimeoutFailoverRef", "spec.sessionPersistence", "spec.maxConcurrencyPerPod",
}

// BearsOnScaling reports whether a ScaledObject made in spite of the problem could be wrong.
// One host that matches nothing, say, is no reason to leave the others without a wake.
func (p Problem) BearsOnScaling() bool {
	return p.Reason == ReasonInvalidSpec &&
		!slices.ContainsFunc(trafficFields, func(prefix string) bool { return strings.HasPrefix(p.Field, prefix) })
}
