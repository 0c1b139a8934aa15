// Package upstream opens connections to backends, and keeps idle HTTP/1.1 ones
// for reuse. No goroutine belongs to a connection: whoever gets one reads and
// writes it directly, and then releases or closes it.
package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"sync"
	"sync/atomic"
	"time"

	"rouse.example/rouse/interceptor/admit"
)

// freshFor is how long a connection counts as freshly used. It is well below
// the shortest keep-alive timeouts in use (a second or two), so that a request
// that cannot be replayed does not race the backend's close.
const freshFor = 250 * time.Millisecond

// Options configure a Pool. A zero field takes the default in brackets.
type Options struct {
	// ConnectTimeout bounds one TCP connect [500 ms].
	ConnectTimeout time.Duration
	// MaxIdle [1,000] and MaxIdlePerHost [200] bound the idle connections. Past either, the oldest is closed.
	MaxIdle, MaxIdlePerHost int
	// IdleTimeout closes a connection that nobody has used [90 s].
	IdleTimeout time.Duration
	// TLS returns the settings for a backend of this name [the system's roots].
	TLS func(serverName string) *tls.Config
}

// Pool hands out connections to backends.
type Pool struct {
	options Options
	started time.Time
	// hosts maps a destination to its *host, so that requests share no lock across backends.
	hosts  sync.Map
	idle   atomic.Int64
	closed atomic.Bool
}

type destination struct {
	address, serverName string
}

// NewPool returns an empty pool.
func NewPool(options Options) *Pool {
	options.ConnectTimeout = cmp.Or(options.ConnectTimeout, 500*time.Millisecond)
	options.MaxIdle = cmp.Or(options.MaxIdle, 1000)
	options.MaxIdlePerHost = cmp.Or(options.MaxIdlePerHost, 200)
	options.IdleTimeout = cmp.Or(options.IdleTimeout, 90*time.Second)
	if options.TLS == nil {
		options.TLS = func(serverName string) *tls.Config { return &tls.Config{ServerName: serverName} }
	}
	return &Pool{options: options, started: time.Now()}
}

// now reads only the monotonic clock, at half the cost of time.Now.
func (p *Pool) now() time.Duration { return time.Since(p.started) }

// Get returns a connection fit for the attempt, with no deadline set. After an
// error, nothing has reached the backend.
func (p *Pool) Get(ctx context.Context, attempt *admit.Attempt) (*Conn, error) {
	to := destination{attempt.Address, attempt.ServerName}
	if !attempt.Fresh {
		if conn := p.reuse(to, attempt.Replayable); conn != nil {
			return conn, nil
		}
	}
	conn, err := p.dial(ctx, attempt, []string{"http/1.1"})
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: conn, pool: p, destination: to}, nil
}

func (p *Pool) reuse(to destination, replayable bool) *Conn {
	host := p.find(to)
	if host == nil {
		return nil
	}
	maxAge := p.options.IdleTimeout
	if !replayable {
		maxAge = min(maxAge, freshFor)
	}
	for {
		conn := host.takeNewest()
		if conn == nil {
			return nil
		}
		age := p.now() - conn.idleSince
		if age > maxAge {
			// Its replacement joins the pool, which would otherwise grow with every such request.
			_ = conn.Close()
			return nil
		}
		if replayable && conn.warm(age) || conn.check() {
			conn.heads, conn.EndedWithBody = 0, false
			return conn
		}
		_ = conn.Close()
	}
}

func (p *Pool) find(to destination) *host {
	found, _ := p.hosts.Load(to)
	host, _ := found.(*host)
	return host
}

// keep makes a connection idle, within the limits.
func (p *Pool) keep(conn *Conn) {
	for conn.host == nil || !conn.host.add(conn) {
		found, _ := p.hosts.LoadOrStore(conn.destination, &host{pool: p, destination: conn.destination})
		conn.host, _ = found.(*host)
	}
	switch {
	case p.closed.Load():
		p.Close()
	case p.idle.Load() > int64(p.options.MaxIdle):
		p.evictOldest()
	}
}

// evictOldest keeps backends that have gone quiet from crowding out a busy one.
func (p *Pool) evictOldest() {
	var oldest *host
	oldestSince := forever
	for host := range p.eachHost {
		if since := host.oldest(); since < oldestSince {
			oldest, oldestSince = host, since
		}
	}
	if oldest != nil {
		oldest.closeIdle(oldestSince)
	}
}

// Close closes the idle connections, and from now on those that are released.
func (p *Pool) Close() {
	p.closed.Store(true)
	for host := range p.eachHost {
		host.closeIdle(forever)
	}
}

func (p *Pool) eachHost(yield func(*host) bool) {
	for _, found := range p.hosts.Range {
		if host, _ := found.(*host); !yield(host) {
			return
		}
	}
}
