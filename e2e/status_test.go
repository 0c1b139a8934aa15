//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"rouse.example/rouse/e2e/harness"
	"rouse.example/rouse/internal/inspect"
)

// statusHas checks that some line matches each pattern, in which a space stands for a gap between columns.
func statusHas(output string, rows ...string) error {
	for _, row := range rows {
		if !regexp.MustCompile("(?m)^" + strings.ReplaceAll(row, " ", " +")).MatchString(output) {
			return fmt.Errorf("no row %q in\n%s", row, output)
		}
	}
	return nil
}

func TestStatusShowsEveryState(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install()
	env.Deploy(harness.App{Name: "idle"})
	env.Deploy(harness.App{Name: "busy"})
	env.Deploy(harness.App{Name: "slow", StartDelay: time.Hour, Edit: func(pod *corev1.PodSpec) { pod.Containers[0].ReadinessProbe.InitialDelaySeconds = 3600 }})
	env.Deploy(harness.App{Name: "broken", Edit: func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{"no": "such-node"} }})
	for _, name := range []string{"idle", "busy", "slow", "broken"} {
		env.Route(name, "")
	}
	env.Deploy(harness.App{Name: "worker", Replicas: 2})
	env.Apply(doctorScaledObject("worker", "maxReplicaCount: 2, triggers: ["+fmt.Sprintf(doctorAlwaysCron, 79)+"]"))
	for _, name := range []string{"idle", "busy", "slow", "broken"} {
		env.WaitCondition("HTTPScaledObject", name, "Ready", "True", "")
	}

	program := env.Binary("./cmd/rouse")
	watch := env.Start(program, "status", "-w", "-n", env.Namespace, "--kubeconfig", env.Kubeconfig)
	waitFor := func(rows ...string) {
		t.Helper()
		env.Eventually("the watch's rows", func() error { return statusHas(watch.String(), rows...) })
	}
	waitFor("busy HTTPScaledObject Asleep 0/0 0 0 0/s -")
	for range 2 {
		rouse.GetLater("busy.test", "/?delay=10m")
		rouse.GetLater("slow.test", "/")
	}
	rouse.GetLater("broken.test", "/")
	require.NoError(t, rouse.Get("busy.test", "/").Check())
	rows := []string{
		"NAME KIND STATE READY HELD IN-FLIGHT RATE LAST-WAKE DRIVER TRIGGERS",
		"idle HTTPScaledObject Asleep 0/0 0 0 0/s - - http -/100",
		`busy HTTPScaledObject Awake 1/1 0 2 \S+/s [0-9.m]+s http http [0-9.]+/100`,
		"slow HTTPScaledObject Waking 0/1 2 0",
		"broken HTTPScaledObject Stuck:Unschedulable 0/1 1 0",
		`worker ScaledObject Awake 2/2 - - - - always always 39\.5/1$`,
	}
	waitFor(rows...)
	assert.Equal(t, 1, strings.Count(watch.String(), "NAME"), "a watch prints only what changes")

	t.Run("as a kubectl plugin", func(t *testing.T) {
		plugins := t.TempDir()
		require.NoError(t, os.Symlink(program, filepath.Join(plugins, "kubectl-rouse")))
		kubectl := env.Command(t.Context(), "kubectl", "rouse", "status", "-n", env.Namespace)
		kubectl.Env = append(kubectl.Env, "PATH="+plugins+string(os.PathListSeparator)+os.Getenv("PATH"))
		out, err := kubectl.CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.NoError(t, statusHas(string(out), "idle HTTPScaledObject Asleep", "worker ScaledObject Awake"))
	})

	t.Run("in all namespaces, as JSON", func(t *testing.T) {
		env := env.For(t)
		env.Eventually("the held requests", func() error {
			out, _ := env.CLI("status", "-A", "-o", "json")
			var status inspect.Status
			if err := json.Unmarshal([]byte(out), &status); err != nil {
				return errors.New(out)
			}
			for _, item := range status.Items {
				if item.Namespace == env.Namespace && item.Name == "slow" && item.Traffic != nil && item.Held == 2 {
					return nil
				}
			}
			return fmt.Errorf("not there; warnings: %q", status.Warnings)
		})
	})

	t.Run("with few rights", func(t *testing.T) {
		env := env.For(t)
		for _, command := range []string{"status", "doctor"} {
			out, code := env.CLI(command, "-n", env.Namespace, "--as", "nobody")
			assert.Equal(t, 1, code)
			assert.Regexp(t, `^rouse: .*"nobody" cannot list resource "httpscaledobjects".*\n$`, out)
		}
		env.Apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: viewer}, rules: [{apiGroups: ["*"], resources: [httpscaledobjects, interceptorroutes,
  scaledobjects, horizontalpodautoscalers, deployments, statefulsets, services, endpointslices], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: viewer},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: viewer}, subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: viewer}]}`)
		env.Eventually("a table without live numbers", func() error {
			out, _ := env.CLI("status", "-n", env.Namespace, "--as", "viewer")
			return statusHas(out, "Warning: no live numbers: .*services/proxy", "broken HTTPScaledObject Stuck:Unschedulable 0/1 - -")
		})
		report := doctorWait(env, []doctorSays{{"Cluster", inspect.Skipped, "KEDA's operator"}, {"/idle", inspect.OK, "asleep"}}, "idle", "--as", "viewer")
		assert.NoError(t, report.Err())

		env.Kubectl("create", "role", "rouse-status", "--verb=get", "--resource=services/proxy", "--resource-name="+harness.Operator+":metrics")
		env.Kubectl("create", "rolebinding", "rouse-status", "--role=rouse-status", "--user=viewer")
		env.Eventually("live numbers with the documented role", func() error {
			out, _ := env.CLI("status", "-n", env.Namespace, "--as", "viewer")
			return statusHas(out, "broken HTTPScaledObject Stuck:Unschedulable 0/1 1 0")
		})
	})

	env.Delete("HTTPScaledObject", "idle")
	waitFor("idle HTTPScaledObject Deleted")
}
