package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"rouse.example/rouse/operator"
)

func TestOperatorTakesTheAddOnsSettings(t *testing.T) {
	cli, err := parseLine(t, `KEDA_HTTP_SCALER_PORT=1 KEDA_HTTP_SCALER_TARGET_ADMIN_NAMESPACE=proxies KEDA_HTTP_SCALER_TARGET_ADMIN_SERVICE=admin
		KEDA_HTTP_SCALER_TARGET_ADMIN_PORT=2 KEDA_HTTP_SCALER_TARGET_ADMIN_DEPLOYMENT=ignored KEDA_HTTP_QUEUE_TICK_DURATION=1s
		KEDAHTTP_OPERATOR_EXTERNAL_SCALER_SERVICE=scaler KEDAHTTP_OPERATOR_EXTERNAL_SCALER_PORT=3
		KEDA_HTTP_OPERATOR_NAMESPACE=keda KEDA_HTTP_OPERATOR_WATCH_NAMESPACE=shop KEDA_HTTP_OPERATOR_LEADER_ELECTION_LEASE_DURATION=1m
		OTEL_PROM_EXPORTER_ENABLED=false OTEL_PROM_EXPORTER_PORT=4 OTEL_EXPORTER_OTLP_TRACES_ENABLED=true
		operator --leader-elect --health-probe-bind-address=:5 --profiling-bind-address=0 --zap-log-level=debug
		--metrics-bind-address=:8443 --metrics-secure=true --metrics-auth=true --metrics-cert-dir=/certs`)
	require.NoError(t, err)
	require.Equal(t, operator.Config{
		WatchNamespace:  "shop",
		ScalerAddress:   "scaler.keda:3",
		Interceptors:    types.NamespacedName{Namespace: "proxies", Name: "admin"},
		InterceptorPort: 2,
		Surge:           true,
		Election:        &operator.Election{Namespace: "keda", LeaseDuration: time.Minute, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second},
		GRPCAddress:     ":1", HealthAddress: ":5", MetricsAddress: ":4", NoMetrics: true,
		ShutdownDelay: 2 * time.Second,
		Telemetry:     operator.Telemetry{Traces: true, TracesProtocol: "console", Version: buildVersion()},
	}, cli.Operator.config())
}

func TestOperatorNamesAWrongSetting(t *testing.T) {
	const valid = " operator --target-admin-namespace=a --target-admin-service=b --external-scaler-service=c"
	for line, want := range map[string]string{
		"operator --target-admin-namespace=a --external-scaler-service=c": "KEDA_HTTP_SCALER_TARGET_ADMIN_SERVICE",
		"KEDA_HTTP_OPERATOR_LEADER_ELECTION_LEASE_DURATION=5s" + valid:    "KEDA_HTTP_OPERATOR_LEADER_ELECTION_LEASE_DURATION",
		"KEDA_HTTP_SCALER_TARGET_ADMIN_PORT=0" + valid:                    "KEDA_HTTP_SCALER_TARGET_ADMIN_PORT",
		"ROUSE_SURGE=perhaps" + valid:                                     "ROUSE_SURGE",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := parseLine(t, line)
			require.ErrorContains(t, err, want)
		})
	}
}
