package main

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

// process is a rouse that runs on the node, in a pod or beside this program.
type process struct {
	t    harness.T
	proc procfs.Proc
	ip   string
}

// inPod finds the process of the one pod that matches a selector.
func inPod(env *harness.Env, selector string) process {
	pod := env.Pods(selector)[0]
	id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	tasks, err := env.Command(env.T.Context(), "ctr", "-n", "k8s.io", "tasks", "list").Output()
	require.NoError(env.T, err)
	found := regexp.MustCompile(id + `\s+(\d+)`).FindSubmatch(tasks)
	require.NotNil(env.T, found, "no task for %s", pod.Name)
	pid, _ := strconv.Atoi(string(found[1]))
	return open(env.T, pid, pod.Status.PodIP)
}

func open(t harness.T, pid int, ip string) process {
	proc, err := procfs.NewProc(pid)
	require.NoError(t, err)
	return process{t, proc, ip}
}

// startBeside runs rouse on the node, on its default ports. Unlike a pod's, its start can be timed.
func startBeside(env *harness.Env, variables []string, args ...string) (p process, began time.Time, stop func()) {
	cmd := env.Command(env.T.Context(), env.Binary("./cmd/rouse"), append(args, "--log-level=error")...)
	cmd.Env, cmd.Stderr = append(cmd.Env, variables...), os.Stderr
	began = time.Now()
	require.NoError(env.T, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	env.T.Cleanup(stop)
	return open(env.T, cmd.Process.Pid, "127.0.0.1"), began, stop
}

// variablesOf returns the literal variables of a pod.
func variablesOf(env *harness.Env, selector string) (variables []string) {
	for _, v := range env.Pods(selector)[0].Spec.Containers[0].Env {
		variables = append(variables, v.Name+"="+v.Value)
	}
	return variables
}

// answers reports whether the process gives 200 to a request.
func (p process) answers(port int, host, path string) bool {
	request, _ := http.NewRequestWithContext(p.t.Context(), http.MethodGet, fmt.Sprintf("http://%s:%d%s", p.ip, port, path), nil)
	request.Host, request.Close = host, true
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (p process) status() procfs.ProcStatus {
	status, err := p.proc.NewStatus()
	require.NoError(p.t, err)
	return status
}

// resident includes the pages of the program's file, which two pods on one node share.
func (p process) resident() int { return int(p.status().VmRSS) }
func (p process) private() int  { return int(p.status().RssAnon) }
func (p process) peak() int     { return int(p.status().VmHWM) }

// proportional divides each page among the processes that map it.
func (p process) proportional() int {
	memory, err := p.proc.ProcSMapsRollup()
	require.NoError(p.t, err)
	return int(memory.Pss)
}

func (p process) descriptors() int {
	n, err := p.proc.FileDescriptorsLen()
	require.NoError(p.t, err)
	return n
}

// cpu sums the scheduler's account of each thread, which is exact where clock ticks are not.
func (p process) cpu() (total time.Duration) {
	threads, err := procfs.AllThreads(p.proc.PID)
	require.NoError(p.t, err)
	for _, thread := range threads {
		if stat, err := thread.Schedstat(); err == nil {
			total += time.Duration(stat.RunningNanoseconds)
		}
	}
	return total
}

// traffic is the bytes that have crossed a pod's network interface, the kubelet's probes included.
func (p process) traffic() int {
	devices, err := p.proc.NetDev()
	require.NoError(p.t, err)
	return int(devices["eth0"].RxBytes + devices["eth0"].TxBytes)
}
