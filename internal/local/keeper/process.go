//go:build unix

// Package keeper runs a command so that neither it nor anything that it starts
// outlives this program, even if this program is killed.
//
// [Start] runs a second copy of this program, the keeper, which is the
// command's parent and reads a pipe from its own. A byte on the pipe asks for a
// graceful stop. The pipe's end, which the kernel sees to however this program
// dies, means that everything is killed at once.
package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Process is a command with all of its descendants.
type Process struct {
	lifeline io.WriteCloser
	done     chan struct{}
	err      error
}

// Start runs the command with these variables added to the environment, and with this program's output.
func Start(command []string, env ...string) (*Process, error) {
	self, err := executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	report, reportEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reportEnd.Close()

	keeper := &exec.Cmd{
		Path:       self,
		Args:       append([]string{programName}, command...),
		Env:        append(os.Environ(), env...),
		Stdout:     os.Stdout,
		Stderr:     os.Stderr,
		ExtraFiles: []*os.File{reportEnd},
		// Its own group keeps Ctrl-C from the command, so that requests can drain first.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	lifeline, err := keeper.StdinPipe()
	if err == nil {
		err = keeper.Start()
	}
	if err != nil {
		_ = report.Close()
		return nil, err
	}

	p := &Process{lifeline: lifeline, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer report.Close()
		reason, readErr := io.ReadAll(report)
		p.err = cmp.Or(keeper.Wait(), readErr, errors.New(string(reason)))
	}()
	return p, nil
}

// Done is closed once the command has ended and nothing that it started is left.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err says how the command ended, or why it could not start. It is never nil once Done is closed.
func (p *Process) Err() error { return p.err }

// Stop sends SIGTERM, and SIGKILL after the grace period. It returns when Done is closed.
func (p *Process) Stop(grace time.Duration) {
	_, _ = p.lifeline.Write([]byte{0}) // fails only if the keeper has ended already
	select {
	case <-p.done:
	case <-time.After(grace):
		_ = p.lifeline.Close()
		<-p.done
	}
}
