package local_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience, poll = 2 * time.Minute, 10 * time.Millisecond

// binary is the real rouse, and testApp this test program in the role of serveApp.
var binary, testApp string

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "app" {
		log.Fatal(serveApp(os.Args[2:]))
	}
	dir, err := os.MkdirTemp("", "rouse")
	if err != nil {
		log.Fatal(err)
	}
	binary = filepath.Join(dir, "rouse")
	if testApp, err = os.Executable(); err != nil {
		log.Fatal(err)
	}
	build := exec.CommandContext(context.Background(), "go", "build", "-o", binary, "../../cmd/rouse")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		log.Fatalf("%v: %s", err, output)
	}
	m.Run()
	_ = os.RemoveAll(dir)
}

// serveApp answers with its process ID, on the given address or else on $PORT.
// A request with ?until=FILE is answered once that file exists.
func serveApp(args []string) error {
	address := append(args, "127.0.0.1:"+os.Getenv("PORT"))[0]
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return err
	}
	listened := time.Now().Format(time.RFC3339Nano)
	var inFlight atomic.Int64
	server := &http.Server{ReadHeaderTimeout: patience, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-In-Flight", strconv.FormatInt(inFlight.Add(1), 10))
		defer inFlight.Add(-1)
		w.Header().Set("X-Listened", listened)
		w.Header().Set("X-Proto", r.Proto)
		if file := r.FormValue("until"); file != "" {
			fmt.Println("app: holding a request")
			for _, err := os.Stat(file); err != nil; _, err = os.Stat(file) {
				time.Sleep(poll)
			}
		}
		_, _ = fmt.Fprint(w, os.Getpid())
	})
	return server.Serve(listener)
}

// running is a `rouse run` that has opened its ports.
type running struct {
	t                 testing.TB
	cmd               *exec.Cmd
	log, proxy, admin string
}

func run(t testing.TB, args ...string) *running {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	defer output.Close()
	r := &running{t: t, log: output.Name()}
	r.cmd = exec.CommandContext(t.Context(), binary, append([]string{"run", "--listen", "127.0.0.1:0"}, args...)...)
	r.cmd.Stdout, r.cmd.Stderr = output, output
	require.NoError(t, r.cmd.Start())
	t.Cleanup(func() {
		_ = r.cmd.Wait()
		if t.Failed() {
			t.Log(r.output())
		}
	})
	addresses := r.await(`(http://\S+) .*(http://\S+)/metrics`)
	r.proxy, r.admin = addresses[1], addresses[2]
	return r
}

func (r *running) output() string {
	text, _ := os.ReadFile(r.log)
	return string(text)
}

// await waits for a pattern in the output, and returns its groups.
func (r *running) await(pattern string) []string {
	r.t.Helper()
	re := regexp.MustCompile(pattern)
	require.Eventually(r.t, func() bool { return re.MatchString(r.output()) }, patience, poll, pattern)
	return re.FindStringSubmatch(r.output())
}

func (r *running) awaitHolding(n int) {
	r.t.Helper()
	require.Eventually(r.t, func() bool { return strings.Count(r.output(), "app: holding") >= n }, patience, poll)
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (a answer) pid() int {
	pid, _ := strconv.Atoi(a.body)
	return pid
}

// fetch may be called from any goroutine.
func (r *running) fetch(url, host string) answer {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	request.Host, request.Close = host, true
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	assert.NoError(r.t, err)
	return answer{response.StatusCode, response.Header, string(body)}
}

func (r *running) get(host string) answer { return r.fetch(r.proxy, host) }

// hold sends requests that the app answers only when release is called, which returns the answers.
func (r *running) hold(host string, n int) (release func() []answer) {
	file, answers := filepath.Join(r.t.TempDir(), "release"), make(chan answer, n)
	for range n {
		go func() { answers <- r.fetch(r.proxy+"/?until="+file, host) }()
	}
	return func() (all []answer) {
		require.NoError(r.t, os.WriteFile(file, nil, 0o600))
		for range n {
			a := <-answers
			assert.Equal(r.t, http.StatusOK, a.status, a.body)
			all = append(all, a)
		}
		return all
	}
}

func awaitGone(t *testing.T, pid int) {
	t.Helper()
	require.Positive(t, pid)
	require.Eventually(t, func() bool { return syscall.Kill(pid, 0) != nil }, patience, poll, "process %d lives on", pid)
}

func manifest(t *testing.T, documents ...string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "routes.yaml")
	require.NoError(t, os.WriteFile(file, []byte(strings.Join(documents, "\n---\n")), 0o600))
	return file
}

// scaledObject is a route from the host NAME to the Service NAME. more is further fields of its spec.
func scaledObject(name, more string) string {
	return fmt.Sprintf(`apiVersion: http.keda.sh/v1alpha1
kind: HTTPScaledObject
metadata: {name: %[1]s}
spec: {hosts: [%[1]s], scaleTargetRef: {name: %[1]s, service: %[1]s, port: 80}, %[2]s}`, name, more)
}

func appFlag(service string) string { return fmt.Sprintf("--app=%s='%s' app", service, testApp) }
