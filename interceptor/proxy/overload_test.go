package proxy

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyManyRequestsInFullMemoryAreRefused(t *testing.T) {
	for limit, admitted := range map[int64]bool{1: false, math.MaxInt64: true} {
		guard := overloadGuard{limit: limit}
		for range fewRequests {
			require.True(t, guard.enter())
		}
		require.Equal(t, admitted, guard.enter())
		guard.leave()
		guard.leave()
		require.True(t, guard.enter())
	}
}

func TestRoomIsKeptForTheReadsOfHTTP1Backends(t *testing.T) {
	guard := overloadGuard{limit: 200 << 20}
	guard.http1Calls.Store(4000)
	require.False(t, guard.full())
	guard.inUse.Store(50 << 20)
	require.True(t, guard.full())
}
