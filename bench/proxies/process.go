package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

const loopback = "127.0.0.1"

// process is a child that runs on one core and logs to a file.
type process struct {
	cmd *exec.Cmd
	log string
}

func pinned(core int, argv ...string) []string {
	return append([]string{"taskset", "-c", strconv.Itoa(core)}, argv...)
}

func startProcess(log string, env, argv []string) (*process, error) {
	output, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), output, output
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &process{cmd: cmd, log: log}, nil
}

// stop does nothing to a process that never started.
func (p *process) stop() {
	if p == nil {
		return
	}
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	impatience := time.AfterFunc(5*time.Second, func() { _ = p.cmd.Process.Kill() })
	defer impatience.Stop()
	_ = p.cmd.Wait()
}

// cpuTime sums the time that the process's threads have run, in the kernel too. Its children are left out.
func (p *process) cpuTime() (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid))
	for _, thread := range threads {
		var ran time.Duration
		text, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(text), &ran)
		total += ran
	}
	return total
}

func (p *process) lastWords() string {
	text, _ := os.ReadFile(p.log)
	return string(text[max(len(text)-2000, 0):])
}

// freePorts returns distinct ports that were free just now.
func freePorts(count int) ([]string, error) {
	var ports []string
	for range count {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
