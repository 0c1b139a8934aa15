package main

import (
	"errors"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"k8s.io/klog/v2"

	"rouse.example/rouse/internal/local"
)

// logFlags are the logging flags of the commands that run as servers. They
// take the add-on's --zap-* spellings too.
type logFlags struct {
	LogLevel  logLevel `default:"info" env:"ROUSE_LOG_LEVEL" aliases:"zap-log-level" group:"Logging" help:"Least severe level to log: debug, info, warn or error."`
	LogFormat string   `default:"text" env:"ROUSE_LOG_FORMAT" aliases:"zap-encoder" enum:"text,json,console" group:"Logging" help:"Format of log lines: text (also called console) or json."`

	ZapDevel           bool   `hidden:""`
	ZapStacktraceLevel string `hidden:""`
	ZapTimeEncoding    string `hidden:""`
}

// logger returns the logger of a server in a cluster.
func (f logFlags) logger() *slog.Logger {
	return f.install(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.Level(f.LogLevel)}))
}

// terminalLogger returns the logger of rouse run, whose text is for a person to read.
func (f logFlags) terminalLogger() *slog.Logger {
	return f.install(local.NewLogHandler(os.Stderr, slog.Level(f.LogLevel)))
}

// install makes the process's logger, and sends the libraries' logs to it. The handler is that for the text format.
func (f logFlags) install(handler slog.Handler) *slog.Logger {
	if f.LogFormat == "json" {
		handler = slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: slog.Level(f.LogLevel)})
	}
	log := slog.New(handler)
	slog.SetDefault(log)
	klog.SetSlogLogger(log)
	return log
}

type logLevel slog.Level

// UnmarshalText takes slog's names, and zap's "panic" and verbosity numbers.
func (l *logLevel) UnmarshalText(text []byte) error {
	var level slog.Level
	if verbosity, err := strconv.ParseUint(string(text), 10, 8); err == nil {
		level = -slog.Level(verbosity)
	} else if strings.EqualFold(string(text), "panic") {
		level = slog.LevelError
	} else if level.UnmarshalText(text) != nil {
		return errors.New("must be debug, info, warn or error")
	}
	*l = logLevel(level)
	return nil
}
