package main

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/e2e/harness"
)

// stopControllers ends the cluster's controller manager, which would follow every object that is
// stored. Freezing it would not do: on waking it would take the node's silence for a failure.
func stopControllers(env *harness.Env) (restart func()) {
	daemon := filepath.Join(os.Getenv("E2E_NODE"), "daemons", "kube-controller-manager")
	require.NoError(env.T, os.WriteFile(daemon+".hold", nil, 0o600))
	restart = sync.OnceFunc(func() { assert.NoError(env.T, os.Remove(daemon+".hold")) })
	env.T.Cleanup(restart)
	text, err := os.ReadFile(daemon + ".pid")
	require.NoError(env.T, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(env.T, err)
	require.NoError(env.T, syscall.Kill(pid, syscall.SIGKILL))
	return restart
}

// stopKEDA removes KEDA's operator until the program ends, and its webhook, which
// compares each new ScaledObject with every other one of the namespace.
func stopKEDA(env *harness.Env) {
	const name = "keda-admission"
	env.StopKEDA()
	webhooks := env.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	webhook, err := webhooks.Get(env.T.Context(), name, metav1.GetOptions{})
	require.NoError(env.T, err)
	require.NoError(env.T, webhooks.Delete(env.T.Context(), name, metav1.DeleteOptions{}))
	env.T.Cleanup(func() {
		webhook.ResourceVersion = ""
		_, err := webhooks.Create(context.Background(), webhook, metav1.CreateOptions{})
		assert.NoError(env.T, err)
	})
}

// stopPods frees the node of a row's installation, which would otherwise run until the program ends.
func stopPods(env *harness.Env) {
	env.Patch("Deployment", harness.Interceptor, "spec: {replicas: 0}")
	env.Patch("Deployment", harness.Operator, "spec: {replicas: 0}")
	env.WaitAsleep(harness.Interceptor)
	env.WaitAsleep(harness.Operator)
}

func startPod(env *harness.Env, deployment, selector string) process {
	env.Patch("Deployment", deployment, "spec: {replicas: 1}")
	env.WaitRollout(deployment)
	return inPod(env, selector)
}
