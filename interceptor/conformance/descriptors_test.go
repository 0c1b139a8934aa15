package conformance

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"rouse.example/rouse/interceptor/gate"
)

const (
	descriptorLimit = 100
	// backendVariable makes the test's own program an engine with few descriptors, in front of that address.
	backendVariable = "CONFORMANCE_BACKEND"
)

// serveWithFewDescriptors prints its address, and runs until its input ends.
func serveWithFewDescriptors(t *testing.T, backend string) {
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: descriptorLimit, Max: descriptorLimit}))
	r := newRig(t, mode{})
	r.route("app")
	r.ready("app", gate.Backend{Address: backend})
	fmt.Println(r.address)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestRunningOutOfDescriptorsIsSurvived(t *testing.T) {
	if backend := os.Getenv(backendVariable); backend != "" {
		serveWithFewDescriptors(t, backend)
		return
	}
	t.Parallel()
	r := &rig{t: t}
	_, backend := r.serve("app", h1, echo)
	engine := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	engine.Env = append(os.Environ(), backendVariable+"="+backend.Address)
	input, err := engine.StdinPipe()
	require.NoError(t, err)
	output, err := engine.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, engine.Start())
	t.Cleanup(func() {
		input.Close()
		log, _ := io.ReadAll(output)
		require.NoError(t, engine.Wait(), "%s", log)
	})
	_, err = fmt.Fscanln(output, &r.address)
	require.NoError(t, err)

	awaitService := func(p protocol) {
		client := r.client(p)
		require.Eventually(t, func() bool { return <-post(client, r.url("/"), "") == http.StatusOK }, patience, 10*glance)
	}
	steady := r.dial()
	steady.send(request("POST /", chunked))
	steady.head()
	for _, opening := range []string{"", "GET / HTTP/1.1\r\n", http2.ClientPreface + "\x00\x00\x00\x04\x00\x00\x00\x00\x00"} {
		var flood []net.Conn
		for range 2 * descriptorLimit {
			if conn, err := net.Dial("tcp", r.address); err == nil {
				_, _ = io.WriteString(conn, opening)
				flood = append(flood, conn)
			}
		}
		steady.send(chunk("still here"))
		steady.expectChunks("still here")
		if strings.HasPrefix(opening, http2.ClientPreface) {
			awaitService(h1) // HTTP/2 connections get only a share
		}

		for _, conn := range flood {
			conn.Close()
		}
		awaitService(h1)
		awaitService(h2)
	}
}
