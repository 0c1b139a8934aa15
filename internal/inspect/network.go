package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/kube"
	"rouse.example/rouse/internal/route"
)

// network is how requests get to the pods of a scope.
type network struct {
	services       map[route.Key]*corev1.Service
	readyEndpoints map[route.Key]int
	namespaces     map[string]metav1.ObjectMeta
	// entrances are keyed by the Service that they end at, past an ExternalName.
	entrances map[route.Key][]entrance
	// entrancesErr is set if some entrances could not be read.
	entrancesErr error
}

// entrance is one way in that an Ingress or an HTTPRoute gives to a Service.
type entrance struct {
	kind    string
	key     route.Key
	rule    route.Rule
	backend route.Key
	// refusal is why the gateway does not use an HTTPRoute's backends, if it says so.
	refusal string
}

func (e entrance) String() string { return e.kind + " " + e.key.String() }

func (e entrance) requests() string {
	return route.Selector{Host: e.rule.AllHosts()[0], Path: e.rule.AllPaths()[0]}.String()
}

func (n *network) service(port route.ServicePort) *diagnose.Service {
	if service := n.services[port.ServiceKey()]; service != nil {
		return diagnose.FromService(service)
	}
	return nil
}

func (c *Cluster) network(ctx context.Context, scope Scope) (*network, error) {
	n := &network{services: map[route.Key]*corev1.Service{}, entrances: map[route.Key][]entrance{}}
	var servicesErr, slicesErr, ingressErr, gatewayErr error
	var ingresses, httpRoutes []entrance
	var group sync.WaitGroup
	group.Go(func() {
		var list *corev1.ServiceList
		list, servicesErr = c.Services(scope.filter()).List(ctx, metav1.ListOptions{})
		for i := range list.Items {
			n.services[keyOf(&list.Items[i])] = &list.Items[i]
		}
	})
	group.Go(func() { n.readyEndpoints, slicesErr = c.readyEndpoints(ctx, scope) })
	group.Go(func() { n.namespaces = c.namespaces(ctx, scope) })
	group.Go(func() { ingresses, ingressErr = c.ingresses(ctx, scope) })
	group.Go(func() { httpRoutes, gatewayErr = c.httpRoutes(ctx, scope) })
	group.Wait()

	n.entrancesErr = errors.Join(ingressErr, gatewayErr)
	for _, e := range slices.Concat(ingresses, httpRoutes) {
		end := e.backend
		if alias := n.services[end]; alias != nil && alias.Spec.Type == corev1.ServiceTypeExternalName {
			end = serviceAt(alias.Spec.ExternalName, "")
		}
		n.entrances[end] = append(n.entrances[end], e)
	}
	return n, cmp.Or(servicesErr, slicesErr)
}

// readyEndpoints counts those of each Service, in its larger address family.
func (c *Cluster) readyEndpoints(ctx context.Context, scope Scope) (map[route.Key]int, error) {
	list, err := c.EndpointSlices(scope.filter()).List(ctx, metav1.ListOptions{})
	type family struct {
		service route.Key
		kind    discoveryv1.AddressType
	}
	byFamily, counts := map[family]int{}, map[route.Key]int{}
	for _, slice := range list.Items {
		f := family{route.Key{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}, slice.AddressType}
		for _, endpoint := range slice.Endpoints {
			if kube.Serves(endpoint) {
				byFamily[f]++
			}
		}
		counts[f.service] = max(counts[f.service], byFamily[f])
	}
	return counts, err
}

// namespaces returns those of the scope that the user may read.
func (c *Cluster) namespaces(ctx context.Context, scope Scope) map[string]metav1.ObjectMeta {
	found := map[string]metav1.ObjectMeta{}
	if !scope.All {
		if namespace, err := c.Namespaces.Get(ctx, scope.Namespace, metav1.GetOptions{}); err == nil {
			found[namespace.Name] = namespace.ObjectMeta
		}
	} else if list, err := c.Namespaces.List(ctx, metav1.ListOptions{}); err == nil {
		for _, namespace := range list.Items {
			found[namespace.Name] = namespace.ObjectMeta
		}
	}
	return found
}

func (c *Cluster) ingresses(ctx context.Context, scope Scope) ([]entrance, error) {
	list, err := c.Ingresses(scope.filter()).List(ctx, metav1.ListOptions{})
	var entrances []entrance
	for i := range list.Items {
		ingress := &list.Items[i]
		add := func(host, path string, backend *networkingv1.IngressBackend) {
			if backend != nil && backend.Service != nil {
				entrances = append(entrances, entrance{
					kind: "Ingress", key: keyOf(ingress), backend: route.Key{Namespace: ingress.Namespace, Name: backend.Service.Name},
					rule: route.Rule{Hosts: []string{cmp.Or(host, route.AnyHost)}, Paths: []string{literalPrefix(path)}},
				})
			}
		}
		add("", "", ingress.Spec.DefaultBackend)
		for _, rule := range ingress.Spec.Rules {
			for _, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
				add(rule.Host, path.Path, &path.Backend)
			}
		}
	}
	return entrances, err
}

// literalPrefix returns the segments of a path before any that is a pattern.
func literalPrefix(path string) string {
	if i := strings.IndexAny(path, `*([^$?+\`); i >= 0 {
		path = path[:strings.LastIndex(path[:i], "/")+1]
	}
	return route.CleanPath(path)
}

var httpRouteResource = schema.GroupVersionResource{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "httproutes"}

// httpRoute is the part of the Gateway API's kind that says where requests go.
type httpRoute struct {
	Spec struct {
		Hostnames []string `json:"hostnames"`
		Rules     []struct {
			Matches []struct {
				Path struct {
					Value string `json:"value"`
				} `json:"path"`
			} `json:"matches"`
			BackendRefs []struct {
				Kind      string `json:"kind"`
				Namespace string `json:"namespace"`
				Name      string `json:"name"`
				Weight    *int   `json:"weight"`
			} `json:"backendRefs"`
		} `json:"rules"`
	} `json:"spec"`
	Status struct {
		Parents []struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"parents"`
	} `json:"status"`
}

// httpRoutes looks beyond the scope if it may, since an HTTPRoute can send to another namespace.
func (c *Cluster) httpRoutes(ctx context.Context, scope Scope) ([]entrance, error) {
	// Rights are checked before existence, so a cluster without the kind would look forbidden.
	if _, err := c.get(ctx, "/apis/"+httpRouteResource.GroupVersion().String(), nil); err != nil {
		return nil, nil // The cluster has no Gateway API.
	}
	var scopeErr error
	objects, _ := anywhere(func(namespace string) (objects []unstructured.Unstructured, _ error) {
		objects, _, scopeErr = c.listCustom(ctx, httpRouteResource, namespace)
		return objects, scopeErr
	}, scope.filter())

	var entrances []entrance
	for i := range objects {
		var r httpRoute
		if runtime.DefaultUnstructuredConverter.FromUnstructured(objects[i].Object, &r) == nil {
			entrances = append(entrances, r.entrances(keyOf(&objects[i]))...)
		}
	}
	return entrances, scopeErr
}

func (r *httpRoute) entrances(key route.Key) []entrance {
	refusal := ""
	for _, parent := range r.Status.Parents {
		if condition := meta.FindStatusCondition(parent.Conditions, "ResolvedRefs"); condition != nil && condition.Status == metav1.ConditionFalse {
			refusal = condition.Reason + ": " + condition.Message
		}
	}
	var entrances []entrance
	for _, spec := range r.Spec.Rules {
		rule := route.Rule{Hosts: r.Spec.Hostnames}
		for _, match := range spec.Matches {
			rule.Paths = append(rule.Paths, literalPrefix(match.Path.Value))
		}
		for _, backend := range spec.BackendRefs {
			if cmp.Or(backend.Kind, "Service") == "Service" && ptr.Deref(backend.Weight, 1) > 0 {
				entrances = append(entrances, entrance{
					kind: "HTTPRoute", key: key, rule: rule, refusal: refusal,
					backend: route.Key{Namespace: cmp.Or(backend.Namespace, key.Namespace), Name: backend.Name},
				})
			}
		}
	}
	return entrances
}
