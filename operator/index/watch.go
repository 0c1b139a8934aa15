package index

import (
	"context"
	"log/slog"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/kube"
	"rouse.example/rouse/internal/mirror"
	"rouse.example/rouse/internal/route"
)

var (
	deploymentKind  = schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"}
	statefulSetKind = schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}
)

func watched(kind schema.GroupKind) bool { return kind == deploymentKind || kind == statefulSetKind }

// Run follows one namespace, or all if it is empty, until ctx ends. Call it once.
func (x *Index) Run(ctx context.Context, client *kube.Client, namespace string, log *slog.Logger) {
	w := watches{ctx: ctx, log: log}
	defer w.Wait()
	custom := func(resource schema.GroupVersionResource) cache.ListerWatcher {
		return mirror.Select(client.Dynamic.Resource(resource).Namespace(namespace), "")
	}

	for kind, resource := range map[route.Kind]schema.GroupVersionResource{
		route.HTTPScaledObject: v1alpha1.HTTPScaledObjectResource,
		route.InterceptorRoute: v1beta1.InterceptorRouteResource,
	} {
		follow(&w, resource.Resource, custom(resource), &unstructured.Unstructured{}, &mirror.Mirror[*unstructured.Unstructured, Resource]{
			Compact: compactRoute,
			Apply:   func(changes []mirror.Change[Resource]) { x.applyRoutes(kind, changes) },
		})
	}
	scaledObjects := &mirror.Mirror[*unstructured.Unstructured, ScaledObject]{Compact: compactScaledObject}
	scaledObjects.Apply = func(changes []mirror.Change[ScaledObject]) { x.applyScaledObjects(changes, scaledObjects.Missing()) }
	follow(&w, "scaledobjects", custom(keda.ScaledObjects), &unstructured.Unstructured{}, scaledObjects)

	follow(&w, "deployments", mirror.Select(client.Deployments(namespace), ""), &appsv1.Deployment{}, &mirror.Mirror[*appsv1.Deployment, diagnose.Workload]{
		Compact: func(d *appsv1.Deployment) diagnose.Workload { return *diagnose.FromDeployment(d) },
		Apply:   func(changes []mirror.Change[diagnose.Workload]) { x.applyWorkloads(deploymentKind, changes) },
	})
	follow(&w, "statefulsets", mirror.Select(client.StatefulSets(namespace), ""), &appsv1.StatefulSet{}, &mirror.Mirror[*appsv1.StatefulSet, diagnose.Workload]{
		Compact: func(s *appsv1.StatefulSet) diagnose.Workload { return *diagnose.FromStatefulSet(s) },
		Apply:   func(changes []mirror.Change[diagnose.Workload]) { x.applyWorkloads(statefulSetKind, changes) },
	})
	follow(&w, "services", mirror.Select(client.Services(namespace), ""), &corev1.Service{}, &mirror.Mirror[*corev1.Service, diagnose.Service]{
		Compact: func(s *corev1.Service) diagnose.Service { return *diagnose.FromService(s) },
		Apply:   x.applyServices,
	})
	follow(&w, "endpointslices", mirror.Select(client.EndpointSlices(namespace), discoveryv1.LabelServiceName), &discoveryv1.EndpointSlice{},
		&mirror.Mirror[*discoveryv1.EndpointSlice, endpointSlice]{Compact: compactSlice, Apply: x.applySlices})

	if wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, w.allSynced) == nil {
		close(x.synced)
	}
}

// watches is a group of running mirrors.
type watches struct {
	sync.WaitGroup

	ctx    context.Context
	log    *slog.Logger
	synced []func() bool
}

func follow[O mirror.Object, V any](w *watches, resource string, source cache.ListerWatcher, example O, m *mirror.Mirror[O, V]) {
	w.synced = append(w.synced, m.Synced)
	w.Go(func() { m.Run(w.ctx, source, example, w.log.With("resource", resource)) })
}

func (w *watches) allSynced(context.Context) (bool, error) {
	for _, synced := range w.synced {
		if !synced() {
			return false, nil
		}
	}
	return true, nil
}
