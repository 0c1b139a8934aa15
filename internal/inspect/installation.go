package inspect

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
)

const (
	componentLabel = "app.kubernetes.io/component"
	instanceLabel  = "app.kubernetes.io/instance"
	// chartObjects selects what rouse's chart and the add-on's install.
	chartObjects = "app.kubernetes.io/name in (rouse,http-add-on)," + componentLabel + " in (interceptor,scaler)"
	// These are where to look for KEDA and rouse without the right to look everywhere.
	kedaNamespace, rouseNamespace = "keda", "rouse"
)

// installation is one release of rouse, or of the add-on. A part that is missing is nil or empty.
type installation struct {
	release               route.Key
	interceptor, operator *appsv1.Deployment
	proxyService          route.Key
	scalerService         route.Key
	scalerPort            int32
}

// installations finds the releases, those confined to a namespace first. With an error the list may be incomplete.
func (c *Cluster) installations(ctx context.Context, scope Scope) ([]*installation, error) {
	options := metav1.ListOptions{LabelSelector: chartObjects}
	deployments, err := anywhere(func(namespace string) ([]appsv1.Deployment, error) {
		list, err := c.Deployments(namespace).List(ctx, options)
		return list.Items, err
	}, scope.Namespace, rouseNamespace, kedaNamespace)
	services, _ := anywhere(func(namespace string) ([]corev1.Service, error) {
		list, err := c.Services(namespace).List(ctx, options)
		return list.Items, err
	}, scope.Namespace, rouseNamespace, kedaNamespace)

	var all []*installation
	releases := map[route.Key]*installation{}
	for i := range deployments {
		d := &deployments[i]
		key := route.Key{Namespace: d.Namespace, Name: d.Labels[instanceLabel]}
		if releases[key] == nil {
			releases[key] = &installation{release: key}
			all = append(all, releases[key])
		}
		if d.Labels[componentLabel] == "interceptor" {
			releases[key].interceptor = d
		} else {
			releases[key].operator = d
		}
	}
	for i := range services {
		s := &services[i]
		in := releases[route.Key{Namespace: s.Namespace, Name: s.Labels[instanceLabel]}]
		for _, port := range s.Spec.Ports {
			switch {
			case in != nil && port.Name == "proxy":
				in.proxyService = keyOf(s)
			case in != nil && port.Name == "grpc":
				in.scalerService, in.scalerPort = keyOf(s), port.Port
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *installation) int { return strings.Compare(b.watched(), a.watched()) })
	return all, err
}

func (in *installation) container() corev1.Container {
	return cmp.Or(in.interceptor, in.operator).Spec.Template.Spec.Containers[0]
}

func (in *installation) variable(name string) string {
	for _, variable := range in.container().Env {
		if variable.Name == name {
			return variable.Value
		}
	}
	return ""
}

// enabled reads a boolean variable. With no installation, it is the default.
func (in *installation) enabled(name string, otherwise bool) bool {
	if in == nil {
		return otherwise
	}
	value, err := strconv.ParseBool(in.variable(name))
	if err != nil {
		return otherwise
	}
	return value
}

// watched is the one namespace that the installation serves, or empty for all.
func (in *installation) watched() string {
	return cmp.Or(in.variable("KEDA_HTTP_WATCH_NAMESPACE"), in.variable("KEDA_HTTP_OPERATOR_WATCH_NAMESPACE"))
}

func (in *installation) serves(scope Scope) bool {
	return in.watched() == "" || scope.has(in.watched())
}

// isAddOn tells the add-on's programs, which take no subcommand, from rouse's.
func (in *installation) isAddOn() bool {
	args := slices.Concat(in.container().Command, in.container().Args)
	return !slices.Contains(args, "interceptor") && !slices.Contains(args, "operator")
}

// serviceAt returns the Service that a cluster DNS name stands for, as seen from a namespace.
func serviceAt(address, from string) route.Key {
	host, _, _ := strings.Cut(address, ":")
	name, rest, _ := strings.Cut(host, ".")
	namespace, _, _ := strings.Cut(rest, ".")
	return route.Key{Namespace: cmp.Or(namespace, from), Name: name}
}

// demandTimeout is short, since a table without live numbers is better than none.
const demandTimeout = 5 * time.Second

// demand asks an operator for its live numbers, through the API server's proxy.
func (c *Cluster) demand(ctx context.Context, operator route.Key, namespace string) (scaling.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, demandTimeout)
	defer cancel()
	path := fmt.Sprintf("/api/v1/namespaces/%s/services/%s:metrics/proxy/routes", operator.Namespace, operator.Name)
	snapshot, err := getJSON[scaling.Snapshot](ctx, c, path, url.Values{"namespace": {namespace}})
	if err != nil {
		return snapshot, fmt.Errorf("ask Service %s: %w", operator, err)
	}
	return snapshot, nil
}
