// Package discovery feeds the data plane from a cluster: it turns routes into a
// table, and Services, EndpointSlices and starting pods into backends. It is the
// interceptor's only Kubernetes client, and writes only to stand in for operators
// that are away.
//
// Routes and backends take separate ways, so that rebuilding a large table
// delays no wake, and a change of pods costs the same with any number of routes.
package discovery

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/interceptor/readiness"
	"rouse.example/rouse/internal/kube"
	"rouse.example/rouse/internal/mirror"
	"rouse.example/rouse/internal/route"
)

// Config says what to watch and how to reach pods.
type Config struct {
	// Namespace confines the interceptor; empty means all.
	Namespace string
	Routes    route.Options
	// DirectPodRouting dials pods rather than their Service's address.
	DirectPodRouting bool
	// EarlyAdmission runs starting pods' probes. It needs DirectPodRouting.
	EarlyAdmission bool
	// AllowExternalNames lets routes name ExternalName Services, which lead out of their namespace.
	AllowExternalNames bool
	// StandIn keeps busy workloads awake while no operator runs.
	StandIn bool
	// ProxyService is the Service of the interceptors that share per-pod caps. With no name, this one is alone.
	ProxyService types.NamespacedName
}

// Admitter is told of routes and response bodies.
type Admitter interface {
	SetTable(*route.Table)
	SetBodies(namespace, configMap string, data map[string]string)
}

// Gates is told of backends, and tells where requests wait.
type Gates interface {
	Set(route.ServicePort, gate.Service)
	Forget(route.ServicePort)
	SetInterceptors(int)
	OnWaiting(func(port route.ServicePort, waiting bool))
}

// Source keeps an Admitter and its Gates up to date.
type Source struct {
	config   Config
	clients  clients
	admitter Admitter
	gates    Gates
	meters   Meters
	log      *slog.Logger
	// table is nil until the Source is ready.
	table atomic.Pointer[route.Table]
}

// clients are the ways out of the process.
type clients struct {
	*kube.Client

	lookupHost func(ctx context.Context, host string) ([]string, error)
	probe      func(ctx context.Context, plan readiness.Plan, ready bool, report func(ready bool))
}

// New returns a Source that has not contacted the cluster yet.
func New(cluster *rest.Config, config Config, admitter Admitter, gates Gates, meters Meters, log *slog.Logger) (*Source, error) {
	c, err := connect(cluster)
	if err != nil {
		return nil, fmt.Errorf("configure the Kubernetes client: %w", err)
	}
	return &Source{config: config, clients: c, admitter: admitter, gates: gates, meters: meters, log: log}, nil
}

func connect(cluster *rest.Config) (c clients, err error) {
	c.lookupHost, c.probe = net.DefaultResolver.LookupHost, readiness.NewProber().Follow
	cluster = rest.CopyConfig(cluster)
	cluster.Wrap(mirror.Transport)
	c.Client, err = kube.New(cluster)
	return c, err
}

// Ready reports whether everything has been listed and acted on. It stays true while the API server is away.
func (s *Source) Ready() bool { return s.table.Load() != nil }

// Run watches the cluster until ctx ends.
func (s *Source) Run(ctx context.Context) error {
	w := &watches{ctx: ctx, log: s.log}
	defer w.tasks.Wait()
	namespace := s.config.Namespace

	services := newDirectory(w, s.config, s.gates, s.clients)
	defer services.close()
	follow(w, mirror.Select(s.clients.Services(namespace), ""), &corev1.Service{}, readService, services.setServices)
	follow(w, mirror.Select(s.clients.EndpointSlices(namespace), discoveryv1.LabelServiceName),
		&discoveryv1.EndpointSlice{}, readSlice, services.setSlices)
	follow(w, mirror.Select(s.clients.ConfigMaps(namespace), v1beta1.ResponseBodyLabel+"=true"), &corev1.ConfigMap{},
		func(c *corev1.ConfigMap) map[string]string { return c.Data }, s.setBodies)

	routes := newRouteSet(s.config.Routes, s.log)
	followRoutes := func(kind route.Kind, resource schema.GroupVersionResource) {
		example := &unstructured.Unstructured{}
		example.SetGroupVersionKind(resource.GroupVersion().WithKind(string(kind)))
		follow(w, mirror.Select(s.clients.Dynamic.Resource(resource).Namespace(namespace), ""), example, readRoute, routes.setter(kind))
	}
	followRoutes(route.HTTPScaledObject, v1alpha1.HTTPScaledObjectResource)
	followRoutes(route.InterceptorRoute, v1beta1.InterceptorRouteResource)
	if proxy := s.config.ProxyService; proxy.Name != "" {
		follow(w, mirror.Select(s.clients.EndpointSlices(proxy.Namespace), discoveryv1.LabelServiceName+"="+proxy.Name),
			&discoveryv1.EndpointSlice{}, readSlice, countInterceptors(s.gates))
	}

	if !w.awaitLists() {
		return nil
	}
	if s.config.StandIn {
		w.tasks.Go(func() { s.standIn(ctx, services) })
	}
	s.publishTables(ctx, routes, services)
	return nil
}

// publishTables compiles the routes after each change until ctx ends.
func (s *Source) publishTables(ctx context.Context, routes *routeSet, services *directory) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-routes.changed:
		}
		began := time.Now()
		table, ports := routes.compile()
		services.name(ports) // first, so that a new route's first request finds its backends
		s.admitter.SetTable(table)
		s.table.Store(table)
		// A lone change waits for nothing, and a stream of them leaves the core to requests half of the time.
		time.Sleep(time.Since(began))
	}
}

func (s *Source) setBodies(changes []mirror.Change[map[string]string]) {
	for _, c := range changes {
		var data map[string]string // nil means gone
		if c.After != nil {
			if data = *c.After; data == nil {
				data = map[string]string{}
			}
		}
		s.admitter.SetBodies(c.Name.Namespace, c.Name.Name, data)
	}
}

// countInterceptors follows the slices of the proxy Service.
func countInterceptors(gates Gates) func([]mirror.Change[slice]) {
	var all sliceSet
	return func(changes []mirror.Change[slice]) {
		for _, c := range changes {
			all = all.without(c.Before).with(c.After)
		}
		gates.SetInterceptors(all.readyPods())
	}
}
