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
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

var streamSize = flag.Int64("stream-size", 48<<20, "bytes that TestLargeBodiesStreamInConstantMemory sends each way, in each case")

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

// digest reads a stream to its end. It calls look after the first byte, when a
// proxy that buffers would hold the most, and after each quarter.
func digest(from io.Reader, look func()) string {
	sum := crc32.NewIEEE()
	size, err := io.CopyN(sum, from, 1)
	for err == nil {
		look()
		var n int64
		n, err = io.CopyN(sum, from, *streamSize/4)
		size += n
	}
	return fmt.Sprint(size, sum.Sum32(), err)
}

// liveHeap collects twice, since all that is allocated during a collection counts
// as live. By the second, a stream that nobody reads has come to rest.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// This test runs alone, as it measures the whole process.
func TestLargeBodiesStreamInConstantMemory(t *testing.T) {
	want := digest(newNoise(*streamSize), func() {})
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
			var peak atomic.Int64
			look := func() { peak.Store(max(peak.Load(), liveHeap())) }
			r := newRig(t, c.mode)
			r.app("app", c.backend, func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPut {
					_, _ = io.WriteString(w, digest(r.Body, look))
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
			before := liveHeap()

			upload := newRequest(t, http.MethodPut, r.url("/"), newNoise(*streamSize))
			upload.ContentLength = c.length
			_, got := do(t, client, upload)
			require.Equal(t, want, got)
			response, err := client.Get(r.url("/"))
			require.NoError(t, err)
			defer response.Body.Close()
			require.Equal(t, want, digest(response.Body, look))
			require.Less(t, peak.Load()-before, int64(20<<20), "the client and the backend count too")
		})
	}
}
