package local

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPortIsFilledInOutsideScripts(t *testing.T) {
	command := Command{"serve", "$PORT", "--bind=:${PORT}", "$PORTAL", "PORT=1; echo $PORT"}
	assert.Equal(t, Command{"serve", "80", "--bind=:80", "$PORTAL", "PORT=1; echo $PORT"}, command.withPort("80"))
	assert.Equal(t, "$PORT", command[1], "the next process gets another port")
}

func TestBrokenCommandIsRestartedOnlyForAReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c crashes
		for range 4 {
			assert.True(t, c.record(false, 0))
		}
		now := time.Now()
		failedRequests := need{lastActive: now.Add(time.Millisecond)}
		assert.False(t, c.allowStart(now.Add(time.Hour), failedRequests, false))
		assert.False(t, c.allowStart(now, failedRequests, true))
		assert.True(t, c.allowStart(now.Add(minPause), failedRequests, true))
		assert.False(t, c.allowStart(now.Add(time.Second), need{minimum: 1}, false))
		assert.True(t, c.allowStart(now.Add(maxPause), need{minimum: 1}, false))
		assert.True(t, c.allowStart(now.Add(maxPause), need{lastActive: now.Add(maxPause)}, false))
	})
}

func TestWaitersFailOnlyAfterSeveralBriefRuns(t *testing.T) {
	var c crashes
	assert.False(t, c.record(true, 0))
	assert.False(t, c.record(true, 0))
	assert.True(t, c.record(true, 0))
	assert.False(t, c.record(true, steady))
}
