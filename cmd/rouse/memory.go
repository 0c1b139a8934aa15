package main

import (
	"log/slog"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// heapShare is the part of the container's memory that Go may fill. The
// program's own pages and the kernel's socket buffers count against the rest.
const heapShare = 0.8

// limitMemory sets Go's memory limit from the container's, unless GOMEMLIMIT has.
// The bound on held requests follows from it.
func limitMemory(log *slog.Logger) {
	if _, err := memlimit.Set(memlimit.WithRatio(heapShare)); err != nil {
		log.Debug("no memory limit is known", "error", err)
	}
}
