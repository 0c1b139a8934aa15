// Command testapp is the workload of the end-to-end tests. Flags shape its life, and each
// request's query shapes its answer (see answer). Its admin port lets a test break it (see control).
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	listen        = flag.String("listen", ":8080", "address for traffic and probes")
	admin         = flag.String("admin", ":8081", "address for control, open from the start")
	startDelay    = flag.Duration("start-delay", 0, "time before the port opens")
	readyDelay    = flag.Duration("ready-delay", 0, "further time before /readyz passes")
	shutdownDelay = flag.Duration("shutdown-delay", 2*time.Second, "time that the port stays open after SIGTERM")
	idleTimeout   = flag.Duration("idle-timeout", 0, "close connections that are idle this long")
)

type app struct {
	pod      string
	readyAt  time.Time
	unready  atomic.Bool
	inFlight atomic.Int64

	mu     sync.Mutex
	server *http.Server // nil while the port is closed
	gauges map[string]float64
}

func main() {
	flag.Parse()
	log.SetFlags(0)
	log.SetOutput(os.Stdout)
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	pod, _ := os.Hostname()
	a := &app{pod: pod, readyAt: time.Now().Add(*startDelay + *readyDelay), gauges: map[string]float64{}}
	go func() { log.Fatal(http.ListenAndServe(*admin, a.control())) }()

	if !sleep(terminated, *startDelay) {
		return
	}
	a.openPort()
	<-terminated.Done()
	time.Sleep(*shutdownDelay)
	a.closePort()
}

func (a *app) openPort() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.server != nil {
		return
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		panic(err)
	}
	log.Println("listening", time.Now().UTC().Format(time.RFC3339Nano))
	server := &http.Server{Handler: http.HandlerFunc(a.serve), IdleTimeout: *idleTimeout, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	a.server = server
	go server.Serve(listener) //nolint:errcheck // it ends when closePort says so
}

// closePort closes the port and idle connections at once, and lets open requests finish.
func (a *app) closePort() {
	a.mu.Lock()
	server := a.server
	a.server = nil
	a.mu.Unlock()
	if server != nil {
		_ = server.Shutdown(context.Background())
	}
}

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
