package controller

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/kube/kubetest"
	"rouse.example/rouse/internal/scaling"
	"rouse.example/rouse/operator/index"
)

var (
	routes        = v1alpha1.HTTPScaledObjectResource
	scaledObjects = keda.ScaledObjects
)

// cluster is an index and a controller on fake clients, in synctest time. Objects are named "namespace/name".
type cluster struct {
	t          *testing.T
	typed      *fake.Clientset
	dynamic    *dynamicfake.FakeDynamicClient
	controller *Controller
	stepDown   func()
}

// inCluster runs a test with the sleeping app shop/cart.
func inCluster(t *testing.T, name string, test func(*testing.T, *cluster)) {
	t.Run(name, func(t *testing.T) {
		featurestesting.SetFeatureDuringTest(t, features.WatchListClient, false)
		synctest.Test(t, func(t *testing.T) {
			c := &cluster{t: t, typed: fake.NewSimpleClientset()}
			c.dynamic = dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
				routes: "HTTPScaledObjectList", v1beta1.InterceptorRouteResource: "InterceptorRouteList", scaledObjects: "ScaledObjectList",
			})
			log := slog.New(slog.DiscardHandler)
			client := kubetest.Client(c.typed, c.dynamic)
			c.controller = New(Config{Index: index.New(), Ledger: scaling.NewLedger(time.Now()), Client: client, ScalerAddress: "scaler.rouse:9090", Log: log})
			go c.controller.Index.Run(t.Context(), client, "", log)
			<-c.controller.Index.Synced()
			c.deploy("shop/cart", 0, 0)
			c.lead()
			defer func() { c.stepDown() }()
			test(t, c)
		})
	})
}

func (c *cluster) lead() {
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.controller.Run(ctx) })
	c.stepDown = func() { cancel(); running.Wait() }
	c.pass(time.Second)
}

func (c *cluster) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func objectMeta(key string) metav1.ObjectMeta {
	namespace, name, _ := strings.Cut(key, "/")
	return metav1.ObjectMeta{Namespace: namespace, Name: name, CreationTimestamp: metav1.Now()}
}

// deploy creates or updates a Deployment with its Service and endpoints.
func (c *cluster) deploy(key string, replicas, ready int32) {
	m := objectMeta(key)
	m.CreationTimestamp.Time = time.Now().Add(-time.Hour)
	labels := map[string]string{"app": m.Name}
	deployment := &appsv1.Deployment{ObjectMeta: m, Status: appsv1.DeploymentStatus{ReadyReplicas: ready}}
	deployment.Spec.Replicas, deployment.Spec.Selector, deployment.Spec.Template.Labels = &replicas, &metav1.LabelSelector{MatchLabels: labels}, labels
	slice := &discoveryv1.EndpointSlice{ObjectMeta: m, Endpoints: make([]discoveryv1.Endpoint, ready)}
	slice.Labels = map[string]string{discoveryv1.LabelServiceName: m.Name}
	for resource, obj := range map[schema.GroupVersionResource]runtime.Object{
		appsv1.SchemeGroupVersion.WithResource("deployments"):         deployment,
		discoveryv1.SchemeGroupVersion.WithResource("endpointslices"): slice,
		corev1.SchemeGroupVersion.WithResource("services"):            &corev1.Service{ObjectMeta: m, Spec: corev1.ServiceSpec{Selector: labels, Ports: []corev1.ServicePort{{Port: 80}}}},
	} {
		if c.typed.Tracker().Update(resource, obj, m.Namespace) != nil {
			require.NoError(c.t, c.typed.Tracker().Create(resource, obj, m.Namespace))
		}
	}
	c.pass(time.Second)
}

func (c *cluster) toJSON(text string) []byte {
	encoded, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(c.t, err)
	return encoded
}

func (c *cluster) create(resource schema.GroupVersionResource, kind, key, text string) {
	obj, m := decode(c.toJSON(text)), objectMeta(key)
	obj.SetGroupVersionKind(resource.GroupVersion().WithKind(kind))
	obj.SetNamespace(m.Namespace)
	obj.SetName(m.Name)
	obj.SetCreationTimestamp(m.CreationTimestamp)
	obj.SetUID(types.UID(kind + "/" + key))
	obj.SetResourceVersion("1")
	require.NoError(c.t, c.dynamic.Tracker().Create(resource, obj, m.Namespace))
	c.pass(time.Second)
}

// route creates an HTTPScaledObject for the app of the same name. Metadata and spec are more fields, in YAML's flow style.
func (c *cluster) route(key, metadata, spec string) {
	c.create(routes, "HTTPScaledObject", key, fmt.Sprintf(
		"{metadata: {%s}, spec: {scaleTargetRef: {name: %[2]s, service: %[2]s, port: 80}, %s}}", metadata, objectMeta(key).Name, spec))
}

func (c *cluster) patch(resource schema.GroupVersionResource, key, text string) {
	m := objectMeta(key)
	_, err := c.dynamic.Resource(resource).Namespace(m.Namespace).Patch(c.t.Context(), m.Name, types.MergePatchType, c.toJSON(text), metav1.PatchOptions{})
	require.NoError(c.t, err)
	c.pass(time.Second)
}

// takeUp does what KEDA does to a new ScaledObject.
func (c *cluster) takeUp(key string) {
	c.patch(scaledObjects, key, `
metadata: {labels: {scaledobject.keda.sh/name: x}}
spec: {advanced: {scalingModifiers: {}}}
status: {conditions: [{type: Ready, status: "True"}]}`)
}

// get returns nil if there is no such object.
func (c *cluster) get(resource schema.GroupVersionResource, key string) *unstructured.Unstructured {
	m := objectMeta(key)
	obj, _ := c.dynamic.Tracker().Get(resource, m.Namespace, m.Name)
	found, _ := obj.(*unstructured.Unstructured)
	return found
}

// requireField compares a field of a ScaledObject with YAML; "null" is an absent one.
func (c *cluster) requireField(key, path, want string) {
	c.t.Helper()
	so := c.get(scaledObjects, key)
	require.NotNil(c.t, so)
	value, _, _ := unstructured.NestedFieldNoCopy(so.Object, strings.Split(path, ".")...)
	require.JSONEq(c.t, string(c.toJSON(want)), string(encode(value)), path)
}

func (c *cluster) status(key string) routeStatus {
	return storedStatus(&index.Resource{Status: encode(c.get(routes, key).Object["status"])})
}

// summary is a route's state, then the status and reason of Ready, then the reason of Active.
func (c *cluster) summary(key string) string {
	status := c.status(key)
	require.Len(c.t, status.Conditions, 2)
	ready := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionReady)
	return fmt.Sprint(status.State, " ", ready.Status, " ", ready.Reason, " ", meta.FindStatusCondition(status.Conditions, v1beta1.ConditionActive).Reason)
}

func (c *cluster) events() (reasons []string) {
	for _, action := range c.typed.Actions() {
		if create, ok := action.(clienttesting.CreateActionImpl); ok {
			if event, ok := create.Object.(*corev1.Event); ok {
				reasons = append(reasons, event.Reason)
			}
		}
	}
	return reasons
}

// requireSettled checks that neither time nor a new leader causes a write.
func (c *cluster) requireSettled() {
	c.t.Helper()
	c.dynamic.ClearActions()
	c.stepDown()
	c.lead()
	c.pass(time.Minute)
	require.Empty(c.t, c.dynamic.Actions())
}
