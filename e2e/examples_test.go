//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

// examplesNodeIP is where pods reach a server of the test.
const examplesNodeIP = "10.244.0.1"

// example is one file of examples/ in a running installation.
type example struct {
	*harness.Env

	t     *testing.T
	rouse *harness.Rouse
	text  string
}

var exampleProofs = map[string]func(example){
	"httpscaledobject.yaml": proveHTTPScaledObject,
	"interceptorroute.yaml": proveInterceptorRoute,
	"kafka.yaml":            proveKafka,
	"prometheus.yaml":       provePrometheus,
	"cpu.yaml":              proveCPU,
	"cron.yaml":             proveCron,
	"pipeline.yaml":         provePipeline,
}

func TestExamples(t *testing.T) {
	env := harness.New(t)
	rouse := env.Install()
	files, err := filepath.Glob(harness.Path("examples", "*.yaml"))
	require.NoError(t, err)
	require.Len(t, files, len(exampleProofs))
	for _, file := range files {
		subtest(t, env, filepath.Base(file), func(t *testing.T, env *harness.Env) {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			require.Contains(t, exampleProofs, filepath.Base(file))
			exampleProofs[filepath.Base(file)](example{env, t, rouse, string(text)})
		})
	}
}

// apply applies the example with this installation's address, short cooldowns, and the given pairs of old and new text.
func (e example) apply(edits ...string) {
	for pair := range slices.Chunk(edits, 2) {
		require.Contains(e.t, e.text, pair[0])
	}
	edits = append(edits,
		"rouse-external-scaler.rouse:9090", e.rouse.ScalerAddress,
		"scaledownPeriod: 300", "scaledownPeriod: 5",
		"cooldownPeriod: 300", "cooldownPeriod: 5")
	e.Apply(strings.NewReplacer(edits...).Replace(e.text))
}

func (e example) waitWanted(deployment string, replicas int) {
	e.WaitField("Deployment", deployment, ".spec.replicas", fmt.Sprint(replicas))
}

func (e example) stays(deployment string, replicas int, period time.Duration) {
	e.Consistently(period, fmt.Sprintf("%s keeps %d replicas", deployment, replicas), e.FieldIs("Deployment", deployment, ".spec.replicas", fmt.Sprint(replicas)))
}

// wake checks that the app is asleep and that one request wakes it.
func (e example) wake(app string) {
	require.Zero(e.t, e.Replicas(app))
	require.True(e.t, e.rouse.WaitOK(app+".example.com", "/").Cold)
}

func proveHTTPScaledObject(e example) {
	e.Deploy(harness.App{Name: "shop"})
	e.apply()
	operatorWaitReady(e.Env, "shop")
	e.wake("shop")
	e.waitWanted("shop", 0)
}

func proveInterceptorRoute(e example) {
	e.Deploy(harness.App{Name: "blog"})
	e.apply()
	e.WaitCondition(kindInterceptorRoute, "blog", "Ready", "True", "")
	require.Equal(e.t, "asleep", e.rouse.WaitOK("blog.example.com", "/healthz").Body)
	e.wake("blog")
	e.waitWanted("blog", 0)
}

func proveKafka(e example) {
	kafka := startKafka(e.t, e.Env, map[string]string{"orders": "orders"})
	e.Deploy(harness.App{Name: "orders"})
	e.apply("kafka.kafka:9092", kafka.Addr())
	operatorWaitReady(e.Env, "orders")
	require.Zero(e.t, e.Replicas("orders"))

	kafka.setLags(e.t, map[string]int64{"orders": 250})
	e.waitWanted("orders", 3)
	e.stays("orders", 3, 12*time.Second)
	kafka.setLags(e.t, map[string]int64{"orders": 0})
	e.WaitAsleep("orders")

	e.wake("orders")
	traffic := e.rouse.Send(harness.Load{Host: "orders.example.com", Pause: time.Second})
	e.Consistently(22*time.Second, "requests alone keep it awake", func() error {
		if e.Replicas("orders") == 0 {
			return errors.New("it sleeps")
		}
		return nil
	})
	require.Empty(e.t, traffic.Stop().Failed)
	e.waitWanted("orders", 0)
}

func provePrometheus(e example) {
	e.NeedsNode("KEDA must reach a Prometheus beside the test")
	registry := prometheus.NewRegistry()
	queue := promauto.With(registry).NewGauge(prometheus.GaugeOpts{Name: "inference_queue_length"})
	threads := promauto.With(registry).NewGauge(prometheus.GaugeOpts{Name: "inference_active_threads"})
	address := e.startPrometheus(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	e.Deploy(harness.App{Name: "inference"})
	e.apply("prometheus.monitoring:9090", address)
	operatorWaitReady(e.Env, "inference")
	require.Zero(e.t, e.Replicas("inference"))

	queue.Set(20)
	threads.Set(4)
	e.waitWanted("inference", 2)
	// Without the example's behaviour, the HPA could not go past 4 in one step.
	threads.Set(20)
	e.Eventually("it grows", func() error {
		if e.Replicas("inference") == 2 {
			return errors.New("it has 2 replicas")
		}
		return nil
	})
	require.Equal(e.t, 5, e.Replicas("inference"))

	queue.Set(1)
	threads.Set(1)
	e.WaitField("HorizontalPodAutoscaler", "keda-hpa-inference", `.status.conditions[?(@.type=="AbleToScale")].reason`, "ScaleDownStabilized")
	require.Equal(e.t, 5, e.Replicas("inference"))
	require.Equal(e.t, "1800", e.Field("HorizontalPodAutoscaler", "keda-hpa-inference", ".spec.behavior.scaleDown.stabilizationWindowSeconds"))
}

// startPrometheus starts a real Prometheus that scrapes the handler, and returns its address.
func (e example) startPrometheus(metrics http.Handler) string {
	target := httptest.NewServer(metrics)
	e.t.Cleanup(target.Close)
	dir := e.t.TempDir()
	config := filepath.Join(dir, "prometheus.yml")
	require.NoError(e.t, os.WriteFile(config, fmt.Appendf(nil,
		"{global: {scrape_interval: 1s}, scrape_configs: [{job_name: inference, static_configs: [{targets: [%q]}]}]}", target.Listener.Addr()), 0o600))

	free, err := net.Listen("tcp", examplesNodeIP+":0")
	require.NoError(e.t, err)
	require.NoError(e.t, free.Close())
	address := free.Addr().String()
	e.Start("prometheus", "--config.file="+config, "--storage.tsdb.path="+dir, "--web.listen-address="+address)
	e.ConnectTo(address).WaitOK(address, "/-/ready")
	return address
}

func proveCPU(e example) {
	e.Deploy(harness.App{Name: "render"})
	e.apply("max: 4", "max: 2")
	operatorWaitReady(e.Env, "render")
	e.wake("render")

	// One client is a hundredth of the HTTP target, so only CPU can ask for more.
	traffic := e.rouse.Send(harness.Load{Host: "render.example.com", Target: "/?burn=20ms", Pause: 300 * time.Millisecond})
	e.waitWanted("render", 2)
	require.Empty(e.t, traffic.Stop().Failed)
	e.waitWanted("render", 0)
}

func proveCron(e example) {
	hours := func(from, to time.Duration) {
		at := func(offset time.Duration) string { return time.Now().UTC().Add(offset).Format("4 15 * * *") }
		e.apply("Europe/Berlin", "Etc/UTC", "30 7 * * 1-5", at(from), "30 18 * * 1-5", at(to))
	}
	e.Deploy(harness.App{Name: "reports"})
	hours(2*time.Hour, 3*time.Hour)
	operatorWaitReady(e.Env, "reports")

	hours(-time.Hour, time.Hour)
	e.WaitReplicas("reports", 1)
	e.stays("reports", 1, 20*time.Second)

	hours(2*time.Hour, 3*time.Hour)
	e.WaitAsleep("reports")
	e.wake("reports")

	e.apply()
	operatorWaitReady(e.Env, "reports")
}

func provePipeline(e example) {
	kafka := startKafka(e.t, e.Env, map[string]string{"uploads": "resize", "resized": "publish"})
	stages := []string{"upload", "resize", "publish"}
	for _, stage := range stages {
		e.Deploy(harness.App{Name: stage})
	}
	e.apply("kafka.kafka:9092", kafka.Addr())
	operatorWaitReady(e.Env, "upload")
	require.Equal(e.t, "apps/v1/Deployment/upload", e.Field(kindHTTPScaledObject, "upload", ".status.targetWorkload"))
	for _, stage := range stages {
		e.WaitField(kindScaledObject, stage, `.status.conditions[?(@.type=="Active")].status`, "False")
		require.Zero(e.t, e.Replicas(stage))
	}

	e.wake("upload")
	traffic := e.rouse.Send(harness.Load{Host: "upload.example.com", Pause: time.Second})
	for _, stage := range stages {
		e.WaitReplicas(stage, 1)
	}
	kafka.setLags(e.t, map[string]int64{"resized": 200})
	traffic.Stop()
	e.waitWanted("upload", 0)
	e.waitWanted("resize", 0)
	e.waitWanted("publish", 2)
	kafka.setLags(e.t, map[string]int64{"resized": 0})
	e.waitWanted("publish", 0)
}
