package main

import (
	"crypto/tls"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor"
	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/certs"
	"rouse.example/rouse/interceptor/telemetry"
	"rouse.example/rouse/interceptor/upstream"
)

// parseLine reads a line as a shell would: variables first, then arguments.
func parseLine(t *testing.T, line string) (*commands, error) {
	words := strings.Fields(line)
	for len(words) > 0 && strings.Contains(words[0], "=") {
		name, value, _ := strings.Cut(words[0], "=")
		t.Setenv(name, value)
		words = words[1:]
	}
	cli := new(commands)
	_, err := parse(newParser(cli), words)
	return cli, err
}

func engineConfigOf(t *testing.T, line string) interceptor.Config {
	cli, err := parseLine(t, line)
	require.NoError(t, err)
	return cli.Interceptor.engineConfig()
}

func TestWrongSettingIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"interceptor --proxy-prot 1":                                      "--proxy-prot",
		"interceptor --proxy-port 70000":                                  "--proxy-port",
		"interceptor --max-head-bytes 1":                                  "--max-head-bytes",
		"interceptor --drain-timeout=-1s":                                 "--drain-timeout",
		"KEDA_HTTP_PROXY_PORT=http interceptor":                           "KEDA_HTTP_PROXY_PORT",
		"KEDA_HTTP_READINESS_TIMEOUT=30 interceptor":                      "KEDA_HTTP_READINESS_TIMEOUT",
		"KEDA_HTTP_READINESS_TIMEOUT=-1s interceptor":                     "KEDA_HTTP_READINESS_TIMEOUT",
		"KEDA_HTTP_COLD_START_MAX_PENDING_REQUESTS=-1 interceptor":        "KEDA_HTTP_COLD_START_MAX_PENDING_REQUESTS",
		"KEDA_HTTP_LOG_REQUESTS=maybe interceptor":                        "KEDA_HTTP_LOG_REQUESTS",
		"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=udp interceptor":              "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL",
		"KEDA_HTTP_PROXY_TLS_MIN_VERSION=1.1 interceptor":                 "KEDA_HTTP_PROXY_TLS_MIN_VERSION",
		"KEDA_HTTP_TLS_CIPHER_SUITES=AES interceptor":                     "KEDA_HTTP_TLS_CIPHER_SUITES",
		"KEDA_HTTP_TLS_CURVE_PREFERENCES=P-1 interceptor":                 "KEDA_HTTP_TLS_CURVE_PREFERENCES",
		"KEDA_HTTP_TLS_MIN_VERSION=1.3 interceptor --tls-max-version 1.2": "KEDA_HTTP_TLS_MIN_VERSION",
		"ROUSE_HEAD_TIMEOUT=0s interceptor":                               "ROUSE_HEAD_TIMEOUT",
		"ROUSE_LOG_LEVEL=loud interceptor":                                "ROUSE_LOG_LEVEL",
		"ROUSE_PROXY_SERVICE=proxy interceptor":                           "ROUSE_PROXY_SERVICE",
	} {
		t.Run(line, func(t *testing.T) {
			_, err := parseLine(t, line)
			require.ErrorContains(t, err, want)
		})
	}
}

func TestAnotherCommandsVariableIsIgnored(t *testing.T) {
	_, err := parseLine(t, "KEDA_HTTP_PROXY_PORT=tcp://10.0.0.1:80 OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=udp version")
	require.NoError(t, err)
}

func TestFlagDefaultsAreTheEnginesOwn(t *testing.T) {
	want := interceptor.DefaultConfig()
	got := engineConfigOf(t, "KEDA_HTTP_PROXY_PORT= KEDA_HTTP_READINESS_TIMEOUT= KEDA_HTTP_FORCE_HTTP2=true interceptor")
	want.ProxyAddress, want.AdminAddress, want.MetricsAddress, want.ShutdownDelay = ":8080", ":9090", ":2223", 5*time.Second
	want.Upstream = upstream.Options{ConnectTimeout: 500 * time.Millisecond, MaxIdle: 1000, MaxIdlePerHost: 200}
	want.Telemetry = telemetry.Config{TracesProtocol: "console", Version: buildVersion()}
	require.Equal(t, want, got)
}

func TestAddOnVariables(t *testing.T) {
	cli, err := parseLine(t, `
		KEDA_HTTP_PROXY_PORT=1 KEDA_HTTP_ADMIN_PORT=2 OTEL_PROM_EXPORTER_PORT=3 OTEL_PROM_EXPORTER_ENABLED=false PROFILING_BIND_ADDRESS=:4
		KEDA_HTTP_WATCH_NAMESPACE=shop KEDA_HTTP_DIRECT_POD_ROUTING=false
		KEDA_HTTP_REQUEST_TIMEOUT=5s KEDA_HTTP_READINESS_TIMEOUT=0 KEDA_HTTP_RESPONSE_HEADER_TIMEOUT=6s
		KEDA_HTTP_COLD_START_MAX_PENDING_REQUESTS=0 KEDA_HTTP_ENABLE_COLD_START_HEADER=False KEDA_HTTP_LOG_REQUESTS=true
		KEDA_HTTP_CONNECT_TIMEOUT=7s KEDA_HTTP_MAX_IDLE_CONNS=8 KEDA_HTTP_MAX_IDLE_CONNS_PER_HOST=9
		KEDA_HTTP_SHUTDOWN_DELAY=10s KEDA_HTTP_DRAIN_TIMEOUT=0 KEDA_HTTP_SCALER_CONFIG_MAP_INFORMER_RSYNC_PERIOD=60m
		KEDA_HTTP_PROXY_TLS_ENABLED=true KEDA_HTTP_PROXY_TLS_PORT=11 KEDA_HTTP_PROXY_TLS_CERT_PATH=/c KEDA_HTTP_PROXY_TLS_KEY_PATH=/k
		KEDA_HTTP_PROXY_TLS_CERT_STORE_PATHS=/a,/b, KEDA_HTTP_TLS_CA_DIRS=/ca KEDA_HTTP_PROXY_TLS_SKIP_VERIFY=true
		KEDA_HTTP_TLS_MIN_VERSION=1.2 KEDA_HTTP_PROXY_TLS_MIN_VERSION=1.3 KEDA_HTTP_PROXY_TLS_MAX_VERSION=1.2
		KEDA_HTTP_TLS_CIPHER_SUITES=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 KEDA_HTTP_TLS_CURVE_PREFERENCES=P-256,CurveP384,X25519
		OTEL_EXPORTER_OTLP_METRICS_ENABLED=true OTEL_EXPORTER_OTLP_TRACES_ENABLED=true OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=grpc
		interceptor`)
	require.NoError(t, err)

	want := interceptor.DefaultConfig()
	want.ProxyAddress, want.AdminAddress, want.MetricsAddress, want.ProfilingAddress, want.TLSAddress = ":1", ":2", ":3", ":4", ":11"
	want.NoMetrics, want.ShutdownDelay, want.DrainTimeout = true, 10*time.Second, 0
	want.Admit = admit.Config{
		RequestTimeout: 5 * time.Second, ResponseHeaderTimeout: 6 * time.Second,
		ReadinessTimeout: new(time.Duration), MaxHeldPerRoute: new(int),
	}
	want.Upstream = upstream.Options{ConnectTimeout: 7 * time.Second, MaxIdle: 8, MaxIdlePerHost: 9}
	want.Telemetry = telemetry.Config{AccessLog: os.Stdout, OTLPMetrics: true, Traces: true, TracesProtocol: "grpc", Version: buildVersion()}
	want.Certs = certs.Config{
		CertFile: "/c", KeyFile: "/k", StoreDirs: []string{"/a", "/b"}, CADirs: []string{"/ca"}, SkipVerify: true,
		MinVersion: tls.VersionTLS12, MaxVersion: tls.VersionTLS12,
		CipherSuites: []certs.CipherSuite{certs.CipherSuite(tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256)},
		Curves:       []certs.Curve{certs.Curve(tls.CurveP256), certs.Curve(tls.CurveP384), certs.Curve(tls.X25519)},
	}
	require.Equal(t, want, cli.Interceptor.engineConfig())
	cluster := cli.Interceptor.Cluster.config()
	require.Equal(t, "shop", cluster.Namespace)
	require.False(t, cluster.DirectPodRouting || cluster.EarlyAdmission)
}

func TestOldTimeoutNamesWinUnlessZero(t *testing.T) {
	const current = "KEDA_HTTP_READINESS_TIMEOUT=1s KEDA_HTTP_RESPONSE_HEADER_TIMEOUT=1s "
	for old, want := range map[string]time.Duration{"2s": 2 * time.Second, "0s": time.Second} {
		got := engineConfigOf(t, current+"KEDA_CONDITION_WAIT_TIMEOUT="+old+" KEDA_RESPONSE_HEADER_TIMEOUT="+old+" interceptor").Admit
		require.Equal(t, want, *got.ReadinessTimeout)
		require.Equal(t, want, got.ResponseHeaderTimeout)
	}
}

func TestZapFlags(t *testing.T) {
	for level, want := range map[string]slog.Level{"debug": slog.LevelDebug, "error": slog.LevelError, "panic": slog.LevelError, "5": -5} {
		cli, err := parseLine(t, "interceptor --zap-log-level="+level+" --zap-encoder=json --zap-time-encoding=rfc3339 --zap-stacktrace-level error --zap-devel=false")
		require.NoError(t, err)
		require.Equal(t, want, slog.Level(cli.Interceptor.Log.LogLevel))
		require.Equal(t, "json", cli.Interceptor.Log.LogFormat)
	}
}
