//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rouse.example/rouse/e2e/harness"
)

// faultLoad is steady, numbered GETs and POSTs for one app.
type faultLoad struct {
	env        *harness.Env
	traffic    *harness.Traffic
	deliveries *harness.Deliveries
}

const faultClients = 4

func startFaultLoad(env *harness.Env, client *harness.Client, app string) *faultLoad {
	env.T.Helper()
	client.WaitOK(app+".test", "/")
	l := &faultLoad{env: env, deliveries: env.CountDeliveries(app)}
	l.traffic = client.Send(harness.Load{Host: app + ".test", Clients: faultClients, Pause: 50 * time.Millisecond, Posts: true})
	l.flows()
	return l
}

func (l *faultLoad) flows() {
	l.env.T.Helper()
	l.env.WaitAnswers(l.traffic, 50)
}

// reaches waits until a pod has answered once more.
func (l *faultLoad) reaches(pod string) {
	l.env.T.Helper()
	before := l.traffic.Report().Pods[pod]
	l.env.Eventually("an answer from "+pod, func() error {
		if l.traffic.Report().Pods[pod] == before {
			return errors.New("none yet")
		}
		return nil
	})
}

// verify ends the load. No GET may have failed and no POST may have arrived twice. Up to
// lostPosts POSTs may have failed, each because its pod closed a connection that it was written to.
func (l *faultLoad) verify(lostPosts int) {
	t := l.env.T
	t.Helper()
	l.flows()
	report := l.traffic.Stop()
	t.Logf("%d answered, %d failed", len(report.Answered), len(report.Failed))
	assert.LessOrEqual(t, len(report.Failed), lostPosts, "failed: %v", report.Failed)
	for id, err := range report.Failed {
		assert.True(t, strings.HasPrefix(id, "POST") && strings.Contains(err.Error(), "backend-closed"), "%s: %v", id, err)
	}
	assert.Empty(t, l.deliveries.Doubled(report, "POST"))
}

// faultApp deploys an app that has a route and stays at its number of replicas.
func faultApp(env *harness.Env, app harness.App) []corev1.Pod {
	env.T.Helper()
	env.Deploy(app)
	env.Apply(faultRoute(app.Name, app.Name, ""))
	env.WaitRollout(app.Name)
	return env.Pods("app=" + app.Name)
}

// faultRoute sends NAME.test to a Service, which nothing scales. more is further fields of the spec.
func faultRoute(name, service, more string) string {
	return fmt.Sprintf(`{apiVersion: http.keda.sh/v1beta1, kind: InterceptorRoute, metadata: {name: %[1]s},
  spec: {target: {service: %[2]s, port: 8080}, rules: [{hosts: [%[1]s.test]}], scalingMetric: {concurrency: {targetValue: 100}}, %[3]s}}`,
		name, service, more)
}

func faultWaitPods(env *harness.Env, selector string, n int) {
	env.T.Helper()
	env.Eventually(fmt.Sprint(n, " pods of ", selector), func() error {
		if got := len(env.Pods(selector)); got != n {
			return fmt.Errorf("there are %d", got)
		}
		return nil
	})
}

// faultStaysReady probes the control port, so that the kubelet does not notice what happens to the other.
func faultStaysReady(pod *corev1.PodSpec) {
	pod.Containers[0].ReadinessProbe.ProbeHandler = corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(8081)}}
}

func TestAppFaults(t *testing.T) {
	env := harness.New(t)
	env.Install()
	connect := func(env *harness.Env) *harness.Client { return env.Connect(harness.ProxyService, 8080) }

	rollout := func(app harness.App, lostPosts int) func(*testing.T, *harness.Env) {
		return func(_ *testing.T, env *harness.Env) {
			faultApp(env, app)
			load := startFaultLoad(env, connect(env), app.Name)
			env.Patch("Deployment", app.Name, "spec: {template: {metadata: {annotations: {version: two}}}}")
			env.WaitRollout(app.Name)
			load.flows()
			env.Patch("Deployment", app.Name, "spec: {replicas: 1}")
			faultWaitPods(env, "app="+app.Name, 1)
			load.verify(lostPosts)
		}
	}

	subtest(t, env, "rollout and scale-in", rollout(harness.App{Name: "gentle", Replicas: 2}, 0))
	subtest(t, env, "port closes at SIGTERM", rollout(harness.App{Name: "abrupt", Replicas: 2, CloseAtSIGTERM: true}, faultClients))

	subtest(t, env, "ready pod refuses connections", func(_ *testing.T, env *harness.Env) {
		pod := faultApp(env, harness.App{Name: "refusing", Replicas: 2, Edit: faultStaysReady})[0].Name
		load := startFaultLoad(env, connect(env), "refusing")
		load.reaches(pod)
		env.Control(pod, "close")
		load.flows()
		env.Control(pod, "open")
		load.reaches(pod)
		load.verify(faultClients)
	})

	subtest(t, env, "ready pod drops packets", func(t *testing.T, env *harness.Env) {
		env.NeedsNode("it changes the node's packet filter")
		pod := faultApp(env, harness.App{Name: "dropping", Replicas: 2, Edit: faultStaysReady})[0]
		load := startFaultLoad(env, connect(env), "dropping")
		load.reaches(pod.Name)
		restore := env.Firewall("-d", pod.Status.PodIP, "-p", "tcp", "--dport", "8080", "-j", "DROP")
		load.flows()
		// Requests that were already on their way to the pod must end without its help.
		before := load
		load = startFaultLoad(env, connect(env), "dropping")
		before.verify(faultClients)
		restore()
		load.reaches(pod.Name)
		load.verify(faultClients)
	})

	subtest(t, env, "only pod crashes", func(t *testing.T, env *harness.Env) {
		pod := faultApp(env, harness.App{Name: "crashing", Replicas: 1, StartDelay: time.Second})[0].Name
		load := startFaultLoad(env, connect(env), "crashing")
		env.Control(pod, "crash")
		env.WaitField("Pod", pod, ".status.containerStatuses[0].restartCount", "1")
		load.flows()
		assert.Positive(t, load.traffic.Report().Cold, "requests waited for the new container")

		env.Delete("Pod", pod)
		env.WaitGone("Pod", pod)
		load.verify(2 * faultClients)
	})

	subtest(t, env, "headless Service", func(t *testing.T, env *harness.Env) {
		env.Deploy(harness.App{Name: "headless", Service: "unused", Replicas: 1})
		env.Apply(`{apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None, selector: {app: headless}}}`)
		env.Apply(faultRoute("headless", "headless", ""))
		assert.Contains(t, connect(env).WaitOK("headless.test", "/").Pod, "headless")
	})

	subtest(t, env, "Service or port is missing", func(t *testing.T, env *harness.Env) {
		client := connect(env)
		env.Apply(faultRoute("late", "late", ""))
		faultWaitReason(env, client, "late.test", "service-not-found")
		env.Apply(`{apiVersion: v1, kind: Service, metadata: {name: late}, spec: {ports: [{port: 80}]}}`)
		faultWaitReason(env, client, "late.test", "port-not-found")
		env.Delete("Service", "late")
		env.Deploy(harness.App{Name: "late", Replicas: 1})
		assert.Contains(t, client.WaitOK("late.test", "/").Pod, "late")
	})
}

func faultWaitReason(env *harness.Env, client *harness.Client, host, reason string) (response harness.Response) {
	env.T.Helper()
	env.Eventually(host+" to answer "+reason, func() error {
		if response = client.Get(host, "/"); response.Reason != reason {
			return fmt.Errorf("got %d %q, error %w", response.Status, response.Reason, response.Err)
		}
		return nil
	})
	return response
}
