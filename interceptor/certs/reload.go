package certs

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// reloadInterval is short beside the minute that the kubelet takes to renew a
// volume. Looking, unlike inotify, follows swapped links and new folders, and
// uses up none of the node's watches.
const reloadInterval = 2 * time.Second

// Run reloads the certificates whenever their files change, until ctx ends.
func (s *Store) Run(ctx context.Context) {
	wait.Until(s.reloadIfChanged, reloadInterval, ctx.Done())
}

func (s *Store) reloadIfChanged() {
	stamp := s.config.stamp()
	changed := stamp != s.stamp
	if !changed && !s.failed {
		return
	}
	loaded, err := load(s.config, s.current.Load())
	s.stamp, s.failed = stamp, err != nil
	if len(loaded.all) > 0 {
		s.current.Store(loaded)
	}
	if err == nil {
		s.log.Info("reloaded certificates", "count", len(loaded.all))
	} else if changed {
		s.log.Error("cannot reload every certificate; those that failed stay as they were", "error", err)
	}
}

// stamp changes whenever one of the files does.
func (c Config) stamp() string {
	files := []string{c.CertFile, c.KeyFile}
	for _, dir := range slices.Concat(c.StoreDirs, c.CADirs) {
		below, _ := filesUnder(dir) // load reports the errors
		files = append(files, below...)
	}
	var stamp strings.Builder
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			fmt.Fprintln(&stamp, file, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp.String()
}
