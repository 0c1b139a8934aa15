package main

import (
	"errors"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"k8s.io/klog/v2"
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

// logger returns the process's logger, and sends the libraries' logs to it.
func (f logFlags) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: slog.Level(f.LogLevel)}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if f.LogFormat == "json" {
		handler = slog.NewJSONHandler(os.Stderr, options)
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
