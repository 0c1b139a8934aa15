package proxy

import (
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// cutCounter counts the writes that are ended.
type cutCounter struct {
	http.ResponseWriter
	cuts atomic.Int32
}

func (c *cutCounter) SetWriteDeadline(time.Time) error {
	c.cuts.Add(1)
	return nil
}

func TestStallsAreBoundedInNumberAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits, writer := &stallLimits{timeout: time.Minute}, new(cutCounter)
		limits.Most = 2
		cutsAfter := func(wait time.Duration) int {
			time.Sleep(wait)
			synctest.Wait()
			return int(writer.cuts.Load())
		}
		var watches [5]stallWatch
		for i := range watches {
			watches[i].limits, watches[i].control = limits, http.NewResponseController(writer)
			watches[i].begin(true)
			require.Zero(t, cutsAfter(time.Millisecond))
		}
		require.Equal(t, 1, cutsAfter(time.Second), "those far past the number")
		require.Equal(t, 3, cutsAfter(5*time.Second), "those past the number")

		watches[4].end()
		watches[4].begin(true)
		require.Equal(t, 4, cutsAfter(time.Minute-time.Second), "all but the one that got on")
		watches[4].end()
		require.Equal(t, 4, cutsAfter(time.Hour))
		require.Zero(t, limits.Blocked.Load())
	})
}
