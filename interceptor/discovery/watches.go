package discovery

import (
	"context"
	"log/slog"
	"sync"

	"k8s.io/client-go/tools/cache"

	"rouse.example/rouse/internal/mirror"
)

// watches owns the goroutines of one Run.
type watches struct {
	ctx    context.Context //nolint:containedctx // the lifetime of goroutines that callbacks start
	log    *slog.Logger
	tasks  sync.WaitGroup
	listed []chan struct{}
}

// follow starts a watch whose first list the interceptor needs to be ready.
func follow[O mirror.Object, V any](w *watches, source cache.ListerWatcher, example O, compact func(O) V, apply func([]mirror.Change[V])) {
	listed := make(chan struct{})
	w.listed = append(w.listed, listed)
	done := sync.OnceFunc(func() { close(listed) })
	m := &mirror.Mirror[O, V]{Compact: compact, Apply: func(changes []mirror.Change[V]) {
		apply(changes)
		done()
	}}
	w.tasks.Go(func() { m.Run(w.ctx, source, example, w.log) })
}

func (w *watches) awaitLists() bool {
	for _, listed := range w.listed {
		select {
		case <-listed:
		case <-w.ctx.Done():
			return false
		}
	}
	return true
}
