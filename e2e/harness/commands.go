package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
)

// Command returns a command whose KUBECONFIG is the test cluster's.
func (c *Cluster) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "HELM_KUBECONTEXT=")
	return cmd
}

// run returns a command's standard output. The error holds its standard error.
func (c *Cluster) run(ctx context.Context, stdin, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := c.Command(ctx, program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

// TryKubectl runs kubectl in the namespace and returns its standard output.
func (e *Env) TryKubectl(stdin string, args ...string) (string, error) {
	return e.run(e.T.Context(), stdin, "kubectl", append([]string{"--namespace=" + e.Namespace}, args...)...)
}

// Kubectl is TryKubectl for a command that must succeed. It is costly: do not poll with it.
func (e *Env) Kubectl(args ...string) string {
	e.T.Helper()
	out, err := e.TryKubectl("", args...)
	require.NoError(e.T, err)
	return out
}

// Helm runs helm in the namespace and returns its standard output.
func (e *Env) Helm(stdin string, args ...string) string {
	e.T.Helper()
	out, err := e.run(e.T.Context(), stdin, "helm", append(args, "--namespace="+e.Namespace)...)
	require.NoError(e.T, err)
	return out
}

// CLI runs this checkout's rouse binary against the cluster, with exactly these arguments.
// It returns standard output and error together, and the exit code.
func (e *Env) CLI(args ...string) (output string, exitCode int) {
	e.T.Helper()
	cmd := e.Command(e.T.Context(), e.Binary("./cmd/rouse"), args...)
	out, err := cmd.CombinedOutput()
	require.NotNil(e.T, cmd.ProcessState, "start rouse: %v", err)
	return string(out), cmd.ProcessState.ExitCode()
}

// Start runs a program beside the test until the test ends, and prints its output if the test fails.
func (e *Env) Start(program string, args ...string) *Output {
	e.T.Helper()
	output := new(Output)
	cmd := e.Command(e.T.Context(), program, args...)
	cmd.Stdout, cmd.Stderr = output, output
	require.NoError(e.T, cmd.Start())
	e.T.Cleanup(func() {
		_ = cmd.Wait() // the end of the test's context has killed it
		if e.T.Failed() {
			e.T.Logf("%s printed:\n%s", program, output)
		}
	})
	return output
}

// Output is what a running program has printed so far.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
