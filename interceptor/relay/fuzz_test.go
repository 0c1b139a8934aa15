package relay

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// describe reads a request's body. It reports false unless the request is whole.
func describe(r *http.Request) (string, bool) {
	body, err := io.ReadAll(r.Body)
	return fmt.Sprintf("%s %s %s %q", r.Method, r.RequestURI, r.Host, body), err == nil
}

func readRequests(from io.Reader, each func(description string)) {
	for reader := bufio.NewReaderSize(from, 64<<10); ; {
		if next, _ := reader.Peek(2); string(next) == "\r\n" {
			_, _ = reader.Discard(2)
			continue
		}
		request, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		description, whole := describe(request)
		if !whole {
			return
		}
		each(description)
	}
}

// FuzzConnection sends any bytes, in pieces of any size, through the relay. The
// requests that come out, at the backend or behind net/http, must be the first
// of those that net/http reads in the same bytes: none changed, added or skipped.
func FuzzConnection(f *testing.F) {
	for _, seed := range []string{
		get + "\r\n" + post(len(get)) + get + "DELETE /a?b HTTP/1.1\r\nhost: b\r\nConnection: close\r\n\r\n" + get,
		chunkedPost + "2;x\r\nab\r\n0\r\nX: 1\r\n\r\n" + get + "PUT / HTTP/1.0\nConnection: keep-alive\nContent-Length: 1\n\nx" + get,
		"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + get,
		get + chunkedPost + "1\r\nab\r\n" + get,
	} {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(40))
		f.Add(seed, uint8(255))
	}

	f.Fuzz(func(t *testing.T, text string, step uint8) {
		if strings.Contains(text, http2Preface) {
			return
		}
		var want []string
		readRequests(strings.NewReader(text), func(description string) { want = append(want, description) })
		got := relayed(t, text, int(step)+1)
		require.LessOrEqual(t, len(got), len(want), "%q", got)
		for i := range got {
			require.Equal(t, want[i], got[i])
		}
		if strings.HasPrefix(text, get) {
			require.NotEmpty(t, got)
		}
	})
}

// relayed returns the whole requests that come out of a relay of its own.
func relayed(t *testing.T, text string, step int) []string {
	var (
		mu      sync.Mutex
		seen    []string
		backend sync.WaitGroup
	)
	record := func(description string) {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, description)
	}
	f := (&fixture{t: t, general: func(_ http.ResponseWriter, r *http.Request) {
		if description, whole := describe(r); whole {
			record(description)
		}
	}}).start()
	backend.Go(func() {
		for conn, err := f.backend.Accept(); err == nil; conn, err = f.backend.Accept() {
			backend.Go(func() {
				defer conn.Close()
				readRequests(conn, func(description string) {
					record(description)
					_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
				})
			})
		}
	})

	client := f.dial()
	for piece := range slices.Chunk([]byte(text), step) {
		_, _ = client.Write(piece)
	}
	if strings.HasPrefix(text, get) {
		// On a busy machine, closing first could pass for a hang-up.
		client.head()
	}
	_ = client.tcp.CloseWrite()
	_, err := io.Copy(io.Discard, client.reader)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	f.backend.Close()
	f.server.pool.Close()
	backend.Wait()
	mu.Lock()
	defer mu.Unlock()
	return seen
}
