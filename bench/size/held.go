package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"rouse.example/rouse/e2e/harness"
)

const browserHeaders = "User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36\r\n" +
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8\r\nAccept-Encoding: gzip, br\r\nAccept-Language: en-GB,en;q=0.9\r\n"

// measureHeld holds requests for a sleeping app in a new interceptor, and then lists the app's pod.
func measureHeld(env *harness.Env, sizes []int) {
	var files syscall.Rlimit
	require.NoError(env.T, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	backend := startBackend(env.T)

	var results table
	defer results.print()
	for i, n := range sizes {
		label := fmt.Sprint(n)
		// An interceptor keeps the rest of its descriptors for other clients and for backends.
		if most := int(min(files.Cur, 1<<30)) / 3; n > most {
			n, label = most, fmt.Sprintf("%d, not %d: ulimit -n is %d", most, n, files.Cur)
		}
		results.add("Held requests", label)
		holdAndWake(env, &results, appName(i), n, backend)
	}
}

func holdAndWake(env *harness.Env, results *table, name string, n int, backend int32) {
	env.Apply(service(name) + "\n---\n" + interceptorRoute(name, name))
	p, began, stop := startBeside(env, nil, "interceptor", "--watch-namespace", env.Namespace,
		"--max-pending-requests=0", fmt.Sprint("--max-held-requests=", n))
	defer stop()
	timeUntil(env, began, "the interceptor", func() bool { return p.answers(9090, "admin", "/readyz") })
	admin := env.ConnectTo(p.ip + ":9090")
	before := p.resident()

	clients, waiting := errgroup.WithContext(env.T.Context())
	for i := range n {
		// One address has too few ports for all of them.
		conn, err := new(net.Dialer).DialContext(env.T.Context(), "tcp", fmt.Sprintf("127.0.0.%d:8080", 1+i/10_000))
		require.NoError(env.T, err)
		defer conn.Close()
		_, err = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: "+name+".test\r\n"+browserHeaders+"\r\n")
		require.NoError(env.T, err)
		reader := bufio.NewReaderSize(conn, 512)
		clients.Go(func() error { return readOK(reader) })
	}
	env.Eventually("every request to be held", func() error {
		require.NoError(env.T, context.Cause(waiting))
		if queue := admin.Get("admin", "/queue").Body; !strings.Contains(queue, fmt.Sprintf(`"Concurrency":%d,`, n)) {
			return fmt.Errorf("the queue is %s", queue)
		}
		return nil
	})
	time.Sleep(time.Second) // a held request begins to watch its client after a moment
	results.add("memory for each", kibibytes((p.resident()-before)/n))

	listed, cpu := object(env, slice(name, backend)), p.cpu()
	began = time.Now()
	require.NoError(env.T, env.Client.Create(env.T.Context(), listed))
	require.NoError(env.T, clients.Wait())
	results.add("all served after the pod is listed", short(time.Since(began)))
	results.add("interceptor's CPU for that", short(p.cpu()-cpu))
	results.add("peak memory for each", kibibytes((p.peak()-before)/n))
}

func readOK(reader *bufio.Reader) error {
	response, err := http.ReadResponse(reader, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s (%s)", response.Status, response.Header.Get("X-Rouse-Reason"))
	}
	return nil
}
