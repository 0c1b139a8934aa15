package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"rouse.example/rouse/e2e/harness"
)

func appName(i int) string { return fmt.Sprint("app-", i) }

// service is headless and has no selector, so that the node's kube-proxy and controllers have nothing to do for it.
func service(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {clusterIP: None, ports: [{name: http, port: 80}]}}`, name)
}

func slice(name string, port int32) string {
	return fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
		metadata: {name: %[1]s, labels: {kubernetes.io/service-name: %[1]s, service.kubernetes.io/headless: ""}},
		ports: [{name: http, port: %[2]d}], endpoints: [{addresses: [%[3]s]}]}`, name, port, nodeIP)
}

func interceptorRoute(name, service string) string {
	return fmt.Sprintf(`{apiVersion: http.keda.sh/v1beta1, kind: InterceptorRoute, metadata: {name: %[1]s},
		spec: {target: {service: %[2]s, port: 80}, rules: [{hosts: [%[1]s.test]}], scalingMetric: {concurrency: {targetValue: 100}}}}`, name, service)
}

func object(env *harness.Env, manifest string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	require.NoError(env.T, yaml.Unmarshal([]byte(manifest), o))
	o.SetNamespace(env.Namespace)
	return o
}

// createApps stores the objects of the apps numbered from first up to end, several apps at a time.
func createApps(env *harness.Env, first, end int, manifests func(name string) []string) {
	began := time.Now()
	group, ctx := errgroup.WithContext(env.T.Context())
	group.SetLimit(32)
	for i := first; i < end && ctx.Err() == nil; i++ {
		var objects []*unstructured.Unstructured
		for _, manifest := range manifests(appName(i)) {
			objects = append(objects, object(env, manifest))
		}
		group.Go(func() error {
			for _, o := range objects {
				if err := env.Client.Create(ctx, o); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(env.T, group.Wait())
	env.T.Logf("stored %d apps in %v", end-first, short(time.Since(began)))
}

// awaitStatus returns when the routes of the first n apps were first seen to have a status, all of them.
func awaitStatus(env *harness.Env, resource schema.GroupVersionResource, n int) (seen time.Time) {
	kind, err := env.Client.RESTMapper().KindFor(resource)
	require.NoError(env.T, err)
	// Lists of thousands would slow down what they wait for, so a sample comes first.
	for i := 99; i < n; i += 100 {
		env.Within(5*harness.Patience, "a status", env.FieldIs(kind.Kind, appName(i), ".status.observedGeneration", "1"))
	}
	timeUntil(env, time.Now(), "every route's status", func() bool {
		seen = time.Now()
		var routes unstructured.UnstructuredList
		routes.SetGroupVersionKind(kind)
		require.NoError(env.T, env.Client.List(env.T.Context(), &routes, client.InNamespace(env.Namespace)))
		return !slices.ContainsFunc(routes.Items, func(r unstructured.Unstructured) bool { return r.Object["status"] == nil })
	})
	return seen
}
