package route

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"rouse.example/rouse/api/v1beta1"
)

// builder makes a route from one resource, collecting problems as it goes.
// This file has the fields that both kinds share.
type builder struct {
	route    *Route
	problems []Problem
	// unusable is set by a problem that the route cannot serve with.
	unusable bool
	matches  int
	// mistyped holds the fields that were skipped for their type; incomplete, those and all that contain one.
	mistyped, incomplete map[string]bool
}

func newBuilder(kind Kind, meta *metav1.ObjectMeta) *builder {
	return &builder{route: &Route{
		Key:     Key{Namespace: meta.Namespace, Name: meta.Name},
		Kind:    kind,
		Created: meta.CreationTimestamp.Time,
	}}
}

// invalid reports a wrong field, unless it may only look wrong because one was skipped.
func (b *builder) invalid(field, format string, args ...any) {
	if !b.incomplete[field] && !b.unread(field) {
		b.report(field, format, args...)
	}
}

func (b *builder) report(field, format string, args ...any) {
	b.problems = append(b.problems, b.route.problem(field, ReasonInvalidSpec, format, args...))
}

func (r *Route) problem(field, reason, format string, args ...any) Problem {
	return Problem{Key: r.Key, Kind: r.Kind, Field: field, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func item(field string, index int) string { return fmt.Sprintf("%s[%d]", field, index) }

// finish adds what is the same in both kinds and returns the result.
func (b *builder) finish(meta *metav1.ObjectMeta, options *v1beta1.RouteOptions, status *v1beta1.RouteStatus) (*Route, []Problem) {
	r := b.route
	r.WaitingPage = options.WaitingPage
	r.MaxPerPod = b.atLeast("spec.maxConcurrencyPerPod", options.MaxConcurrencyPerPod, 1, 0)
	r.Session = b.session("spec.sessionPersistence", options.SessionPersistence)
	r.SharedWith = b.sharedWith(meta.Annotations[v1beta1.ShareHostsAnnotation])
	for _, dependency := range options.DependsOn {
		r.DependsOn = append(r.DependsOn, Dependency(dependency))
	}
	if b.unusable {
		return nil, b.problems
	}
	r.Claims, r.faulty = readClaims(r, status), len(b.problems) > 0
	r.staticIndex = newStaticIndex(r.Static)
	return r, b.problems
}

// target keeps even a name that no Service or port can have. The route's requests
// then fail as for any that is missing, instead of falling to somebody else's route.
func (b *builder) target(field string, target v1beta1.Target) {
	b.route.Target, _ = b.servicePort(field, "service", target.Service, target.PortRef)
}

// fallback does without a Service that is named wrongly.
func (b *builder) fallback(field, nameField, name string, ref v1beta1.PortRef) {
	if port, ok := b.servicePort(field, nameField, name, ref); ok {
		b.route.Fallback = &port
	}
}

func (b *builder) servicePort(field, nameField, name string, port v1beta1.PortRef) (_ ServicePort, ok bool) {
	switch {
	case name == "":
		b.invalid(field+"."+nameField, "is required: name a Service in the route's namespace")
	case len(validation.IsDNS1123Label(name)) > 0:
		b.invalid(field+"."+nameField, "%q is not a Service's name: give the bare name, in lower case, of a Service in the route's namespace", name)
	case (port.Port == 0) == (port.PortName == ""):
		b.invalid(field, "set exactly one of port and portName")
	case port.PortName != "" && len(validation.IsDNS1123Label(port.PortName)) > 0:
		b.invalid(field+".portName", "%q is not a port's name: use lower-case letters, digits and -", port.PortName)
	case port.Port < 0 || port.Port > 65535:
		b.invalid(field+".port", "%d is not between 1 and 65535", port.Port)
	default:
		ok = true
	}
	return ServicePort{Namespace: b.route.Key.Namespace, Service: name, Port: port.Port, PortName: port.PortName}, ok
}

// objectName catches a name that no object can have.
func (b *builder) objectName(field, name string) {
	if name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		b.invalid(field, "%q is not an object's name: give the bare name, in lower-case letters, digits, - and dots", name)
	}
}

// atLeast returns value, or otherwise if it is unset or too small.
func (b *builder) atLeast(field string, value *int32, least, otherwise int) int {
	if value == nil {
		return otherwise
	}
	if int(*value) < least {
		b.invalid(field, "must be at least %d, not %d", least, *value)
		return otherwise
	}
	return int(*value)
}

// duration returns nil for a value that is unset or wrong.
func (b *builder) duration(field string, text v1beta1.Duration) *time.Duration {
	if text == "" {
		return nil
	}
	d, err := time.ParseDuration(string(text))
	if err != nil || text[0] == '-' {
		b.invalid(field, "%q is not a duration: write a length of time with a unit, such as 30s or 1m30s", text)
		return nil
	}
	return &d
}

// positiveDuration is duration for the fields in which zero means unset.
func (b *builder) positiveDuration(field string, text v1beta1.Duration) *time.Duration {
	if d := b.duration(field, text); d != nil && *d > 0 {
		return d
	}
	return nil
}

const defaultTarget = 100

func (b *builder) targetValue(field string, value int) int {
	if value < 1 {
		b.invalid(field+".targetValue", "must be at least 1, not %d", value)
		return defaultTarget
	}
	return value
}

func (b *builder) rate(field string, target int, window v1beta1.RateWindow) {
	s := &b.route.Scaling
	s.Rate = b.targetValue(field, target)
	s.Window = *cmp.Or(b.positiveDuration(field+".window", window.Window), new(time.Minute))
	s.Granularity = *cmp.Or(b.positiveDuration(field+".granularity", window.Granularity), new(time.Second))
	if s.Window > MaxRateWindow {
		b.invalid(field+".window", "%s is above the limit of %s", s.Window, MaxRateWindow)
		s.Window = MaxRateWindow
	}
	if s.Granularity > MaxRateWindow {
		b.invalid(field+".granularity", "%s is above the limit of %s", s.Granularity, MaxRateWindow)
		s.Granularity = MaxRateWindow
	}
	// As in the add-on, a window holds at least one period.
	s.Window = max(s.Window, s.Granularity)
}

func (b *builder) session(field string, spec *v1beta1.SessionPersistence) *Session {
	if spec == nil {
		return nil
	}
	session := &Session{Cookie: v1beta1.DefaultSessionCookie}
	if spec.Cookie != nil && spec.Cookie.Name != "" {
		if (&http.Cookie{Name: spec.Cookie.Name}).Valid() == nil {
			session.Cookie = spec.Cookie.Name
		} else {
			b.invalid(field+".cookie.name", "%q is not a cookie's name: use letters, digits, - and _", spec.Cookie.Name)
		}
	}
	if lifetime := b.duration(field+".absoluteTimeout", spec.AbsoluteTimeout); lifetime != nil {
		session.Lifetime = *lifetime
	}
	return session
}

func (b *builder) sharedWith(annotation string) []string {
	var namespaces []string
	for namespace := range strings.FieldsSeq(strings.ReplaceAll(annotation, ",", " ")) {
		// "true" is a legal namespace, but far more likely a guess at the annotation's form.
		if namespace == "true" || namespace != everyNamespace && len(validation.IsDNS1123Label(namespace)) > 0 {
			b.invalid("metadata.annotations["+v1beta1.ShareHostsAnnotation+"]", `%q is not a namespace: list namespaces with commas between them, or write "*" for all`, namespace)
			continue
		}
		namespaces = append(namespaces, namespace)
	}
	return namespaces
}
