package local_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const coldStart = "X-Keda-Http-Cold-Start"

func TestRequestWakesAndIdlenessStops(t *testing.T) {
	t.Parallel()
	r := run(t, "--idle", "300ms", "--", testApp, "app", "127.0.0.1:$PORT")
	require.Eventually(t, func() bool { return r.fetch(r.admin+"/readyz", "").status == http.StatusOK }, patience, poll)
	assert.Equal(t, http.StatusOK, r.fetch(r.admin+"/livez", "").status)
	assert.NotContains(t, r.output(), "waking")

	first := r.get("any")
	assert.Equal(t, "true", first.header.Get(coldStart))
	r.await(`app woke in \d`)
	r.await(`app is asleep after \d`)
	awaitGone(t, first.pid())

	second := r.get("any")
	assert.Equal(t, http.StatusOK, second.status)
	assert.NotEqual(t, first.pid(), second.pid())
	assert.Contains(t, r.fetch(r.admin+"/metrics", "").body, "interceptor_request_count_total{")
}

func TestOpenRequestKeepsTheAppAwake(t *testing.T) {
	t.Parallel()
	r := run(t, "--idle", "50ms", "--", testApp, "app")
	release := r.hold("any", 1)
	r.awaitHolding(1)
	time.Sleep(time.Second)
	warm := r.get("any")
	assert.Equal(t, release()[0].pid(), warm.pid())
}

func TestRequestsThatRaceWithSleepAreServed(t *testing.T) {
	t.Parallel()
	r := run(t, "--idle", "1ms", "--", testApp, "app")
	for i := range 15 {
		require.Equal(t, http.StatusOK, r.get("any").status)
		time.Sleep(time.Duration(i) * 25 * time.Millisecond)
	}
}

func TestBurstStartsEveryProcessInOneStep(t *testing.T) {
	t.Parallel()
	// The app starts only when the whole burst is waiting, however slowly that arrives.
	gate := filepath.Join(t.TempDir(), "gate")
	r := run(t, "--max", "4", "--target", "2", "--", "sh", "-c", `until [ -e "$1" ]; do sleep 0.01; done; exec "$0" app`, testApp, gate)
	release := r.hold("any", 20)
	require.Eventually(t, func() bool { return strings.Contains(r.fetch(r.admin+"/queue", "").body, `"Concurrency":20`) }, patience, poll)
	require.NoError(t, os.WriteFile(gate, nil, 0o600))
	assert.Equal(t, "4", r.await(`scaling from 1 to (\d+) processes`)[1])

	pids := map[int]bool{}
	release()
	require.Eventually(t, func() bool { pids[r.get("any").pid()] = true; return len(pids) == 4 }, patience, poll)
}

func TestFailingCommandGives502AndIsTriedAgain(t *testing.T) {
	t.Parallel()
	for reason, command := range map[string][]string{
		"executable file not found": {"no-such-command-anywhere"},
		"exit status 3":             {"sh", "-c", "exit 3"},
		"exit status 0":             {"true"},
	} {
		r := run(t, append([]string{"--"}, command...)...)
		for range 2 {
			got := r.get("any")
			assert.Equal(t, http.StatusBadGateway, got.status)
			assert.Equal(t, "command-failed", got.header.Get("X-Rouse-Reason"))
		}
		r.await("app failed before it listened on .PORT: .*" + reason)
	}

	fixed := filepath.Join(t.TempDir(), "fixed")
	r := run(t, "--", "sh", "-c", `[ -e "$1" ] && exec "$0" app`, testApp, fixed)
	require.Equal(t, http.StatusBadGateway, r.get("any").status)
	require.NoError(t, os.WriteFile(fixed, nil, 0o600))
	assert.Equal(t, http.StatusOK, r.get("any").status)
}

func TestCrashedProcessIsReplaced(t *testing.T) {
	t.Parallel()
	r := run(t, "--", testApp, "app")
	first := r.get("any")
	require.Positive(t, first.pid())
	require.NoError(t, syscall.Kill(first.pid(), syscall.SIGKILL))
	awaitGone(t, first.pid())
	assert.Equal(t, http.StatusOK, r.get("any").status)
	r.await("app ended by itself: signal: killed")
}

func TestNoDescendantOutlivesRouse(t *testing.T) {
	t.Parallel()
	// Under nohup rouse would inherit an ignored SIGHUP. A handled one is not inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	for _, end := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		r := run(t, "--", "sh", "-c", `(sleep 600 & echo "grandchild $!."); "$0" app; true`, testApp)
		app := r.get("any").pid()
		grandchild, _ := strconv.Atoi(r.await(`grandchild (\d+)\.`)[1])
		require.NoError(t, r.cmd.Process.Signal(end))
		awaitGone(t, app)
		awaitGone(t, grandchild)
	}
}

func TestStopLetsOpenRequestsFinish(t *testing.T) {
	t.Parallel()
	r := run(t, "--drain-timeout", "0", "--", testApp, "app")
	release := r.hold("any", 1)
	r.awaitHolding(1)
	require.NoError(t, r.cmd.Process.Signal(syscall.SIGTERM))
	require.Eventually(t, func() bool { return r.fetch(r.admin+"/readyz", "").status != http.StatusOK }, patience, poll)
	app := release()[0].pid()
	require.NoError(t, r.cmd.Wait())
	assert.Error(t, syscall.Kill(app, 0), "rouse exits only after its children")
}

func TestAppMayListenOnIPv6AndSpeakH2C(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "[::1]:0")
	address := "127.0.0.1:${PORT}"
	if err == nil {
		address = "[::1]:${PORT}"
		require.NoError(t, listener.Close())
	}
	assert.Equal(t, "HTTP/2.0", run(t, "--h2c", "--", testApp, "app", address).get("any").header.Get("X-Proto"))
}

func TestManifestsRouteAndWakeTogether(t *testing.T) {
	t.Parallel()
	r := run(t, "-f", manifest(t,
		scaledObject("front", "dependsOn: [{name: back, wait: true}]"), scaledObject("back", ""),
		scaledObject("other", ""), scaledObject("always", "replicas: {min: 1}"), scaledObject("absent", ""),
	), appFlag("front"), appFlag("default/back"), appFlag("other"), appFlag("always"))
	r.await("always woke")

	assert.Equal(t, http.StatusNotFound, r.get("unknown").status)
	assert.Equal(t, http.StatusBadGateway, r.get("absent").status)
	front, back := r.get("front"), r.get("back")
	assert.Equal(t, "true", front.header.Get(coldStart))
	assert.Equal(t, "false", back.header.Get(coldStart))
	assert.NotEqual(t, front.pid(), back.pid())
	assert.NotContains(t, r.output(), "other is waking")
}

func TestCapHoldsTheExcessForNewProcesses(t *testing.T) {
	t.Parallel()
	r := run(t, "-f", manifest(t, scaledObject("model", "maxConcurrencyPerPod: 2, replicas: {max: 1}")), appFlag("model"), "--max=3", "--target=2")
	release := r.hold("model", 9)
	r.awaitHolding(6)
	pids := map[int]bool{}
	for _, a := range release() {
		pids[a.pid()] = true
		assert.Contains(t, []string{"1", "2"}, a.header.Get("X-In-Flight"))
	}
	assert.Len(t, pids, 3)
}

func TestFallbackWakesWithItsRoute(t *testing.T) {
	t.Parallel()
	r := run(t, "-f", manifest(t, scaledObject("slow", "coldStartTimeoutFailoverRef: {service: spare, port: 80, timeoutSeconds: 1}")),
		"--app=slow=sleep 600", appFlag("spare"))
	assert.Equal(t, http.StatusOK, r.get("slow").status)
}

func TestExampleShowsTheWaitingPage(t *testing.T) {
	t.Parallel()
	r := run(t, "-f", "../../examples/hello/route.yaml", "--app=hello=sleep 600")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, r.proxy, nil)
	require.NoError(t, err)
	request.Header = http.Header{"Accept": {"text/html"}, "Sec-Fetch-Mode": {"navigate"}, "Sec-Fetch-Dest": {"document"}}
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
	assert.Contains(t, response.Header.Get("Content-Type"), "text/html")
}

func TestMistakesAreNamedAtStart(t *testing.T) {
	t.Parallel()
	good := manifest(t, scaledObject("shop", ""))
	for want, args := range map[string][]string{
		"say what to run":      {},
		"--max must":           {"--max=0", "--", "true"},
		"--idle":               {"--idle=5", "--", "true"},
		"--listen must":        {"--listen=8080", "--", "true"},
		"not both":             {"-f", good, "--", "true"},
		"--app shop='COMMAND'": {"-f", good},
		"choose from shop":     {"-f", good, "--app=shpo=true"},
		"SERVICE='COMMAND'":    {"-f", good, "--app=shop"},
		"given twice":          {"-f", good, "--app=shop=a", "--app=shop=b"},
		"spec.replicas":        {"-f", manifest(t, scaledObject("shop", "replicas: {min: 3, max: 1}")), "--app=shop=true"},
		"no HTTPScaledObject":  {"-f", manifest(t, "{apiVersion: v1, kind: Namespace, metadata: {name: x}}"), "--app=shop=true"},
	} {
		output, err := exec.CommandContext(t.Context(), binary, append([]string{"run"}, args...)...).CombinedOutput()
		require.Error(t, err, fmt.Sprint(args))
		assert.Contains(t, string(output), want)
	}
}

// BenchmarkWake reports the whole cold request, and the part of it after the app's listen.
func BenchmarkWake(b *testing.B) {
	var whole, afterListen time.Duration
	for b.Loop() {
		r := run(b, "--", testApp, "app")
		began := time.Now()
		got := r.get("any")
		listened, err := time.Parse(time.RFC3339Nano, got.header.Get("X-Listened"))
		require.NoError(b, err)
		whole, afterListen = whole+time.Since(began), afterListen+time.Since(listened)
		require.NoError(b, r.cmd.Process.Kill())
	}
	b.ReportMetric(float64(whole)/float64(b.N), "ns/op")
	b.ReportMetric(afterListen.Seconds()*1000/float64(b.N), "ms/listen-to-answer")
}
