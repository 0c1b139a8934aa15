package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/socket"
)

const warmUp = 150 * time.Millisecond

// sample is one proxy's turn in one round.
type sample struct {
	cpuPerRequest, p99 time.Duration
	perSecond          float64
}

func newSample(latencies []time.Duration, cpu, elapsed time.Duration) sample {
	slices.Sort(latencies)
	return sample{
		cpuPerRequest: cpu / time.Duration(len(latencies)),
		p99:           latencies[len(latencies)*99/100],
		perSecond:     float64(len(latencies)) / elapsed.Seconds(),
	}
}

// measure puts the entrant under its load. Any wrong answer is an error.
func (e *entrant) measure(ctx context.Context, duration time.Duration) (sample, error) {
	if e.work.protocol.http2() {
		return e.measureHTTP2(ctx, duration)
	}
	clients := make([]*client, cmp.Or(e.work.clients, 64))
	request, oddRequest := e.work.request(), e.work.oddRequest()
	for i := range clients {
		clients[i] = &client{
			entrant: e, request: request, oddRequest: oddRequest, sent: i,
			conns: make([]*socket.Conn, max((e.work.connections+i)/len(clients), 1)),
		}
		defer clients[i].close()
	}
	if _, err := runClients(ctx, clients, warmUp); err != nil {
		return sample{}, err
	}
	cpuBefore, start := e.process.cpuTime(), time.Now()
	latencies, err := runClients(ctx, clients, duration)
	if err != nil {
		return sample{}, err
	}
	return newSample(latencies, e.process.cpuTime()-cpuBefore, time.Since(start)), nil
}

// runClients runs for the duration, and at least until every connection has been used.
func runClients(ctx context.Context, clients []*client, duration time.Duration) ([]time.Duration, error) {
	var (
		mu  sync.Mutex
		all []time.Duration
	)
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for i, c := range clients {
		group.Go(func() error {
			var latencies []time.Duration
			for n := 0; ctx.Err() == nil && (n < len(c.conns) || time.Since(start) < duration); n++ {
				if rate := c.work.rate; rate > 0 {
					due := time.Duration(float64(n*len(clients)+i) / rate * float64(time.Second))
					time.Sleep(due - time.Since(start))
				}
				began := time.Since(start)
				if err := c.exchange(ctx); err != nil {
					return err
				}
				latencies = append(latencies, time.Since(start)-began)
			}
			mu.Lock()
			defer mu.Unlock()
			all = append(all, latencies...)
			return ctx.Err()
		})
	}
	err := group.Wait()
	return all, err
}

// client sends one HTTP/1.1 request at a time.
type client struct {
	*entrant
	request, oddRequest []byte
	conns               []*socket.Conn
	sent                int
	response            http1.Response
}

func (c *client) exchange(ctx context.Context) (err error) {
	c.sent++
	slot := &c.conns[c.sent%len(c.conns)]
	if *slot == nil {
		if *slot, err = c.dial(ctx); err != nil {
			return err
		}
	}
	conn, request := *slot, c.request
	if c.work.oddEvery > 0 && c.sent%c.work.oddEvery == 0 {
		request = c.oddRequest
	}
	if _, err := conn.Write(request); err != nil {
		return err
	}
	if err := c.readResponse(conn); err != nil {
		return err
	}
	if c.response.Close || c.work.reconnect {
		// The proxy closes first, so that this side does not run out of ports.
		_ = conn.Fill()
		*slot = nil
		return conn.Close()
	}
	return nil
}

func (c *client) readResponse(conn *socket.Conn) error {
	head, err := readHead(conn)
	if err != nil {
		return err
	}
	if err := c.response.Parse(head, http.MethodGet); err != nil {
		return err
	}
	if c.response.Status != http.StatusOK {
		return fmt.Errorf("answer:\n%s", head)
	}
	conn.Discard(len(head))
	if err := readBody(conn, &c.response.Body); err != nil {
		return err
	}
	if got, want := c.response.Body.DataBytes(), len(c.work.answer()); got != int64(want) {
		return fmt.Errorf("a body of %d bytes, not %d", got, want)
	}
	return nil
}

func (c *client) dial(ctx context.Context) (*socket.Conn, error) {
	tcp, err := (&net.Dialer{KeepAlive: -1}).Dial("tcp", c.address)
	if err != nil {
		return nil, err
	}
	conn := socket.New(tcp.(*net.TCPConn))
	_ = conn.SetDeadline(time.Now().Add(c.patience))
	if c.work.protocol == overTLS {
		err = conn.Handshake(ctx, tls.Client, unverified)
	}
	return conn, err
}

func (c *client) close() {
	for _, conn := range c.conns {
		if conn != nil {
			_ = conn.Reset()
		}
	}
}
