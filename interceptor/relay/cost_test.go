package relay

import (
	"io"
	"net"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/internal/route"
)

// These tests measure the whole process, so they do not run in parallel.

func skipUnderRaceDetector(t *testing.T) {
	t.Helper()
	info, _ := debug.ReadBuildInfo()
	for _, setting := range info.Settings {
		if setting.Key == "-race" {
			t.Skip("the race detector empties pools and enlarges stacks")
		}
	}
}

func TestPlainRequestAllocatesNothing(t *testing.T) {
	skipUnderRaceDetector(t)
	const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: keep-alive\r\n\r\n5\r\nhello\r\n0\r\n\r\n"
	for name, test := range map[string]struct{ request, response string }{
		"GET":           {get, hello},
		"POST":          {post(4096) + strings.Repeat("x", 4096), hello},
		"chunked":       {get, chunked},
		"large cookies": {headOfSize(20 << 10), hello},
	} {
		t.Run(name, func(t *testing.T) {
			f := &fixture{t: t, attempt: admit.Attempt{
				Replayable: true, HeaderTimeout: patience, AddToResponse: []route.Field{{Name: "X-Added", Value: "1"}},
			}}
			client, backend := f.start().exchange(get)
			backend.send(hello)
			client.response()

			request, response, scratch := []byte(test.request), []byte(test.response), make([]byte, 64<<10)
			const forwardedFields = len("X-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Host: a\r\nX-Forwarded-Proto: http\r\n")
			answerLength := len(strings.Replace(test.response, "Connection: keep-alive\r\n", "", 1) + "X-Added: 1\r\n")
			// The mean is rounded down, which forgives the odd request that is slow enough to be watched.
			assert.Zero(t, testing.AllocsPerRun(200, func() {
				_, _ = client.Write(request)
				_, _ = io.ReadFull(backend.tcp, scratch[:len(request)+forwardedFields])
				_, _ = backend.Write(response)
				if _, err := io.ReadFull(client.tcp, scratch[:answerLength]); err != nil {
					t.Fatal(err)
				}
			}))
		})
	}
}

func memoryInUse() int {
	runtime.GC()
	runtime.GC() // empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}

// The figures include the test's own end of each connection.
func TestWaitingConnectionsAreSmall(t *testing.T) {
	skipUnderRaceDetector(t)
	const count, budget = 300, 12 << 10
	for name, request := range map[string]string{"held": post(500) + strings.Repeat("x", 500), "idle": headOfSize(40 << 10)} {
		t.Run(name, func(t *testing.T) {
			var arrived sync.WaitGroup
			f := (&fixture{t: t, serve: func(exchange admit.Exchange) {
				arrived.Done()
				if name == "held" {
					exchange.Park(time.Time{})
				}
			}}).start()
			before := memoryInUse()
			for range count {
				arrived.Add(1)
				conn, err := net.Dial("tcp", f.address)
				require.NoError(t, err)
				defer conn.Close()
				_, err = io.WriteString(conn, request)
				require.NoError(t, err)
				arrived.Wait()
			}
			each := (memoryInUse() - before) / count
			t.Logf("%d bytes each", each)
			assert.Less(t, each, budget)
		})
	}
}
