package local

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// say writes a line that stands out from the output of the apps, which share the terminal.
func say(out io.Writer, text string) error {
	_, err := fmt.Fprintf(out, "%s rouse: %s\n", time.Now().Format(time.TimeOnly), text)
	return err
}

// NewLogHandler returns a handler whose lines look like those about wakes and sleeps:
//
//	14:02:11 rouse: warning: request failed (reason=command-failed route=default/app)
func NewLogHandler(out io.Writer, level slog.Level) slog.Handler {
	t := &terminal{out: out}
	return logHandler{terminal: t, Handler: slog.NewTextHandler(&t.attrs, &slog.HandlerOptions{Level: level, ReplaceAttr: withoutBuiltIns})}
}

func withoutBuiltIns(groups []string, attr slog.Attr) slog.Attr {
	if len(groups) == 0 && (attr.Key == slog.TimeKey || attr.Key == slog.LevelKey || attr.Key == slog.MessageKey) {
		return slog.Attr{}
	}
	return attr
}

// logHandler leaves the attributes to a text handler, which writes them to terminal.attrs.
type logHandler struct {
	slog.Handler
	*terminal
}

// terminal is what a handler shares with those derived from it.
type terminal struct {
	mu    sync.Mutex
	attrs bytes.Buffer
	out   io.Writer
}

func (h logHandler) Handle(ctx context.Context, record slog.Record) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.attrs.Reset()
	if err := h.Handler.Handle(ctx, record); err != nil {
		return err
	}
	text := severity(record.Level) + record.Message
	if attrs := strings.TrimSpace(h.attrs.String()); attrs != "" {
		text += " (" + attrs + ")"
	}
	return say(h.out, text)
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.Handler.WithAttrs(attrs), h.terminal}
}

func (h logHandler) WithGroup(name string) slog.Handler {
	return logHandler{h.Handler.WithGroup(name), h.terminal}
}

func severity(level slog.Level) string {
	switch {
	case level >= slog.LevelError:
		return "error: "
	case level >= slog.LevelWarn:
		return "warning: "
	case level >= slog.LevelInfo:
		return ""
	default:
		return "debug: "
	}
}
