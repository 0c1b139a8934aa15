// Package kubetest puts client-go's fakes behind a [kube.Client].
package kubetest

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"rouse.example/rouse/internal/kube"
)

// Client has the kinds that the interceptor and the operator use.
func Client(typed kubernetes.Interface, custom dynamic.Interface) *kube.Client {
	client := &kube.Client{Dynamic: custom}
	use(&client.ConfigMaps, typed.CoreV1().ConfigMaps)
	use(&client.Deployments, typed.AppsV1().Deployments)
	use(&client.EndpointSlices, typed.DiscoveryV1().EndpointSlices)
	use(&client.Events, typed.CoreV1().Events)
	use(&client.Pods, typed.CoreV1().Pods)
	use(&client.Services, typed.CoreV1().Services)
	use(&client.StatefulSets, typed.AppsV1().StatefulSets)
	return client
}

func use[T, L runtime.Object, Typed kube.Resource[T, L]](kind *kube.Kind[T, L], in func(namespace string) Typed) {
	*kind = func(namespace string) kube.Resource[T, L] { return in(namespace) }
}
