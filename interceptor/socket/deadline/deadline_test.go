package deadline

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestZeroMeansNever(t *testing.T) {
	var never time.Time
	now := time.Now()
	assert.Equal(t, never, After(now, 0))
	assert.Equal(t, now, Earliest(never, now))
	assert.Equal(t, now, Earliest(now, never))
	assert.False(t, Passed(never))
	assert.False(t, PassedAt(never, now))
}

func TestDeadlinePassesAtItsInstant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now()
		next := After(now, time.Nanosecond)
		assert.Equal(t, now, Earliest(next, now))
		assert.Equal(t, now, Earliest(now, next))
		assert.True(t, Passed(now))
		assert.True(t, PassedAt(now, now))
		assert.False(t, Passed(next))
		assert.False(t, PassedAt(next, now))
		assert.True(t, Passed(Expired()))
	})
}
