// Package kube is the client for the few built-in kinds that rouse uses.
//
// It stands in for client-go's typed, discovery and scale clients. Those, its leader
// election and its event recorder link every API group or the OpenAPI packages,
// which cost each pod a quarter of its idle memory.
package kube

import (
	"errors"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Client reaches one cluster, over shared connections.
type Client struct {
	// Dynamic is for custom resources.
	Dynamic dynamic.Interface
	// REST is for any other path, in JSON.
	REST rest.Interface

	Autoscalers    Kind[*autoscalingv2.HorizontalPodAutoscaler, *autoscalingv2.HorizontalPodAutoscalerList]
	ConfigMaps     Kind[*corev1.ConfigMap, *corev1.ConfigMapList]
	Deployments    Kind[*appsv1.Deployment, *appsv1.DeploymentList]
	EndpointSlices Kind[*discoveryv1.EndpointSlice, *discoveryv1.EndpointSliceList]
	Events         Kind[*corev1.Event, *corev1.EventList]
	Ingresses      Kind[*networkingv1.Ingress, *networkingv1.IngressList]
	Leases         Kind[*coordinationv1.Lease, *coordinationv1.LeaseList]
	LimitRanges    Kind[*corev1.LimitRange, *corev1.LimitRangeList]
	Namespaces     Resource[*corev1.Namespace, *corev1.NamespaceList]
	Pods           Kind[*corev1.Pod, *corev1.PodList]
	Services       Kind[*corev1.Service, *corev1.ServiceList]
	StatefulSets   Kind[*appsv1.StatefulSet, *appsv1.StatefulSetList]
}

// New returns a client that has not contacted the cluster yet.
func New(config *rest.Config) (*Client, error) {
	c := &connection{config: rest.CopyConfig(config), scheme: runtime.NewScheme()}
	// A limit here would make a wake queue behind other calls. Each caller
	// bounds its own requests, and the server has its fairness rules.
	c.config.QPS = -1
	if c.config.UserAgent == "" {
		c.config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	groups := runtime.NewSchemeBuilder(appsv1.AddToScheme, autoscalingv2.AddToScheme,
		coordinationv1.AddToScheme, corev1.AddToScheme, discoveryv1.AddToScheme, networkingv1.AddToScheme)
	err := groups.AddToScheme(c.scheme)
	if err != nil {
		return nil, err
	}
	c.config.NegotiatedSerializer = serializer.NewCodecFactory(c.scheme).WithoutConversion()
	if c.shared, err = rest.HTTPClientFor(c.config); err != nil {
		return nil, err
	}
	custom, err := dynamic.NewForConfigAndClient(c.config, c.shared)
	if err != nil {
		return nil, err
	}
	apps, core := c.group(appsv1.SchemeGroupVersion), c.group(corev1.SchemeGroupVersion)
	client := &Client{
		Dynamic: custom,
		REST:    core.client,

		Autoscalers:    kind[autoscalingv2.HorizontalPodAutoscaler, autoscalingv2.HorizontalPodAutoscalerList](c.group(autoscalingv2.SchemeGroupVersion), "horizontalpodautoscalers"),
		ConfigMaps:     kind[corev1.ConfigMap, corev1.ConfigMapList](core, "configmaps"),
		Deployments:    kind[appsv1.Deployment, appsv1.DeploymentList](apps, "deployments"),
		EndpointSlices: kind[discoveryv1.EndpointSlice, discoveryv1.EndpointSliceList](c.group(discoveryv1.SchemeGroupVersion), "endpointslices"),
		Events:         kind[corev1.Event, corev1.EventList](core, "events"),
		Ingresses:      kind[networkingv1.Ingress, networkingv1.IngressList](c.group(networkingv1.SchemeGroupVersion), "ingresses"),
		Leases:         kind[coordinationv1.Lease, coordinationv1.LeaseList](c.group(coordinationv1.SchemeGroupVersion), "leases"),
		LimitRanges:    kind[corev1.LimitRange, corev1.LimitRangeList](core, "limitranges"),
		Namespaces:     kind[corev1.Namespace, corev1.NamespaceList](core, "namespaces")(""),
		Pods:           kind[corev1.Pod, corev1.PodList](core, "pods"),
		Services:       kind[corev1.Service, corev1.ServiceList](core, "services"),
		StatefulSets:   kind[appsv1.StatefulSet, appsv1.StatefulSetList](apps, "statefulsets"),
	}
	return client, c.err
}

// connection is what the clients of all groups share.
type connection struct {
	config *rest.Config
	scheme *runtime.Scheme
	shared *http.Client
	// err gathers the failures to make one.
	err error
}

type group struct {
	client     rest.Interface
	parameters runtime.ParameterCodec
}

func (c *connection) group(version schema.GroupVersion) group {
	config := *c.config
	config.GroupVersion, config.APIPath = &version, apiPath(version.Group)
	client, err := rest.RESTClientForConfigAndClient(&config, c.shared)
	c.err = errors.Join(c.err, err)
	return group{client, runtime.NewParameterCodec(c.scheme)}
}

func apiPath(group string) string {
	if group == corev1.GroupName {
		return "/api"
	}
	return "/apis"
}
