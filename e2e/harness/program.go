package harness

import (
	"context"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// Main runs a benchmark program as if it were a test: it cleans up afterwards, also on
// Ctrl-C, and exits with status 1 if the program failed.
func Main(name string, run func(T)) {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	p := &program{name: name, ctx: ctx}
	untilExit(func() { run(p) })
	cancel()
	for _, cleanup := range slices.Backward(p.cleanups) {
		untilExit(cleanup)
	}
	if p.Failed() {
		os.Exit(1)
	}
}

// untilExit calls f, which may end its goroutine.
func untilExit(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

type program struct {
	name   string
	ctx    context.Context
	failed atomic.Bool

	mu       sync.Mutex
	cleanups []func()
}

func (p *program) Helper()                         {}
func (p *program) Name() string                    { return p.name }
func (p *program) Context() context.Context        { return p.ctx }
func (p *program) Failed() bool                    { return p.failed.Load() }
func (p *program) Logf(format string, args ...any) { log.Printf(format, args...) }

func (p *program) Cleanup(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, f)
}

func (p *program) Errorf(format string, args ...any) {
	p.failed.Store(true)
	p.Logf(format, args...)
}

func (p *program) FailNow() {
	p.failed.Store(true)
	runtime.Goexit()
}

func (p *program) Fatalf(format string, args ...any) {
	p.Logf(format, args...)
	p.FailNow()
}

// Skipf fails: a benchmark that measured nothing has not succeeded.
func (p *program) Skipf(format string, args ...any) { p.Fatalf(format, args...) }
