package admit

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"rouse.example/rouse/internal/route"
)

const (
	// logPeriod is the time in which each reason of each route is logged once.
	logPeriod = 10 * time.Second
	// maxLinesPerPeriod bounds the log when many routes fail at once.
	maxLinesPerPeriod = 100
	maxLoggedText     = 512
)

// failureLog writes a line for the first failure of a kind in each period. The metrics count all.
type failureLog struct {
	log *slog.Logger

	mu     sync.Mutex
	began  time.Time
	logged map[failureKind]struct{}
}

type failureKind struct {
	route  route.Key
	reason Reason
}

func newFailureLog(log *slog.Logger) *failureLog {
	return &failureLog{log: log, logged: map[failureKind]struct{}{}}
}

func (l *failureLog) write(key route.Key, reason Reason, host string, err error) {
	if !l.due(failureKind{key, reason}) {
		return
	}
	level, attrs := slog.LevelInfo, []slog.Attr{slog.String("reason", string(reason))}
	if key != (route.Key{}) {
		attrs = append(attrs, slog.String("route", key.String()))
	}
	if reason.Status() >= 500 {
		level = slog.LevelWarn
	}
	if host != "" {
		attrs = append(attrs, slog.String("host", strings.Clone(shorten(host))))
	}
	if err != nil {
		attrs = append(attrs, slog.String("error", reason.describe(err)))
	}
	l.log.LogAttrs(context.Background(), level, "request failed", attrs...)
}

// describe words the error behind a reason for the log.
func (r Reason) describe(err error) string {
	text := err.Error()
	switch r {
	case MalformedRequest, BackendNotHTTP, BackendClosed, ResponseCutShort:
		// A parser quotes the line that it stumbled on, which may be a cookie.
		text, _, _ = strings.Cut(text, `"`)
		if before, _, found := strings.Cut(text, "MIME header"); found {
			text = before + "header"
		}
		text = strings.TrimRight(text, ": ")
	}
	return shorten(text)
}

func shorten(text string) string { return text[:min(len(text), maxLoggedText)] }

func (l *failureLog) due(kind failureKind) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.began) >= logPeriod {
		l.began = time.Now()
		clear(l.logged)
	}
	if _, logged := l.logged[kind]; logged || len(l.logged) >= maxLinesPerPeriod {
		return false
	}
	l.logged[kind] = struct{}{}
	return true
}
