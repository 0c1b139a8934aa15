package relay

import (
	"crypto/tls"
	"errors"
	"net"
	"runtime/debug"
	"time"

	"github.com/cenkalti/backoff/v5"

	"rouse.example/rouse/interceptor/socket"
	"rouse.example/rouse/interceptor/socket/deadline"
)

const (
	// grace is how long a connection that is to be closed may still bring a request.
	grace = 500 * time.Millisecond
	// backlogQuiet is the pause in arrivals that shows a listener's backlog to be empty.
	backlogQuiet = 10 * time.Millisecond
	// shedAfter is how long a connection must have been idle to make way for a new one.
	shedAfter = time.Second
	// connectionBytes is a client's stack and state, and the kernel's part, which the container pays for too.
	connectionBytes = 18 << 10
)

// Serve accepts from a listener, under TLS unless config is nil, and closes
// it in the end. After Shutdown it returns nil.
func (s *Server) Serve(listener *socket.Listener, config *tls.Config) error {
	defer listener.Close()
	if !s.addListener(listener) {
		return nil
	}
	defer s.running.Done()

	pause := backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second}
	for !s.stopping.Load() {
		switch err := s.accept(listener, config); {
		case err == nil:
			pause.Reset()
		case s.stopping.Load():
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			// Most likely descriptors ran out. New connections wait in the backlog meanwhile.
			s.options.Log.Warn("cannot accept a connection", "error", err)
			s.shedIdle()
			time.Sleep(pause.NextBackOff())
		}
	}
	s.acceptBacklog(listener, config)
	return nil
}

func (s *Server) addListener(listener *socket.Listener) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Load() {
		return false
	}
	s.listeners = append(s.listeners, listener)
	s.running.Add(1)
	return true
}

// acceptBacklog takes the connections that closing the listener would reset.
func (s *Server) acceptBacklog(listener *socket.Listener, config *tls.Config) {
	for end := time.Now().Add(grace); !deadline.Passed(end); {
		_ = listener.SetDeadline(time.Now().Add(backlogQuiet))
		if s.accept(listener, config) != nil {
			return
		}
	}
}

func (s *Server) accept(listener *socket.Listener, config *tls.Config) error {
	// Refusals take descriptors and memory too. While they are at their limit, the backlog holds the rest.
	for int(s.open.Load()) > s.options.MaxConnections+s.options.MaxConnections/8 && !s.stopping.Load() {
		s.shedIdle()
		time.Sleep(time.Millisecond)
	}
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	c := newClient(s, conn)
	s.mu.Lock()
	s.clients[c] = struct{}{}
	s.running.Add(1)
	s.mu.Unlock()
	if c.unwelcome = int(s.open.Add(1)) > s.options.MaxConnections; c.unwelcome {
		s.shedIdle()
	}
	go c.run(config)
	return nil
}

func (s *Server) remove(c *client) {
	s.mu.Lock()
	delete(s.clients, c)
	s.mu.Unlock()
	s.open.Add(-1)
	s.running.Done()
}

// shedIdle makes room, so that silent connections cannot lock out new ones.
func (s *Server) shedIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.lastShed) < shedAfter {
		return
	}
	s.lastShed = time.Now()
	for client := range s.clients {
		client.retire(forRequest, shedAfter)
		client.retire(forRestOfHead, shedAfter)
	}
}

// crowded says that a connection which has been turned away should give up its place.
func (s *Server) crowded() bool { return int(s.open.Load()) > s.options.MaxConnections/2 }

// affordableConnections leaves each client a descriptor for its backend, and a
// quarter of all for the rest. It also keeps connections within the memory limit.
func affordableConnections() int {
	return min(socket.MaxDescriptors()*3/8, int(debug.SetMemoryLimit(-1)/connectionBytes))
}
