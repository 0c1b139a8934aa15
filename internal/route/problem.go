package route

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
