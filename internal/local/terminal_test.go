package local_test

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/local"
)

func TestLogLinesLookLikeThoseAboutWakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := slog.New(local.NewLogHandler(&out, slog.LevelInfo))
		log.Debug("hidden")
		log.Info("ready")
		log.With("route", "shop/cart").Warn("request failed", "error", "one\ntwo")
		log.WithGroup("tls").Error("cannot reload", "count", 2)
		assert.Equal(t, strings.ReplaceAll(`NOW rouse: ready
NOW rouse: warning: request failed (route=shop/cart error="one\ntwo")
NOW rouse: error: cannot reload (tls.count=2)
`, "NOW", time.Now().Format(time.TimeOnly)), out.String())
	})
}

func TestLogFlagsChooseTheLevelAndTheFormat(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]struct{ line, absent string }{
		"--log-level=info":  {`(?m)^[\d:]{8} rouse: warning: request failed \(reason=command-failed `, "level="},
		"--log-level=warn":  {`rouse: warning: request failed`, "rouse: ready"},
		"--log-format=json": {`"level":"WARN","msg":"request failed"`, "rouse: warning"},
	} {
		r := run(t, flag, "--", "false")
		require.Equal(t, http.StatusBadGateway, r.get("any").status)
		r.await(want.line)
		assert.NotContains(t, r.output(), want.absent, flag)
	}
}
