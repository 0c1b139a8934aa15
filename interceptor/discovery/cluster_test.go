package discovery

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/features"
	featuretesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/interceptor/readiness"
	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/kube/kubetest"
	"rouse.example/rouse/internal/route"
)

const namespace = "shop"

func TestMain(m *testing.M) {
	utilruntime.ErrorHandlers = nil //nolint:reassign // one of them sleeps by the real clock, which is decades ahead of the fake one
	m.Run()
}

var web = route.ServicePort{Namespace: namespace, Service: "web", Port: 80}

// cluster is a fake API server and a record of what a Source made of it. Nothing in it dials.
type cluster struct {
	t       *testing.T
	source  *Source
	objects clienttesting.ObjectTracker
	routes  *dynamicfake.FakeDynamicClient
	meters  *demand.Meters

	mu           sync.Mutex
	away         map[string]bool // resources that cannot be listed or watched
	watches      map[string][]*watch.RaceFreeFakeWatcher
	table        *route.Table
	tables, sets int
	bodies       map[string]map[string]string
	gates        map[route.ServicePort]gate.Service
	interceptors int
	announce     func(route.ServicePort, bool)
	probes       map[context.Context]func(bool)
}

// inCluster runs a test on fake time, with a Source that starts when the test calls start.
func inCluster(t *testing.T, config Config, test func(*testing.T, *cluster)) {
	t.Helper()
	featuretesting.SetFeatureDuringTest(t, features.WatchListClient, false) // the fakes cannot stream lists
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{
			t: t, meters: demand.NewMeters(), objects: clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder()),
			routes: dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
				v1alpha1.HTTPScaledObjectResource: "HTTPScaledObjectList", v1beta1.InterceptorRouteResource: "InterceptorRouteList",
				keda.ScaledObjects: "ScaledObjectList",
			}),
			away: map[string]bool{}, watches: map[string][]*watch.RaceFreeFakeWatcher{},
			bodies: map[string]map[string]string{}, gates: map[route.ServicePort]gate.Service{}, probes: map[context.Context]func(bool){},
		}
		typed := &fake.Clientset{}
		typed.AddReactor("*", "*", clienttesting.ObjectReaction(c.objects))
		c.intercept(&typed.Fake, c.objects)
		c.intercept(&c.routes.Fake, c.routes.Tracker())
		c.source = &Source{config: config, admitter: c, gates: c, meters: c.meters, log: slog.New(slog.DiscardHandler), clients: clients{
			Client: kubetest.Client(typed, c.routes),
			probe:  c.probe,
			lookupHost: func(context.Context, string) ([]string, error) {
				return []string{"127.0.0.1", "192.0.2.77"}, nil
			},
		}}
		test(t, c)
	})
}

func (c *cluster) intercept(fake *clienttesting.Fake, tracker clienttesting.ObjectTracker) {
	fake.PrependReactor("list", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		defer c.lock()()
		return c.away[action.GetResource().Resource], nil, apierrors.NewServiceUnavailable("away")
	})
	fake.PrependWatchReactor("*", func(action clienttesting.Action) (bool, watch.Interface, error) {
		defer c.lock()()
		resource := action.GetResource().Resource
		if c.away[resource] {
			return true, nil, apierrors.NewServiceUnavailable("away")
		}
		w, err := tracker.Watch(action.GetResource(), action.GetNamespace())
		if stoppable, ok := w.(*watch.RaceFreeFakeWatcher); ok {
			c.watches[resource] = append(c.watches[resource], stoppable)
		}
		return true, w, err
	})
}

func (c *cluster) start() {
	go func() { assert.NoError(c.t, c.source.Run(c.t.Context())) }()
	synctest.Wait()
}

func (c *cluster) lock() (unlock func()) {
	c.mu.Lock()
	return c.mu.Unlock
}

func (c *cluster) setAway(away bool, resources ...string) {
	defer c.lock()()
	for _, resource := range resources {
		c.away[resource] = away
		for _, w := range c.watches[resource] {
			w.Stop()
		}
	}
}

func (c *cluster) trackerOf(object runtime.Object) (clienttesting.ObjectTracker, schema.GroupVersionResource) {
	tracker, kind := c.routes.Tracker(), object.GetObjectKind().GroupVersionKind()
	if kinds, _, _ := scheme.Scheme.ObjectKinds(object); kind.Empty() {
		tracker, kind = c.objects, kinds[0]
	}
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return tracker, resource
}

// apply stores objects, and returns when the Source has done all that it does without time passing.
func (c *cluster) apply(objects ...runtime.Object) {
	for _, object := range objects {
		tracker, resource := c.trackerOf(object)
		if tracker.Update(resource, object, namespace) != nil {
			require.NoError(c.t, tracker.Create(resource, object, namespace))
		}
		synctest.Wait()
	}
}

func (c *cluster) remove(object interface {
	runtime.Object
	metav1.Object
},
) {
	tracker, resource := c.trackerOf(object)
	require.NoError(c.t, tracker.Delete(resource, namespace, object.GetName()))
	synctest.Wait()
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (c *cluster) setWaiting(waiting bool) {
	unlock := c.lock()
	announce := c.announce
	unlock()
	announce(web, waiting)
	synctest.Wait()
}

func (c *cluster) gate(port route.ServicePort) (gate.Service, bool) {
	defer c.lock()()
	service, ok := c.gates[port]
	return service, ok
}

func (c *cluster) addresses(port route.ServicePort) (addresses []string) {
	service, _ := c.gate(port)
	for _, backend := range service.Backends {
		addresses = append(addresses, backend.Address)
	}
	slices.Sort(addresses)
	return addresses
}

func (c *cluster) failure(port route.ServicePort) string {
	if service, _ := c.gate(port); service.Failure != nil {
		return service.Failure.Reason
	}
	return ""
}

func (c *cluster) has(name string) bool {
	defer c.lock()()
	return c.table.Lookup(route.Key{Namespace: namespace, Name: name}) != nil
}

func (c *cluster) work() (tables, sets int) {
	defer c.lock()()
	return c.tables, c.sets
}

func (c *cluster) SetTable(table *route.Table) {
	defer c.lock()()
	c.table = table
	c.tables++
}

func (c *cluster) SetBodies(_, name string, data map[string]string) {
	defer c.lock()()
	c.bodies[name] = data
}

func (c *cluster) Set(port route.ServicePort, service gate.Service) {
	defer c.lock()()
	c.gates[port] = service
	c.sets++
}

func (c *cluster) Forget(port route.ServicePort) {
	defer c.lock()()
	delete(c.gates, port)
}

func (c *cluster) SetInterceptors(n int) {
	defer c.lock()()
	c.interceptors = n
}

func (c *cluster) OnWaiting(announce func(route.ServicePort, bool)) {
	defer c.lock()()
	c.announce = announce
}

func (c *cluster) probe(ctx context.Context, _ readiness.Plan, _ bool, report func(bool)) {
	unlock := c.lock()
	c.probes[ctx] = report
	unlock()
	<-ctx.Done()
	defer c.lock()()
	delete(c.probes, ctx)
}

// report gives the verdict of every running probe, and returns their number.
func (c *cluster) report(ready bool) int {
	unlock := c.lock()
	reports := slices.Collect(maps.Values(c.probes))
	unlock()
	for _, report := range reports {
		report(ready)
	}
	synctest.Wait()
	return len(reports)
}

func (c *cluster) openWatches(resource string) (open int) {
	defer c.lock()()
	for _, w := range c.watches[resource] {
		if !w.IsStopped() {
			open++
		}
	}
	return open
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

// newRoute is an InterceptorRoute for the host of its name. more is further fields of its spec.
func newRoute(name, service, more string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(`{apiVersion: http.keda.sh/v1beta1, kind: InterceptorRoute,
		metadata: {namespace: shop, name: `+name+`}, spec: {target: {service: `+service+`, port: 80},
		rules: [{hosts: [`+name+`]}], scalingMetric: {concurrency: {targetValue: 1}}, `+more+`}}`), object); err != nil {
		panic(err)
	}
	return object
}

func newService(name string) *corev1.Service {
	return &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{
		ClusterIP: "198.51.100.1", Selector: map[string]string{"app": name},
		Ports: []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("web")}},
	}}
}

func newSlice(name, service string, port int32, endpoints ...discoveryv1.Endpoint) *discoveryv1.EndpointSlice {
	s := &discoveryv1.EndpointSlice{
		ObjectMeta: named(name), AddressType: discoveryv1.AddressTypeIPv4, Endpoints: endpoints,
		Ports: []discoveryv1.EndpointPort{{Name: new("metrics"), Port: new(int32(9090))}, {Name: new("http"), Port: &port}},
	}
	s.Labels = map[string]string{discoveryv1.LabelServiceName: service}
	return s
}

func at(pod, address string) discoveryv1.Endpoint {
	return discoveryv1.Endpoint{Addresses: []string{address}, TargetRef: &corev1.ObjectReference{Name: pod, UID: types.UID(pod)}}
}

func with(e discoveryv1.Endpoint, ready, serving, terminating bool) discoveryv1.Endpoint {
	e.Conditions = discoveryv1.EndpointConditions{Ready: &ready, Serving: &serving, Terminating: &terminating}
	return e
}
