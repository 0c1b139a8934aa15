package proxy

import (
	"log/slog"
	"math"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAFloodInFullMemoryIsShed(t *testing.T) {
	for name, c := range map[string]struct {
		limit         int64
		streams, left []int64
	}{
		"memory to spare":  {math.MaxInt64, []int64{10, 1000}, []int64{10, 1000}},
		"few streams":      {1, []int64{6, 250}, []int64{6, 250}},
		"the busiest goes": {1, []int64{10, 1000, 0, 900, 100}, []int64{10, 0, 100}},
	} {
		t.Run(name, func(t *testing.T) {
			front := &Front{shedder: newShedder(c.limit, slog.New(slog.DiscardHandler))}
			var survivors []func() (int64, bool)
			for _, streams := range c.streams {
				near, _ := net.Pipe()
				conn := newBatchingConn(near, clientReadSize, func() {})
				defer conn.Close()
				ctx := front.withClient(t.Context(), conn)
				front.shedder.count(ctx.Value(clientKey{}).(*client), streams)
				survivors = append(survivors, func() (int64, bool) {
					_, err := conn.Write(nil)
					require.Equal(t, err == nil, ctx.Err() == nil, "a connection and its streams end together")
					return streams, err == nil
				})
			}
			front.shedder.makeRoom()

			var left []int64
			for _, survivor := range survivors {
				if streams, alive := survivor(); alive {
					left = append(left, streams)
				}
			}
			require.Equal(t, c.left, left)
		})
	}
}
