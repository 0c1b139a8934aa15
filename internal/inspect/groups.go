package inspect

import (
	"errors"

	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	autoscalingclient "k8s.io/client-go/kubernetes/typed/autoscaling/v2"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryclient "k8s.io/client-go/kubernetes/typed/discovery/v1"
	networkingclient "k8s.io/client-go/kubernetes/typed/networking/v1"
	"k8s.io/client-go/rest"
)

// groups has a client for each API group that is read. A whole clientset would link
// those of all other groups too, which the servers would then carry in memory.
type groups struct {
	apps        appsclient.AppsV1Interface
	autoscaling autoscalingclient.AutoscalingV2Interface
	core        coreclient.CoreV1Interface
	discovery   discoveryclient.DiscoveryV1Interface
	networking  networkingclient.NetworkingV1Interface
}

func newGroups(config *rest.Config) (g groups, err error) {
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return g, err
	}
	var errs [5]error
	g.apps, errs[0] = appsclient.NewForConfigAndClient(config, shared)
	g.autoscaling, errs[1] = autoscalingclient.NewForConfigAndClient(config, shared)
	g.core, errs[2] = coreclient.NewForConfigAndClient(config, shared)
	g.discovery, errs[3] = discoveryclient.NewForConfigAndClient(config, shared)
	g.networking, errs[4] = networkingclient.NewForConfigAndClient(config, shared)
	return g, errors.Join(errs[:]...)
}
