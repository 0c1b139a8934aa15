//go:build unix

package keeper_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/local/keeper"
)

// start runs a script that writes a process ID to $OUT, and returns that file and the ID.
func start(t *testing.T, script string) (p *keeper.Process, out string, pid int) {
	t.Helper()
	out = filepath.Join(t.TempDir(), "out")
	p, err := keeper.Start([]string{"sh", "-c", script}, "OUT="+out)
	require.NoError(t, err)
	t.Cleanup(func() { p.Stop(0) })
	require.Eventually(t, func() bool {
		text, _ := os.ReadFile(out)
		pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
		return err == nil
	}, time.Minute, 5*time.Millisecond)
	return p, out, pid
}

func requireGone(t *testing.T, pid int) {
	t.Helper()
	require.Eventually(t, func() bool { return syscall.Kill(pid, 0) != nil }, time.Minute, 5*time.Millisecond)
}

func TestErrSaysHowTheCommandEnded(t *testing.T) {
	for want, command := range map[string][]string{
		"exit status 0":             {"true"},
		"exit status 3":             {"sh", "-c", "exit 3"},
		"signal: killed":            {"sh", "-c", "kill -9 $$"},
		"executable file not found": {"no-such-command-anywhere"},
	} {
		p, err := keeper.Start(command)
		require.NoError(t, err)
		<-p.Done()
		assert.ErrorContains(t, p.Err(), want)
	}
}

func TestStopWaitsForTheServerUnderAShell(t *testing.T) {
	p, out, _ := start(t, `sh -c 'trap "sleep 0.2; echo drained >$OUT; exit" TERM; echo $$ >$OUT; while :; do sleep 0.05; done' 2>/dev/null & wait`)
	p.Stop(time.Minute)
	text, err := os.ReadFile(out)
	require.NoError(t, err)
	assert.Equal(t, "drained\n", string(text))
}

func TestStopKillsAfterTheGracePeriod(t *testing.T) {
	p, _, pid := start(t, `trap "" TERM; sleep 600 & echo $! >$OUT; wait`)
	p.Stop(50 * time.Millisecond)
	requireGone(t, pid)
}

func TestCommandsEndTakesItsChildren(t *testing.T) {
	p, _, pid := start(t, `sleep 600 & echo $! >$OUT`)
	<-p.Done()
	requireGone(t, pid)
}

func TestLeavingTheSessionIsNoEscape(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has subreapers")
	}
	p, _, pid := start(t, `(setsid sh -c 'sleep 600 & echo $! >$OUT; wait' &); sleep 600`)
	p.Stop(time.Minute)
	requireGone(t, pid)
}
