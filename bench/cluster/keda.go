package main

import (
	"context"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.example/rouse/e2e/harness"
)

// useKEDADefaults gives KEDA its own rate limit until the program ends. The
// cluster lifts it, as dozens of tests share one KEDA.
func useKEDADefaults(env *harness.Env) {
	// setArgs returns the arguments that it has replaced.
	setArgs := func(edit func([]string) []string) []string {
		var keda appsv1.Deployment
		require.NoError(env.T, env.Client.Get(context.Background(), client.ObjectKey{Namespace: "keda", Name: "keda-operator"}, &keda))
		before := keda.DeepCopy()
		container := &keda.Spec.Template.Spec.Containers[0]
		container.Args = edit(container.Args)
		require.NoError(env.T, env.Client.Patch(context.Background(), &keda, client.MergeFrom(before)))
		return before.Spec.Template.Spec.Containers[0].Args
	}
	restart := env.StopKEDA()
	lifted := setArgs(func(args []string) []string {
		return slices.DeleteFunc(args, func(arg string) bool {
			return strings.HasPrefix(arg, "--kube-api-qps=") || strings.HasPrefix(arg, "--kube-api-burst=")
		})
	})
	env.T.Cleanup(func() { setArgs(func([]string) []string { return lifted }) })
	restart()
}
