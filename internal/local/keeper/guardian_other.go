//go:build unix && !linux

package keeper

import (
	"os"
	"os/exec"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

// startAsGuardian starts the command in a new process group, which is all that these systems track.
func startAsGuardian(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd.Start()
}

// killChildren has nothing to do: the keeper's only child dies with its group.
func killChildren() {}
