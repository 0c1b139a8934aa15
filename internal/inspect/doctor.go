package inspect

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/version"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

// Question is what Doctor is asked about.
type Question struct {
	Scope Scope
	// Subject is the name of a route or a ScaledObject, a URL, or empty for everything in the scope.
	Subject string
	// Header is that of a request for the URL.
	Header http.Header
}

// qualified takes apart a subject of the form NAMESPACE/NAME.
func (q Question) qualified() (namespace, name string, ok bool) {
	namespace, name, ok = strings.Cut(q.Subject, "/")
	return namespace, name, ok && !strings.ContainsAny(namespace, ".:")
}

// doctor holds the facts of one run.
type doctor struct {
	cluster *Cluster
	scope   Scope

	// routes are all that the user may see, since a conflict can come from any namespace.
	routes []*storedRoute
	// routesErr is set if that is only those of one namespace.
	routesErr     error
	byRef         map[keda.RouteRef]*storedRoute
	installations []*installation
	// installationsErr is set if there may be more installations than were found.
	installationsErr error
	// tables has one table for each installation; that of nil is for the routes that none serves.
	tables map[*installation]*route.Table

	*inventory
	*network

	// kedaVersion is nil if it is not known.
	kedaVersion *version.Version
	serving     memo[string, *installation]
	limitRanges memo[string, []corev1.LimitRange]
	// resourceMetricsErr is set if the API for CPU and memory does not answer.
	resourceMetricsErr error
}

// Doctor walks the chain from a request to its pods. The error is for a walk that could not be made.
func (c *Cluster) Doctor(ctx context.Context, question Question) (*Report, error) {
	d := &doctor{cluster: c, scope: question.Scope}
	// NAMESPACE/NAME moves the scope before anything is listed, as the user may have rights nowhere else.
	if namespace, _, ok := question.qualified(); ok {
		if namespace == "" {
			return nil, fmt.Errorf("%q has no host: give a whole URL, a name, or NAMESPACE/NAME", question.Subject)
		}
		d.scope = Scope{Namespace: namespace, Explicit: true}
	}
	if err := d.loadRoutes(ctx); err != nil {
		return nil, err
	}
	name, request, err := d.subject(question)
	if err != nil {
		return nil, err
	}
	var sections []*section
	wanted := func(key route.Key) bool { return d.scope.has(key.Namespace) && (name == "" || key.Name == name) }
	if request != nil {
		explanation, winner := d.explain(request)
		if d.routesErr != nil {
			explanation.skip("the routes of other namespaces", d.routesErr)
		}
		sections = append(sections, explanation)
		if winner == nil {
			return join(sections), nil
		}
		d.scope, name = Scope{Namespace: winner.Key.Namespace}, winner.Key.Name
	}
	if err := d.loadScope(ctx); err != nil {
		return nil, err
	}

	routes := slices.DeleteFunc(slices.Clone(d.routes), func(r *storedRoute) bool { return !wanted(r.Key) })
	others := slices.DeleteFunc(slices.Clone(d.scaledObjects), func(so *keda.ScaledObject) bool { return request != nil || !wanted(scaledObjectKey(so)) })
	if name != "" && len(routes)+len(others) == 0 {
		return nil, fmt.Errorf("no route or ScaledObject is named %q in %s", name, d.scope)
	}
	sections = append(sections, d.checkKEDA(ctx))
	sections = append(sections, d.checkInstallations(ctx, len(routes) > 0 || len(others) == 0)...)
	objects := d.checkObjects(ctx, routes, others, name != "")
	if len(objects) == 0 {
		empty := &section{object: "Routes"}
		empty.ok("There is no route or ScaledObject in %s", d.scope)
		objects = append(objects, empty)
	}
	if name == "" {
		objects = append(objects, d.checkStrayEntrances()...)
	}
	// What is broken comes last, where it stays on the screen.
	slices.SortStableFunc(objects, func(a, b *section) int {
		return cmp.Or(min(a.count(Fail), 1)-min(b.count(Fail), 1), min(a.count(Warn), 1)-min(b.count(Warn), 1))
	})
	return join(append(sections, objects...)), nil
}

func join(sections []*section) *Report {
	report := &Report{}
	for _, s := range sections {
		report.Results = append(report.Results, s.Results...)
	}
	return report
}

// checkObjects checks each ScaledObject once: with its route, if it has one.
func (d *doctor) checkObjects(ctx context.Context, routes []*storedRoute, scaledObjects []*keda.ScaledObject, detailed bool) []*section {
	var sections []*section
	checked := map[*keda.ScaledObject]bool{}
	for _, r := range routes {
		s, so := d.checkRoute(ctx, r, detailed)
		sections, checked[so] = append(sections, s), true
	}
	for _, so := range scaledObjects {
		if !checked[so] {
			sections = append(sections, d.checkOtherScaledObject(ctx, so))
		}
	}
	return sections
}

// subject tells a name from a URL.
func (d *doctor) subject(question Question) (name string, r *request, err error) {
	if _, name, ok := question.qualified(); ok {
		return name, nil, nil
	}
	isRoute := slices.ContainsFunc(d.routes, func(r *storedRoute) bool { return r.Key.Name == question.Subject })
	if isRoute || !strings.ContainsAny(question.Subject, ".:") {
		return question.Subject, nil, nil
	}
	r, err = parseRequest(question.Subject, question.Header)
	return "", r, err
}

func (d *doctor) loadRoutes(ctx context.Context) error {
	var group sync.WaitGroup
	group.Go(func() { d.installations, d.installationsErr = d.cluster.installations(ctx, d.scope) })
	routes, err := d.cluster.listRoutes(ctx, "")
	if apierrors.IsForbidden(err) && !d.scope.All {
		d.routesErr = err
		routes, err = d.cluster.listRoutes(ctx, d.scope.Namespace)
	}
	group.Wait()
	if err != nil {
		return err
	}

	d.routes, d.byRef, d.tables = routes, map[keda.RouteRef]*storedRoute{}, map[*installation]*route.Table{}
	served := map[*installation][]*route.Route{}
	for _, r := range routes {
		if d.byRef[r.RouteRef] = r; r.route != nil {
			in := d.installationFor(r.Key.Namespace)
			served[in] = append(served[in], r.route)
		}
	}
	for in, routes := range served {
		var problems []route.Problem
		d.tables[in], problems = route.Compile(routes, routeOptions(in))
		for _, problem := range problems {
			r := d.byRef[keda.RouteRef{Kind: problem.Kind, Key: problem.Key}]
			r.problems = append(r.problems, problem)
		}
	}
	return nil
}

func routeOptions(in *installation) route.Options {
	return route.Options{ShareHosts: in.enabled("ROUSE_SHARE_HOSTS", false)}
}

// installationFor returns the installation that serves a namespace, or nil.
func (d *doctor) installationFor(namespace string) *installation {
	in, _ := d.serving.get(namespace, func() (*installation, error) {
		for _, in := range d.installations {
			if in.serves(Scope{Namespace: namespace}) {
				return in, nil
			}
		}
		return nil, nil
	})
	return in
}

func (d *doctor) loadScope(ctx context.Context) error {
	var inventoryErr, networkErr error
	var group sync.WaitGroup
	group.Go(func() { d.inventory, inventoryErr = d.cluster.inventory(ctx, d.scope) })
	group.Go(func() { d.network, networkErr = d.cluster.network(ctx, d.scope) })
	group.Wait()
	return cmp.Or(inventoryErr, networkErr)
}
