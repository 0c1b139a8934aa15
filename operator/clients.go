package operator

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryclient "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/scale"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"rouse.example/rouse/internal/mirror"
	"rouse.example/rouse/operator/index"
)

type clients struct {
	index.Clients

	leases coordinationclient.LeasesGetter
	scales scale.ScalesGetter
	mapper meta.RESTMapper
}

func newClients(cluster *rest.Config) (*clients, error) {
	cluster = rest.CopyConfig(cluster)
	// A client-side limit would make a surge queue behind status writes. Each user of
	// these clients bounds its own requests, and the server has its fairness rules.
	cluster.QPS, cluster.UserAgent = -1, "rouse-operator"
	cluster.Wrap(mirror.Transport)
	shared, err := rest.HTTPClientFor(cluster)
	if err != nil {
		return nil, err
	}
	var c clients
	if c.Dynamic, err = dynamic.NewForConfigAndClient(cluster, shared); err != nil {
		return nil, err
	}
	if c.Apps, err = appsclient.NewForConfigAndClient(cluster, shared); err != nil {
		return nil, err
	}
	if c.Core, err = coreclient.NewForConfigAndClient(cluster, shared); err != nil {
		return nil, err
	}
	if c.Discovery, err = discoveryclient.NewForConfigAndClient(cluster, shared); err != nil {
		return nil, err
	}
	if c.leases, err = coordinationclient.NewForConfigAndClient(cluster, shared); err != nil {
		return nil, err
	}
	if c.mapper, err = apiutil.NewDynamicRESTMapper(cluster, shared); err != nil {
		return nil, err
	}
	groups, err := discovery.NewDiscoveryClientForConfigAndClient(cluster, shared)
	if err != nil {
		return nil, err
	}
	c.scales, err = scale.NewForConfig(cluster, c.mapper, dynamic.LegacyAPIPathResolverFunc, scale.NewDiscoveryScaleKindResolver(groups))
	return &c, err
}
