//go:build unix

package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const (
	// programName is the keeper's argv[0]. It leaves out the product's name so
	// that `pkill -9 -f rouse` spares the keepers, which then clean up.
	programName = "(keeper)"
	// reportFD is where the keeper writes how the command ended.
	reportFD = 3
	// pollInterval is how often the keeper looks for what is left of a command that is ending.
	pollInterval = 5 * time.Millisecond
)

// The keeper branches off in init, not in main: with so few imports this package
// is initialised ahead of the Kubernetes ones, whose set-up would delay every wake.
func init() {
	if len(os.Args) < 2 || os.Args[0] != programName {
		return
	}
	syscall.CloseOnExec(reportFD)
	_, _ = fmt.Fprint(os.NewFile(reportFD, "report"), keep(os.Args[1:]))
	syscall.Exit(0)
}

// keep runs the command, and says how it ended once no descendant is left.
func keep(command []string) (reason string) {
	stop, abandoned := watchParent()
	cmd := exec.Command(command[0], command[1:]...) //nolint:gosec,noctx // running the user's command is the job
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := startAsGuardian(cmd); err != nil {
		return err.Error()
	}
	group := cmd.Process.Pid
	ended, childless := reap(group)

	select {
	case reason = <-ended:
	case <-abandoned:
	case <-stop:
		// The whole group gets its time: a shell dies at once, while the server under it still drains.
		for err := syscall.Kill(-group, syscall.SIGTERM); err == nil && !await(abandoned); {
			err = syscall.Kill(-group, 0)
		}
	}

	_ = syscall.Kill(-group, syscall.SIGKILL)
	for !await(childless) {
		killChildren() // each one that dies leaves its own children to the keeper
	}
	return cmp.Or(reason, "stopped")
}

// await reports whether the channel is closed within one poll interval.
func await(closed <-chan struct{}) bool {
	select {
	case <-closed:
		return true
	case <-time.After(pollInterval):
		return false
	}
}

// watchParent signals a request to stop, and the parent's end.
func watchParent() (stop <-chan os.Signal, abandoned <-chan struct{}) {
	signals, gone := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		defer close(gone)
		for {
			if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
				return
			}
			select {
			case signals <- syscall.SIGTERM:
			default:
			}
		}
	}()
	return signals, gone
}

// reap collects every child, adopted ones too. It tells how the leader ended, and when no child is left.
func reap(leader int) (ended <-chan string, childless <-chan struct{}) {
	reasons, none := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(none)
		for {
			var status syscall.WaitStatus
			pid, err := syscall.Wait4(-1, &status, 0, nil)
			switch {
			case errors.Is(err, syscall.EINTR):
			case err != nil:
				return
			case pid == leader && status.Signaled():
				reasons <- "signal: " + status.Signal().String()
			case pid == leader:
				reasons <- fmt.Sprint("exit status ", status.ExitStatus())
			}
		}
	}()
	return reasons, none
}
