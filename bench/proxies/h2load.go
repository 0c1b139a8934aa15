package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// measureHTTP2 leaves the load to h2load, which is far cheaper than Go's client.
// Opening four connections is too little to be worth keeping out of the measure.
func (e *entrant) measureHTTP2(ctx context.Context, duration time.Duration) (sample, error) {
	log := filepath.Join(e.dir, "h2load.tsv")
	defer os.Remove(log)
	args := []string{"-c4", "-m16", fmt.Sprintf("-D%dms", duration.Milliseconds()), "--log-file", log, "-H", ":authority: " + host}
	if e.work.protocol == overGRPC {
		emptyMessage := filepath.Join(e.dir, "message")
		if err := os.WriteFile(emptyMessage, make([]byte, 5), 0o600); err != nil {
			return sample{}, err
		}
		args = append(args, "-d", emptyMessage, "-H", "content-type: application/grpc", "-H", "te: trailers",
			"http://"+e.address+"/grpc.health.v1.Health/Check")
	} else {
		for _, field := range e.work.fields() {
			args = append(args, "-H", strings.ToLower(field.Name)+": "+field.Value)
		}
		args = append(args, "http://"+e.address+e.work.target())
	}

	cpuBefore := e.process.cpuTime()
	output, err := exec.CommandContext(ctx, "h2load", args...).CombinedOutput()
	cpu := e.process.cpuTime() - cpuBefore
	if err != nil {
		return sample{}, fmt.Errorf("h2load: %w\n%s", err, output)
	}
	latencies, err := readH2LoadLog(log)
	if err != nil || len(latencies) == 0 || !strings.Contains(string(output), " 0 failed, 0 errored") {
		return sample{}, fmt.Errorf("h2load saw failures (%v):\n%s", err, output) //nolint:errorlint // may be nil
	}
	return newSample(latencies, cpu, duration), nil
}

func readH2LoadLog(path string) ([]time.Duration, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var latencies []time.Duration
	for line := range strings.Lines(string(text)) {
		var start, status, microseconds int64
		if _, err := fmt.Sscan(line, &start, &status, &microseconds); err != nil || status != 200 {
			return nil, fmt.Errorf("request %q", line)
		}
		latencies = append(latencies, time.Duration(microseconds)*time.Microsecond)
	}
	return latencies, nil
}
