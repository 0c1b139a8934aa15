package conformance

import (
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"runtime/metrics"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var streamSize = flag.Int64("stream-size", 64<<20, "bytes that TestLargeBodiesStreamInConstantMemory sends each way, in each case")

// noise is an endless stream whose period is no buffer's size.
type noise struct {
	pattern []byte
	at      int
}

func newNoise(size int64) io.Reader {
	pattern := make([]byte, 100_003)
	_, _ = rand.NewChaCha8([32]byte{}).Read(pattern)
	return io.LimitReader(&noise{pattern: pattern}, size)
}

func (n *noise) Read(p []byte) (int, error) {
	copied := copy(p, n.pattern[n.at:])
	n.at = (n.at + copied) % len(n.pattern)
	return copied, nil
}

func digest(from io.Reader) string {
	sum := crc32.NewIEEE()
	size, err := io.Copy(sum, from)
	return fmt.Sprint(size, sum.Sum32(), err)
}

// watchHeap returns a function that tells by how much the live heap has grown at most.
func watchHeap() (growth func() uint64) {
	live := func() uint64 {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	before, stop, result := live(), make(chan struct{}), make(chan uint64)
	go func() {
		for peak := before; ; {
			select {
			case <-time.After(20 * time.Millisecond):
				peak = max(peak, live())
			case <-stop:
				result <- peak - before
				return
			}
		}
	}()
	return func() uint64 {
		close(stop)
		return <-result
	}
}

// This test runs alone, as it measures the whole process.
func TestLargeBodiesStreamInConstantMemory(t *testing.T) {
	want := digest(newNoise(*streamSize))
	for name, c := range map[string]struct {
		mode
		client, backend protocol
		length          int64
	}{
		"relay":   {mode{asleep: true}, h1, h1, *streamSize},
		"proxy":   {mode{noRelay: true}, h1, h1, *streamSize},
		"chunked": {mode{}, h1, h1, -1},
		"HTTP/2":  {mode{asleep: true}, h2, h2, -1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.mode)
			r.app("app", c.backend, func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPut {
					_, _ = io.WriteString(w, digest(r.Body))
					return
				}
				if c.length >= 0 {
					w.Header().Set("Content-Length", strconv.FormatInt(c.length, 10))
				}
				_, _ = io.Copy(w, newNoise(*streamSize))
			})
			client := r.client(c.client)
			client.Timeout = 0
			get(t, client, "http://unknown.test/") // what a connection costs is not growth
			growth := watchHeap()

			upload := newRequest(t, http.MethodPut, r.url("/"), newNoise(*streamSize))
			upload.ContentLength = c.length
			_, got := do(t, client, upload)
			require.Equal(t, want, got)
			response, err := client.Get(r.url("/"))
			require.NoError(t, err)
			defer response.Body.Close()
			require.Equal(t, want, digest(response.Body))
			require.Less(t, growth(), uint64(16<<20), "the client and the backend count too")
		})
	}
}
