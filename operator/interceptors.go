package operator

import (
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/internal/kube"
	"rouse.example/rouse/internal/mirror"
	"rouse.example/rouse/internal/scaling"
)

// interceptorSlice is one EndpointSlice of the admin Service, by pod.
type interceptorSlice map[string]scaling.Interceptor

// followInterceptors tells the scaler of every interceptor until ctx ends, and closes listed after the first list.
func (o *operator) followInterceptors(ctx context.Context, listed chan<- struct{}) {
	closeListed := sync.OnceFunc(func() { close(listed) })
	known := map[types.NamespacedName]interceptorSlice{}
	m := &mirror.Mirror[*discoveryv1.EndpointSlice, interceptorSlice]{
		Compact: func(slice *discoveryv1.EndpointSlice) interceptorSlice {
			return interceptorsIn(slice, o.InterceptorPort)
		},
		Apply: func(changes []mirror.Change[interceptorSlice]) {
			for _, change := range changes {
				delete(known, change.Name)
				if change.After != nil {
					known[change.Name] = *change.After
				}
			}
			o.scaler.SetInterceptors(onePerPod(slices.Collect(maps.Values(known))))
			closeListed()
		},
	}
	source := mirror.Select(o.client.EndpointSlices(o.Interceptors.Namespace), discoveryv1.LabelServiceName+"="+o.Interceptors.Name)
	m.Run(ctx, source, &discoveryv1.EndpointSlice{}, o.log.With("resource", "endpointslices"))
}

func interceptorsIn(slice *discoveryv1.EndpointSlice, port int) interceptorSlice {
	found := interceptorSlice{}
	for _, endpoint := range slice.Endpoints {
		if len(endpoint.Addresses) == 0 || slice.AddressType == discoveryv1.AddressTypeFQDN {
			continue
		}
		found[kube.PodOf(endpoint)] = scaling.Interceptor{
			Address:     net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(port)),
			Ready:       kube.Serves(endpoint),
			Terminating: kube.Terminating(endpoint),
		}
	}
	return found
}

// onePerPod keeps the same one of a dual-stack pod's addresses each time; with both, its requests would count twice.
func onePerPod(all []interceptorSlice) []scaling.Interceptor {
	byPod := interceptorSlice{}
	for _, slice := range all {
		for pod, interceptor := range slice {
			if other, seen := byPod[pod]; !seen || interceptor.Address < other.Address {
				byPod[pod] = interceptor
			}
		}
	}
	return slices.Collect(maps.Values(byPod))
}
