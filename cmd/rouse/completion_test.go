package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Each shell starts with no configuration, as a new user's does.
func TestCompletionInRealShells(t *testing.T) {
	for shell, c := range map[string]struct{ ask, want string }{
		"bash": {"complete -p rouse", `-C '?rouse'? rouse\n$`},
		"zsh":  {"print -r -- $_comps[rouse]", `^_bash_complete -C rouse\n$`},
		"fish": {"complete -C 'rouse interceptor --drain'", `^--drain-timeout\n$`},
	} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(shell); err != nil && os.Getenv("CI") != "true" {
				t.Skipf("%s is not installed", shell)
			}
			self, err := os.Executable()
			require.NoError(t, err)
			home := t.TempDir()
			require.NoError(t, os.Symlink(self, filepath.Join(home, "rouse")))
			command := exec.CommandContext(t.Context(), shell, "-c", `eval "$(rouse completion `+shell+`)"; `+c.ask)
			command.Env = []string{asProgram + "=1", "HOME=" + home, "PATH=" + home + ":" + os.Getenv("PATH")}
			output, err := command.CombinedOutput()
			require.NoError(t, err, "%s", output)
			require.Regexp(t, c.want, string(output))
		})
	}
}
