//go:build e2e

package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// browser is one tab of a headless Chromium, driven over its DevTools pipe.
// It resolves *.test to loopback, and no other name.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	sent     int
}

// devTools holds a command's parameters.
type devTools map[string]any

func startBrowser(t *testing.T) *browser {
	commandsOut, commands, err := os.Pipe()
	require.NoError(t, err)
	replies, repliesIn, err := os.Pipe()
	require.NoError(t, err)
	// Not t.TempDir, which fails the test if a dying child still writes there.
	profile, err := os.MkdirTemp("", "chromium") //nolint:usetesting // See above.
	require.NoError(t, err)
	chromium := exec.Command("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
		"--remote-debugging-pipe", "--user-data-dir="+profile, "--window-size=900,700",
		"--no-first-run", "--no-proxy-server", "--disable-background-networking", "--disable-component-update",
		"--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	chromium.ExtraFiles = []*os.File{commandsOut, repliesIn}
	chromium.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, chromium.Start())
	require.NoError(t, errors.Join(commandsOut.Close(), repliesIn.Close()))
	t.Cleanup(func() {
		_ = syscall.Kill(-chromium.Process.Pid, syscall.SIGKILL)
		_ = errors.Join(chromium.Wait(), commands.Close(), replies.Close(), os.RemoveAll(profile))
	})

	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	tab := b.do("Target.createTarget", devTools{"url": "about:blank"}).TargetID
	b.session = b.do("Target.attachToTarget", devTools{"targetId": tab, "flatten": true}).SessionID
	return b
}

// devToolsResult has the fields of all the results that are used.
type devToolsResult struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value string }
}

func (b *browser) try(method string, params devTools) (devToolsResult, error) {
	b.sent++
	command := devTools{"id": b.sent, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, err := json.Marshal(command)
	require.NoError(b.t, err)
	_, err = b.commands.Write(append(text, 0))
	require.NoError(b.t, err)
	for {
		text, err := b.replies.ReadBytes(0)
		require.NoError(b.t, err)
		var reply struct {
			ID     int
			Result devToolsResult
			Error  *struct{ Message string }
		}
		require.NoError(b.t, json.Unmarshal(text[:len(text)-1], &reply))
		if reply.ID == b.sent && reply.Error != nil {
			return reply.Result, errors.New(reply.Error.Message)
		} else if reply.ID == b.sent {
			return reply.Result, nil
		}
	}
}

func (b *browser) do(method string, params devTools) devToolsResult {
	b.t.Helper()
	result, err := b.try(method, params)
	require.NoError(b.t, err, method)
	return result
}

// evaluate returns an expression's value as text, or "" while the tab is between pages.
func (b *browser) evaluate(expression string) string {
	result, _ := b.try("Runtime.evaluate", devTools{"expression": "String(" + expression + ")"})
	return result.Result.Value
}

// screenshot saves the tab in the folder that E2E_SCREENSHOTS names, if any.
func (b *browser) screenshot(name string) {
	if dir := os.Getenv("E2E_SCREENSHOTS"); dir != "" {
		image := b.do("Page.captureScreenshot", devTools{}).Data
		require.NoError(b.t, os.WriteFile(filepath.Join(dir, name+".png"), image, 0o600))
	}
}
