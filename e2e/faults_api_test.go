//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/e2e/harness"
)

// faultyAPI stands between one interceptor and the API server.
type faultyAPI struct {
	server     *httptest.Server
	kubeconfig string
	// While slow, lists of EndpointSlices hang. While away, connections are dropped.
	slow, away atomic.Bool
}

func newFaultyAPI(t *testing.T, env *harness.Env) *faultyAPI {
	t.Helper()
	target, err := url.Parse(env.Config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval = -1
	proxy.Transport, err = rest.TransportFor(env.Config)
	require.NoError(t, err)

	api := &faultyAPI{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	api.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for api.slow.Load() && strings.HasSuffix(r.URL.Path, "/endpointslices") && r.Context().Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
		if api.away.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(api.server.Close)
	require.NoError(t, os.WriteFile(api.kubeconfig, fmt.Appendf(nil,
		`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, api.server.URL), 0o600))
	return api
}

func faultFreePort(t *testing.T) string {
	t.Helper()
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	return port
}

// A slow start, and then a minute's outage. The interceptor runs from a kubeconfig, with no operator.
func TestInterceptorOutlastsASlowAndAbsentAPIServer(t *testing.T) {
	env := harness.New(t)
	env.NeedsNode("an interceptor beside the test dials pods")
	faultApp(env, harness.App{Name: "busy", Replicas: 1})
	env.Apply(faultRoute("old", "busy", ""))
	api := newFaultyAPI(t, env)
	api.slow.Store(true)
	proxyPort, adminPort := faultFreePort(t), faultFreePort(t)
	env.Start(env.Binary("./cmd/rouse"), "interceptor", "--kubeconfig", api.kubeconfig, "--watch-namespace", env.Namespace,
		"--bind-address=127.0.0.1", "--proxy-port", proxyPort, "--admin-port", adminPort, "--no-metrics", "--shutdown-delay=0s")

	admin, client := env.ConnectTo("127.0.0.1:"+adminPort), env.ConnectTo("127.0.0.1:"+proxyPort)
	admin.WaitOK("admin", "/livez")
	early := client.GetLater("busy.test", "/")
	env.Consistently(3*time.Second, "the interceptor to be unready", func() error {
		if status := admin.Get("admin", "/readyz").Status; status != http.StatusServiceUnavailable {
			return fmt.Errorf("status %d", status)
		}
		return nil
	})
	api.slow.Store(false)
	require.NoError(t, (<-early).Check(), "even a request that came too soon finds its route")
	admin.WaitOK("admin", "/readyz")

	load := startFaultLoad(env, client, "busy")
	api.away.Store(true)
	api.server.CloseClientConnections()
	env.Delete("InterceptorRoute", "old")
	env.Apply(faultRoute("new", "busy", ""))
	env.Patch("Deployment", "busy", "spec: {replicas: 2}")
	env.Consistently(time.Minute, "what is known to be served", func() error {
		return errors.Join(admin.Get("admin", "/readyz").Check(), client.Get("old.test", "/").Check())
	})
	assert.Len(t, load.traffic.Report().Pods, 1)

	api.away.Store(false)
	client.WaitOK("new.test", "/")
	faultWaitReason(env, client, "old.test", "no-route")
	env.WaitRollout("busy")
	for _, pod := range env.Pods("app=busy") {
		load.reaches(pod.Name)
	}
	load.verify(0)
}

// TestClusterWideFaults gathers what needs the cluster to itself.
func TestClusterWideFaults(t *testing.T) {
	env, other := harness.Serial(t), harness.Serial(t)
	other.Deploy(harness.App{Name: "intruder", Replicas: 1})
	faultApp(env, harness.App{Name: "busy", Replicas: 1})
	rouse := env.InstallClusterWide()
	load := startFaultLoad(env, rouse.Client, "busy")

	t.Run("route stored under a laxer CRD", func(t *testing.T) {
		env := env.For(t)
		env.Kubectl("patch", "crd", "interceptorroutes.http.keda.sh", "--type=json", "-p", `[{"op": "remove", "path":
			"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/timeouts/properties/request/x-kubernetes-validations"}]`)
		defer func() { assert.NoError(t, env.ApplyCRDs(t.Context())) }()
		env.Eventually("the laxer CRD", func() error { return env.TryApply(faultRoute("odd", "busy", `timeouts: {request: "30"}`)) })
		assert.Contains(t, env.WaitCondition("InterceptorRoute", "odd", "Ready", "False", "InvalidSpec").Message, "timeouts.request")

		faultApp(env, harness.App{Name: "later", Replicas: 1})
		rouse.WaitOK("later.test", "/")
	})

	t.Run("another namespace claims part of a host", func(t *testing.T) {
		env, other := env.For(t), other.For(t)
		other.Apply(`{apiVersion: http.keda.sh/v1beta1, kind: InterceptorRoute, metadata: {name: intruder}, spec: {
  target: {service: intruder, port: 8080}, scalingMetric: {concurrency: {targetValue: 1}},
  rules: [{hosts: [intruder.test]}, {hosts: [busy.test], paths: [{value: /login}]}]}}`)
		rouse.WaitOK("intruder.test", "/")
		other.WaitCondition("InterceptorRoute", "intruder", "Ready", "False", "HostConflict")
		assert.Contains(t, rouse.Get("busy.test", "/login").Pod, "busy")

		env.Patch("InterceptorRoute", "busy", fmt.Sprintf("metadata: {annotations: {%s: %s}}", v1beta1.ShareHostsAnnotation, other.Namespace))
		env.Eventually("the path to be shared", func() error {
			if pod := rouse.Get("busy.test", "/login").Pod; !strings.HasPrefix(pod, "intruder") {
				return fmt.Errorf("answered by %q", pod)
			}
			return nil
		})
	})

	t.Run("API server is killed", func(t *testing.T) {
		env := env.For(t)
		restart := env.StopAPIServer()
		env.WaitAnswers(load.traffic, 50)
		restart()
		env.Apply(faultRoute("healed", "busy", ""))
		rouse.WaitOK("healed.test", "/")
	})
	load.verify(0)
}
