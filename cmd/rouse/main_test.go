package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// asProgram makes the test binary run main.
const asProgram = "ROUSE_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

// execute runs the program under a name, with no cluster and only these variables.
func execute(t *testing.T, name string, env []string, args ...string) (output string, code int) {
	self, err := os.Executable()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.Symlink(self, path))
	command := exec.CommandContext(t.Context(), path, args...)
	command.Env = append([]string{asProgram + "=1", "HOME=" + t.TempDir()}, env...)
	out, _ := command.CombinedOutput()
	return string(out), command.ProcessState.ExitCode()
}

func TestProgram(t *testing.T) {
	for name, c := range map[string]struct {
		program, args string
		env           []string
		want          string
		code          int
	}{
		"help":           {program: "rouse", want: `^Usage: rouse <command>`},
		"plugin":         {program: "kubectl-rouse", args: "status --help", want: `^Usage: kubectl-rouse status`},
		"version":        {program: "kubectl-rouse", args: "version", want: `^rouse \S+ \(go.*\)\n$`},
		"set-up":         {program: "rouse", args: "completion bash", want: `^complete -C rouse rouse\n$`},
		"completion":     {program: "rouse", env: []string{"COMP_LINE=rouse interceptor --drain"}, want: `^--drain-timeout\n$`},
		"wrong command":  {program: "rouse", args: "stauts", want: `^rouse: .*stauts.*status.*\n$`, code: exitUsage},
		"wrong variable": {program: "rouse", args: "interceptor", env: []string{"KEDA_HTTP_ADMIN_PORT=x"}, want: `^rouse: .*KEDA_HTTP_ADMIN_PORT.*\n$`, code: exitUsage},
		"no cluster":     {program: "rouse", args: "interceptor", want: `^rouse: no cluster.*\n$`, code: exitFailure},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output, code := execute(t, c.program, c.env, strings.Fields(c.args)...)
			require.Regexp(t, c.want, output)
			require.Equal(t, c.code, code)
		})
	}
}
