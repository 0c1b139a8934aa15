//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"rouse.example/rouse/e2e/harness"
)

var monitoringAlerts = harness.Path("charts", "rouse", "files", "alerts.yaml")

func TestAlertRulesPassPromtool(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{
		{"check", "rules", monitoringAlerts},
		{"test", "rules", harness.Path("e2e", "testdata", "alerts_test.yaml")},
	} {
		output, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput()
		assert.NoError(t, err, "%s", output)
	}
}

// Every query must find data, which a misspelt metric or label would not.
func TestDashboardAndAlertsFindTheirDataInPrometheus(t *testing.T) {
	env := harness.New(t)
	env.NeedsNode("Prometheus runs beside the test and scrapes Service addresses")
	rouse := env.Install("monitoring.dashboard.enabled=true")
	env.Deploy(harness.App{Name: "shop"})
	env.Route("shop", "")
	env.Deploy(harness.App{Name: "stuck", ReadyDelay: time.Hour})
	env.Route("stuck", "timeouts: {conditionWait: 2s}\nwaitingPage: true")
	env.WaitAsleep("shop")
	query := monitoringStartPrometheus(t, env)

	rouse.WaitOK("shop.test", "/")
	rouse.Send(harness.Load{Host: "shop.test", Clients: 1, Pause: 200 * time.Millisecond})
	navigation := rouse.Request(http.MethodGet, "stuck.test", "/", nil)
	navigation.Header.Set("Sec-Fetch-Mode", "navigate")
	require.Equal(t, "waiting-page", rouse.Do(navigation).Reason)
	rouse.Send(harness.Load{Host: "stuck.test", Clients: 2})
	handedOff := rouse.Request(http.MethodGet, "shop.test", "/", nil)
	handedOff.Header.Set("Connection", "Upgrade")
	handedOff.Header.Set("Upgrade", "nothing")
	require.NoError(t, rouse.Do(handedOff).Check())

	queries := monitoringDashboardQueries(t, env.Field("ConfigMap", "rouse-dashboard", `.data.rouse\.json`))
	require.Greater(t, len(queries), 15)
	for _, expression := range append(queries, monitoringAlertSelectors(t)...) {
		env.Eventually(expression, func() error { return query(expression) })
	}
}

// monitoringDashboardQueries returns the queries of panels and variables, filled in as Grafana would.
func monitoringDashboardQueries(t *testing.T, text string) []string {
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(text), &dashboard))
	fill := strings.NewReplacer("$namespace", ".*", "$route", ".*", "$__rate_interval", "10s", "$__interval", "1s", "$__range_s", "300", "$__range", "5m").Replace
	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, fill(target.Expr))
		}
	}
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, labelValues.ReplaceAllString(fill(variable.Query), `$1 and on ($2) {$2!=""}`))
		}
	}
	return queries
}

// monitoringAlertSelectors returns the series that the alerts read. It adds each rule in a form that needs no trouble.
func monitoringAlertSelectors(t *testing.T) []string {
	text, err := os.ReadFile(monitoringAlerts)
	require.NoError(t, err)
	var file struct {
		Groups []struct{ Rules []struct{ Expr string } }
	}
	require.NoError(t, yaml.Unmarshal(text, &file))
	selector := regexp.MustCompile(`\b(interceptor|scaler)_\w+({[^}]*})?`)
	var selectors []string
	for _, rule := range file.Groups[0].Rules {
		found := selector.FindAllString(rule.Expr, -1)
		require.NotEmpty(t, found)
		selectors = append(append(selectors, found...), "("+rule.Expr+") or vector(0)")
	}
	return selectors
}

// monitoringStartPrometheus returns a check that a query gives at least one number.
func monitoringStartPrometheus(t *testing.T, env *harness.Env) func(string) error {
	dir := t.TempDir()
	config := filepath.Join(dir, "prometheus.yml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		"{global: {scrape_interval: 1s}, rule_files: [%q], scrape_configs: [{job_name: rouse, static_configs: [{targets: ['%s:2223', '%s:2223']}]}]}",
		monitoringAlerts,
		env.Field("Service", harness.Interceptor+"-metrics", ".spec.clusterIP"),
		env.Field("Service", harness.Operator, ".spec.clusterIP")), 0o600))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	address := free.Addr().String()
	env.Start("prometheus", "--config.file="+config, "--storage.tsdb.path="+dir, "--web.listen-address="+address)
	prometheus := env.ConnectTo(address)

	return func(expression string) error {
		response := prometheus.Get(address, "/api/v1/query?query="+url.QueryEscape(expression))
		if err := response.Check(); err != nil {
			return err
		}
		var answer struct {
			Data struct {
				Result []struct{ Value [2]json.RawMessage }
			}
		}
		if err := json.Unmarshal([]byte(response.Body), &answer); err != nil {
			return err
		}
		for _, sample := range answer.Data.Result {
			if string(sample.Value[1]) != `"NaN"` {
				return nil
			}
		}
		return fmt.Errorf("no number in %s", response.Body)
	}
}
