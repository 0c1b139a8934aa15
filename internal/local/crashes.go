package local

import "time"

const (
	// steady is how long a process must have served for its end to count as a first crash.
	steady = time.Second
	// maxBriefRuns is how many processes in a row may end right after listening before waiting requests fail.
	maxBriefRuns = 3
	// minPause and maxPause bound the time between a crash and the next start.
	minPause, maxPause = 200 * time.Millisecond, time.Minute
)

// crashes keeps a broken command from being started in a tight loop.
type crashes struct {
	inARow int
	last   time.Time
}

// record counts a crash, and reports whether waiting for the next process would be in vain.
func (c *crashes) record(listened bool, served time.Duration) (hopeless bool) {
	if listened && served >= steady {
		c.inARow = 0
	}
	c.inARow++
	c.last = time.Now()
	return !listened || c.inARow >= maxBriefRuns
}

// allowStart is quick for requests that wait. Otherwise it backs off, and needs
// a minimum or fresh traffic: the requests that a crash failed are no reason to try again.
func (c *crashes) allowStart(now time.Time, n need, waiting bool) bool {
	switch since := now.Sub(c.last); {
	case c.inARow == 0:
		return true
	case waiting:
		return since >= minPause || c.inARow == 1
	default:
		return since >= min(minPause<<min(c.inARow, 10), maxPause) && (n.minimum > 0 || n.lastActive.Sub(c.last) > steady)
	}
}
