package inspect

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/internal/route"
)

func overlaps(r *route.Route, e entrance) bool { return slices.ContainsFunc(r.Rules, e.rule.Overlaps) }

// checkEntrances finds the Ingresses and HTTPRoutes that go around the interceptor.
func (d *doctor) checkEntrances(s *section, r *route.Route, in *installation, detailed bool) {
	direct := d.entrances[r.Target.ServiceKey()]
	if len(direct) == 0 && !detailed {
		return
	}
	proxy, through := "the interceptor's proxy Service", false
	if in != nil && in.proxyService.Name != "" {
		proxy = "Service " + in.proxyService.String()
		for _, e := range d.entrances[in.proxyService] {
			if !overlaps(r, e) {
				continue
			}
			if through = true; detailed && !checkResolved(s, e) {
				s.ok("%s sends %s to the interceptor", e, e.requests())
			}
		}
	}
	for _, e := range direct {
		// Beside a way through the interceptor, or for other requests than the route's, it may be meant.
		level := Warn
		if !through && overlaps(r, e) {
			level = Fail
		}
		fix := "point it at " + proxy + ", through an ExternalName Service if that is in another namespace"
		if e.kind == "HTTPRoute" {
			fix = "point its backendRef at " + proxy + ", with a ReferenceGrant if that is in another namespace"
		}
		s.add(level, bypassed, fmt.Sprintf("%s sends %s straight to Service %s, so those requests are not counted and wake nothing", e, e.requests(), r.Target.Service), fix)
	}
	if detailed && d.entrancesErr != nil {
		s.skip("Ingresses and HTTPRoutes", d.entrancesErr)
	}
}

func checkResolved(s *section, e entrance) (refused bool) {
	if e.refusal != "" {
		s.add(Fail, backendNotResolved, fmt.Sprintf("The gateway does not use a backend of %s: %s", e, e.refusal),
			fmt.Sprintf("correct the backendRef, or allow HTTPRoutes from namespace %s with a ReferenceGrant in namespace %s", e.key.Namespace, e.backend.Namespace))
	}
	return e.refusal != ""
}

// checkStrayEntrances finds the ways to an interceptor that get no further.
func (d *doctor) checkStrayEntrances() []*section {
	var sections []*section
	if d.entrancesErr != nil {
		s := &section{object: "Ingresses and HTTPRoutes"}
		s.skip("whether any bypasses the interceptor", d.entrancesErr)
		sections = append(sections, s)
	}
	for _, in := range d.installations {
		table := cmp.Or(d.tables[in], &route.Table{})
		for _, e := range d.entrances[in.proxyService] {
			s := &section{object: e.String()}
			if !d.scope.has(e.key.Namespace) {
				continue
			}
			// Match settles the usual case without a look at every route.
			routed := table.Match(e.rule.AllHosts()[0], e.rule.AllPaths()[0], headerLines(nil)) != nil ||
				slices.ContainsFunc(table.Routes(), func(r *route.Route) bool { return overlaps(r, e) })
			if !checkResolved(s, e) && !routed {
				s.add(Warn, noRoute, fmt.Sprintf("It sends %s to the interceptor, which answers 404 unless the host or path is rewritten on the way", e.requests()),
					"add that host and path to a route")
			}
			sections = append(sections, s)
		}
	}
	return sections
}

// meshMarks are the labels and annotations that put pods, or a namespace's pods, into a mesh
// whose sidecars know a destination by its Service's address. The first of a mesh that is set decides.
var meshMarks = []struct{ mesh, key string }{
	{"Istio", "sidecar.istio.io/inject"},
	{"Istio", "istio-injection"},
	{"Istio", "istio.io/rev"},
	{"Consul", "consul.hashicorp.com/connect-inject"},
	{"Kuma", "kuma.io/sidecar-injection"},
}

// meshOf returns the mesh that a pod is in and the mark that says so.
func meshOf(pod *corev1.PodTemplateSpec, namespace metav1.ObjectMeta) (mesh, evidence string) {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name == "istio-proxy" {
			return "Istio", "container istio-proxy"
		}
	}
	optedOut := map[string]bool{}
	for _, mark := range meshMarks {
		switch value := cmp.Or(pod.Labels[mark.key], pod.Annotations[mark.key], namespace.Labels[mark.key]); {
		case value == "" || optedOut[mark.mesh]:
		case value == "false" || value == "disabled":
			optedOut[mark.mesh] = true
		default:
			return mark.mesh, mark.key + "=" + value
		}
	}
	return "", ""
}

func (d *doctor) checkMesh(s *section, in *installation, w workload) {
	if w.template == nil || in == nil || !in.enabled("KEDA_HTTP_DIRECT_POD_ROUTING", true) {
		return
	}
	if mesh, evidence := meshOf(w.template, d.namespaces[w.namespace]); mesh != "" {
		s.add(Fail, meshNeedsService,
			fmt.Sprintf("%s is in the %s mesh (%s), but the interceptor dials pod addresses, which get neither the mesh's mutual TLS nor its routing", w.target, mesh, evidence),
			"set the chart's interceptor.directPodRouting to false, and put the interceptor in the mesh")
	}
}
