package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"rouse.example/rouse/e2e/harness"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/operator/scaler/externalscaler"
)

// wake is one of many. A stream beside KEDA's own tells rouse's time from KEDA's.
type wake struct {
	name                   string
	conn                   net.Conn
	history                *harness.History
	started                func() start
	pushes                 grpc.ServerStreamingClient[externalscaler.IsActiveResponse]
	sent, pushed, answered time.Time
	pushErr, answerErr     error
}

// manyWakes sends one request to each of n sleeping routes at the same moment.
func (b *bench) manyWakes(n int) {
	address := net.JoinHostPort(b.Pods(harness.OperatorPods)[0].Status.PodIP, "9090")
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(b.T, err)
	defer conn.Close()

	wakes := make([]*wake, n)
	for i := range wakes {
		w := &wake{name: fmt.Sprint("many-", i)}
		b.Deploy(harness.App{Name: w.name, CloseAtSIGTERM: true, ProbePeriod: 10})
		b.Route(w.name, "scaledownPeriod: 300\nscaledObject: {pollingInterval: 15}")
		w.history, w.started = b.WatchReplicas("Deployment", w.name), b.pods.expect(w.name)
		w.pushes, err = externalscaler.NewExternalScalerClient(conn).StreamIsActive(b.T.Context(), &externalscaler.ScaledObjectRef{
			Namespace: b.Namespace, Name: w.name, ScalerMetadata: map[string]string{keda.HTTPScaledObjectKey: w.name},
		})
		require.NoError(b.T, err)
		wakes[i] = w
	}
	for _, w := range wakes {
		b.waitIdle(w.name)
	}
	// The connections are open before, as an ingress's are. Dialling on a busy node would spread the requests over 0.3 s.
	for _, w := range wakes {
		w.conn, err = new(net.Dialer).DialContext(b.T.Context(), "tcp", b.rouse.Address)
		require.NoError(b.T, err)
		b.T.Cleanup(func() { _ = w.conn.Close() })
		require.NoError(b.T, w.conn.SetDeadline(time.Now().Add(harness.Patience)))
	}
	time.Sleep(5 * time.Second) // KEDA's rate limit recovers from the set-up.

	// Closing the connection ends the wait for a push that never comes.
	defer time.AfterFunc(harness.Patience, func() { _ = conn.Close() }).Stop()
	var running sync.WaitGroup
	for _, w := range wakes {
		running.Go(func() {
			_, w.pushErr = w.pushes.Recv()
			w.pushed = time.Now()
		})
	}
	for _, w := range wakes {
		w.sent = time.Now()
		_, w.answerErr = fmt.Fprintf(w.conn, "GET / HTTP/1.1\r\nHost: %s.test\r\n\r\n", w.name)
	}
	for _, w := range wakes {
		running.Go(func() {
			w.answerErr = errors.Join(w.answerErr, readOK(w.conn))
			w.answered = time.Now()
		})
	}
	running.Wait()

	metrics, err := b.PodGet(b.Pods(harness.InterceptorPods)[0].Name, 2223, "metrics")
	require.NoError(b.T, err)

	var t table
	defer t.print(fmt.Sprintf("%d wakes at once", n))
	for _, w := range wakes {
		if !assert.NoError(b.T, errors.Join(w.pushErr, w.answerErr), w.name) {
			t.note("FAILED: %s, which is left out above", w.name)
			continue
		}
		woken, pod := w.history.Wait(1, w.sent).At, w.started()
		// The controller manager has a rate limit too, and writes the slices under it.
		reachable := b.pods.reachable(pod)
		t.add("request until its answer", w.answered.Sub(w.sent))
		t.add("  rouse: request until the push", w.pushed.Sub(w.sent))
		t.add("  KEDA: then until replicas: 1", woken.Sub(w.pushed))
		t.add("  cluster: then until the pod's port answers", pod.answered.Sub(woken))
		t.add("  cluster: then until an EndpointSlice lists it", reachable.Sub(pod.answered))
		t.add("  rouse: then until the client has its answer", lag(reachable, w.answered))
		// The last stage includes the app's own time, on a node that is starting many pods. The wake began before its push.
		took, known := lastWake(metrics, w.name)
		require.True(b.T, known, "the interceptor has no wake time of %s", w.name)
		untilPod := min(lag(reachable, w.pushed.Add(took)), lag(reachable, w.answered))
		t.add("    of which until rouse has the pod, at most", untilPod)
		t.add("rouse adds, at most", w.pushed.Sub(w.sent)+untilPod)
		t.add("rouse adds, with the app's answer", w.pushed.Sub(w.sent)+lag(reachable, w.answered))
		t.add("rouse adds, with that and the wait for the slice", w.pushed.Sub(w.sent)+lag(pod.answered, w.answered))
	}
}

func readOK(conn net.Conn) error {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return harness.Response{Err: err, Status: response.StatusCode, Body: string(body)}.Check()
}

// lastWake returns how long an interceptor says that it waited for a route's pod.
func lastWake(metrics, route string) (took time.Duration, known bool) {
	sample := regexp.MustCompile(`(?m)^interceptor_last_wake_seconds\{.*route_name="` + route + `".*\} (\S+)$`).FindStringSubmatch(metrics)
	if sample == nil {
		return 0, false
	}
	took, err := time.ParseDuration(sample[1] + "s")
	return took, err == nil
}
