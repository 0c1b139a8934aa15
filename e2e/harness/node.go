package harness

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// NeedsNode skips the test on any cluster but the project's own, saying why it needs that.
func (e *Env) NeedsNode(why string) {
	e.T.Helper()
	if !OnNode() {
		e.T.Skipf("runs only on the cluster of e2e/cluster: %s", why)
	}
}

// Signal sends a signal, such as "KILL", "STOP" or "CONT", to a pod's first container.
func (e *Env) Signal(pod corev1.Pod, signal string) {
	e.T.Helper()
	e.NeedsNode("it signals a container")
	id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	_, err := e.run(context.Background(), "", "ctr", "-n", "k8s.io", "tasks", "kill", "--signal", "SIG"+signal, id)
	require.NoError(e.T, err)
}

// StopAPIServer kills the API server, so it is only for serial tests. The returned function,
// or else the end of the test, starts it again and waits until it is ready.
func (e *Env) StopAPIServer() (restart func()) {
	e.T.Helper()
	e.NeedsNode("it stops the API server")
	daemon := filepath.Join(nodeDir, "daemons", "kube-apiserver")
	require.NoError(e.T, os.WriteFile(daemon+".hold", nil, 0o644))
	restart = sync.OnceFunc(func() {
		require.NoError(e.T, os.Remove(daemon+".hold"))
		// Not Eventually: at the end of the test its context is over.
		require.NoError(e.T, wait.PollUntilContextTimeout(context.Background(), pollInterval, Patience, true, func(ctx context.Context) (bool, error) {
			return e.Clientset.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil, nil
		}))
	})
	e.T.Cleanup(restart)
	pid, err := os.ReadFile(daemon + ".pid")
	require.NoError(e.T, err)
	_, err = e.run(e.T.Context(), "", "kill", "-KILL", strings.TrimSpace(string(pid)))
	require.NoError(e.T, err)
	return restart
}

// StopKEDA removes KEDA's operator, so it is only for serial tests. The returned function,
// or else the end of the test, brings it back and waits until it is ready.
func (e *Env) StopKEDA() (restart func()) {
	e.T.Helper()
	e.NeedsNode("it stops KEDA")
	keda := &Env{Cluster: e.Cluster, T: e.T, Namespace: "keda"}
	restart = sync.OnceFunc(func() {
		for _, args := range []string{"scale deployment keda-operator --replicas=1", "rollout status deployment keda-operator --timeout=3m"} {
			_, err := e.run(context.Background(), "", "kubectl", strings.Fields("--namespace=keda "+args)...)
			require.NoError(e.T, err)
		}
	})
	e.T.Cleanup(restart)
	keda.Patch("Deployment", "keda-operator", "spec: {replicas: 0}")
	keda.WaitAsleep("keda-operator")
	// Its successor would otherwise wait for the lease to run out.
	keda.Delete("Lease", "operator.keda.sh")
	return restart
}
