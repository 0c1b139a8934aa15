package local

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"rouse.example/rouse/internal/local/keeper"
)

const (
	// stopGrace is the time between SIGTERM and SIGKILL.
	stopGrace = 10 * time.Second
	// A starting process's port is tried every minPoll at first, and less often the longer it takes.
	minPoll, maxPoll = time.Millisecond, 10 * time.Millisecond
)

type phase uint8

const (
	starting phase = iota
	serving
	// draining gets no new requests, and is stopped once it has none.
	draining
	stopping
)

// replica is one process of an app. Only the Source's loop touches its fields.
type replica struct {
	id      string
	port    uint16
	address string // empty until the process listens
	phase   phase
	// since is when the phase began.
	since time.Time
	// reminded says that the user has been told that nothing listens yet.
	reminded bool
	stop     context.CancelFunc
}

// event is news of a replica: it listens at an address or, if there is none, it has ended.
type event struct {
	app     *app
	replica *replica
	address string
	err     error
}

func (r *replica) enter(p phase) { r.phase, r.since = p, time.Now() }

func newReplica(port uint16, stop context.CancelFunc) *replica {
	return &replica{id: rand.Text(), port: port, since: time.Now(), stop: stop}
}

// supervise runs a command until it ends or ctx does, and says how it ended.
func supervise(ctx context.Context, command Command, port uint16, listening func(address string)) error {
	number := strconv.Itoa(int(port))
	process, err := keeper.Start(command.withPort(number), "PORT="+number)
	if err != nil {
		return err
	}
	began := time.Now()
	for poll := time.After(0); ; {
		select {
		case <-process.Done():
			return process.Err()
		case <-ctx.Done():
			process.Stop(stopGrace)
			return process.Err()
		case <-poll:
			if address := listensAt(ctx, port); address != "" {
				listening(address)
			} else {
				poll = time.After(min(minPoll+time.Since(began)/1000, maxPoll))
			}
		}
	}
}

// listensAt tries both loopback addresses, since "localhost" means only one of them to many servers.
func listensAt(ctx context.Context, port uint16) (address string) {
	for _, ip := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		address = netip.AddrPortFrom(ip, port).String()
		if conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", address); err == nil {
			_ = conn.Close()
			return address
		}
	}
	return ""
}

// freePort returns a port that is not in use, and that no starting process is about to take.
func freePort(ctx context.Context, taken map[uint16]bool) (uint16, error) {
	for {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return 0, fmt.Errorf("find a free port: %w", err)
		}
		port := netip.MustParseAddrPort(listener.Addr().String()).Port()
		_ = listener.Close()
		if !taken[port] {
			return port, nil
		}
	}
}
