package discovery

import (
	"context"
	"sync"
	"time"

	"rouse.example/rouse/internal/route"
)

// linger is how long a port counts as waited for after its last waiter has
// left, give or take a second. The other pods of a wake are still worth
// admitting early, and a gate at its cap, which changes with every request, costs nothing.
const linger = 3 * time.Second

// waiters carries news from gates, which announce it under their lock, to a goroutine that may block.
type waiters struct {
	news chan struct{}

	mu sync.Mutex
	// idleSince holds every port that counts as waited for. The time is zero while it has waiters.
	idleSince map[route.ServicePort]time.Time
	begun     []route.ServicePort
}

func newWaiters() *waiters {
	return &waiters{news: make(chan struct{}, 1), idleSince: map[route.ServicePort]time.Time{}}
}

func (w *waiters) announce(port route.ServicePort, waiting bool) {
	var since time.Time
	if !waiting {
		since = time.Now()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, known := w.idleSince[port]; !known {
		w.begun = append(w.begun, port)
		signal(w.news)
	}
	w.idleSince[port] = since
}

// run calls notify when a port starts and stops counting as waited for, until ctx ends.
func (w *waiters) run(ctx context.Context, notify func(port route.ServicePort, waiting bool)) {
	var sweep <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.news:
		case <-sweep:
			sweep = nil
		}
		begun, ended, more := w.take()
		for _, port := range begun {
			notify(port, true)
		}
		for _, port := range ended {
			notify(port, false)
		}
		if more && sweep == nil {
			sweep = time.After(time.Second)
		}
	}
}

func (w *waiters) take() (begun, ended []route.ServicePort, more bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	begun, w.begun = w.begun, nil
	for port, since := range w.idleSince {
		if !since.IsZero() && time.Since(since) >= linger {
			delete(w.idleSince, port)
			ended = append(ended, port)
		}
	}
	return begun, ended, len(w.idleSince) > 0
}

// signal leaves a token in a channel of one, unless one is there.
func signal(tokens chan<- struct{}) {
	select {
	case tokens <- struct{}{}:
	default:
	}
}
