package telemetry

import (
	"context"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"rouse.example/rouse/interceptor/admit"
)

const (
	// gatherTime is how long lines are collected for one write.
	gatherTime = 10 * time.Millisecond
	// maxBacklog bounds the lines that wait for a slow reader. Past it they are
	// dropped, since a full pipe must not stop traffic.
	maxBacklog = 2 << 20
	// maxFieldBytes bounds what is logged of a target, referrer or user agent.
	maxFieldBytes = 4 << 10
	timeLayout    = "02/Jan/2006:15:04:05 -0700"
)

// accessLog writes a line in the combined log format for each request.
type accessLog struct {
	out                 io.Writer
	log                 *slog.Logger
	due, closed, exited chan struct{}
	closing             sync.Once

	mu      sync.Mutex
	backlog []byte
	dropped int
	// stamp is the text of the second that began at stamped.
	stamp   []byte
	stamped int64
}

func newAccessLog(out io.Writer, log *slog.Logger) *accessLog {
	l := &accessLog{out: out, log: log, due: make(chan struct{}, 1), closed: make(chan struct{}), exited: make(chan struct{})}
	go l.run()
	return l
}

func (l *accessLog) write(ex admit.Exchange, record *admit.Record) {
	head := ex.Head()
	var clientSpace [64]byte
	client := append(clientSpace[:0], '-')
	if head.Client.IsValid() {
		client = head.Client.AppendTo(client[:0])
	}
	var restSpace [512]byte
	rest := appendRequest(restSpace[:0], ex, record)
	now := time.Now()

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.backlog) >= maxBacklog {
		l.dropped++
		return
	}
	if len(l.backlog) == 0 {
		select {
		case l.due <- struct{}{}:
		default:
		}
	}
	if now.Unix() != l.stamped {
		l.stamp, l.stamped = now.AppendFormat(l.stamp[:0], timeLayout), now.Unix()
	}
	l.backlog = append(append(l.backlog, client...), " - - ["...)
	l.backlog = append(append(l.backlog, l.stamp...), rest...)
}

// appendRequest appends what follows the time in a line.
func appendRequest(line []byte, ex admit.Exchange, record *admit.Record) []byte {
	head := ex.Head()
	line = append(appendEscaped(append(line, `] "`...), head.Method), ' ')
	if strings.HasPrefix(head.Target, "/") || head.Target == "*" {
		line = appendEscaped(line, head.Target)
	} else {
		line = appendEscaped(line, head.Path) // A whole URL may hold a password.
	}
	line = append(appendEscaped(append(line, ' '), head.Proto), `" `...)
	line = append(strconv.AppendInt(line, int64(record.Status), 10), ' ')
	line = strconv.AppendInt(line, record.BodyBytes, 10)
	for _, name := range [...]string{"Referer", "User-Agent"} {
		value, _ := ex.Header(name, 0)
		line = append(appendEscaped(append(line, ` "`...), value), '"')
	}
	return append(line, '\n')
}

// appendEscaped writes quotes, backslashes and all but printable ASCII as \xHH,
// so that a client can neither end a field nor address a terminal.
func appendEscaped(line []byte, text string) []byte {
	if text == "" {
		return append(line, '-')
	}
	const hex = "0123456789ABCDEF"
	text = text[:min(len(text), maxFieldBytes)]
	plain := 0
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			line = append(append(line, text[plain:i]...), '\\', 'x', hex[c>>4], hex[c&0xf])
			plain = i + 1
		}
	}
	return append(line, text[plain:]...)
}

func (l *accessLog) run() {
	defer close(l.exited)
	var spare []byte
	for {
		select {
		case <-l.due:
			time.Sleep(gatherTime)
			spare = l.flush(spare)
		case <-l.closed:
			l.flush(spare)
			return
		}
	}
}

// flush writes the backlog, leaves spare in its place, and returns the next spare.
func (l *accessLog) flush(spare []byte) []byte {
	l.mu.Lock()
	lines, dropped := l.backlog, l.dropped
	l.backlog, l.dropped = spare[:0], 0
	l.mu.Unlock()
	if len(lines) > 0 {
		_, _ = l.out.Write(lines) // Standard output has failed, so there is nowhere to say so.
	}
	if dropped > 0 {
		l.log.Warn("access log lines were dropped, as they are not read quickly enough", "lines", dropped)
	}
	return lines
}

func (l *accessLog) close(ctx context.Context) error {
	l.closing.Do(func() { close(l.closed) })
	select {
	case <-l.exited:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
