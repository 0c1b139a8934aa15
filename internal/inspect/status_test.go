package inspect_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/inspect"
)

func status(t *testing.T, api *fakeAPI) *inspect.Status {
	t.Helper()
	status, err := api.connect(t).Status(t.Context(), shop)
	require.NoError(t, err)
	return status
}

func TestStatusTable(t *testing.T) {
	_, worker, _ := strings.Cut(app("worker"), "---")
	worker = replace(t, worker, "type: external-push", "type: redis", "averageValue: 900", "averageValue: -9223372036854775808m", "{readyReplicas: 2}", "{}")
	api := newFakeAPI(t, installed+app("cart")+worker+`
{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {namespace: shop, name: rollout},
  spec: {minReplicaCount: 3, scaleTargetRef: {apiVersion: example.test/v1, kind: Rollout, name: web}, triggers: [{type: cron, name: "night\e[2J"}]}}`)
	api.serveRollout(`{"spec": {"replicas": 3}, "status": {"replicas": 3}}`)

	var out, messages strings.Builder
	view := inspect.StatusView{Scope: shop, Out: &out, Messages: &messages}
	require.NoError(t, view.Print(status(t, api)))
	assert.Equal(t, `NAME      KIND               STATE    READY   HELD   IN-FLIGHT   RATE      LAST-WAKE   DRIVER    TRIGGERS
cart      HTTPScaledObject   Awake    2/2     1      78          12.35/s   1.23s       kafka     http 39.5/100, kafka 900/1000, cpu 35%/70%
worker    ScaledObject       Waking   0/2     -      -           -         -           cpu       redis 39.5/100, kafka -/1000, cpu 35%/70%
rollout   ScaledObject       Awake    3/3     -      -           -         -           minimum   night [2J
`, out.String())
	assert.Empty(t, messages.String())
}

func TestWorkloadIsFoundIfKEDAFindsIt(t *testing.T) {
	for target, found := range map[string]bool{
		"apiVersion: example.test/v2, kind: Rollout, name: web":   true,
		"apiVersion: example.test/v1, kind: Rollout, name: web":   true,
		"apiVersion: example.test/v2, kind: rollout, name: web":   true,
		"apiVersion: example.test/v3, kind: Rollout, name: web":   false,
		"apiVersion: example.test/v2, kind: RollOut, name: web":   false,
		"apiVersion: example.test/v2, kind: Rollout, name: other": false,
		"apiVersion: example.test/v2, kind: Rollout, name: a/web": false,
		"kind: deployment, name: cart":                            true,
		"kind: DEPLOYMENT, name: cart":                            false,
		"apiVersion: apps/v1beta1, kind: Deployment, name: cart":  true,
	} {
		t.Run(target, func(t *testing.T) {
			api := newFakeAPI(t, installed+app("cart")+`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {namespace: shop, name: web},
  spec: {scaleTargetRef: {`+target+`}}, status: {conditions: [{type: Ready, status: "True"}]}}`)
			api.serveRollout(`{"spec": {"replicas": 2}, "status": {"replicas": 2}}`)
			items := status(t, api).Items
			require.Len(t, items, 2)
			report, text := doctor(t, api, inspect.Question{Scope: shop, Subject: "web"})
			if found {
				assert.Equal(t, new(2), items[1].Replicas)
				assert.Empty(t, faults(report), text)
			} else {
				assert.Equal(t, "WorkloadNotFound", items[1].Reason)
				assert.Equal(t, []string{"FAILED WorkloadNotFound"}, faults(report), text)
			}
		})
	}
}

func TestStatusReadsAScaleOfTheOldVersion(t *testing.T) {
	api := newFakeAPI(t, `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {namespace: shop, name: web},
  spec: {scaleTargetRef: {apiVersion: example.test/v2, kind: Rollout, name: web}}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: web, labels: {app: web}}, status: {conditions: [{type: Ready, status: "True"}]}}`)
	api.serveRollout(`{"apiVersion": "extensions/v1beta1", "spec": {"replicas": 2}, "status": {"replicas": 2, "selector": {"app": "web"}, "targetSelector": "app=web"}}`)
	items := status(t, api).Items
	require.Len(t, items, 1)
	assert.Equal(t, new(2), items[0].Replicas)
	assert.Equal(t, new(1), items[0].ReadyReplicas)
}

func TestStatusDoesWithoutTheOperator(t *testing.T) {
	api := newFakeAPI(t, installed+app("cart"))
	delete(api.documents, demandPath)
	got := status(t, api)
	require.Len(t, got.Items, 1)
	assert.Nil(t, got.Items[0].Traffic)
	assert.EqualValues(t, "Awake", got.Items[0].State)
	require.Len(t, got.Warnings, 1)
	assert.Contains(t, got.Warnings[0], "no live numbers: ask Service keda/scaler")
}

type writerFunc func([]byte)

func (f writerFunc) Write(text []byte) (int, error) {
	f(text)
	return len(text), nil
}

func TestWatchLooksAgainUntilItIsStopped(t *testing.T) {
	api := newFakeAPI(t, installed+app("cart"))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var out strings.Builder
	var warning string
	view := inspect.StatusView{
		Scope: shop,
		Out: writerFunc(func(text []byte) {
			out.Write(text)
			api.down.Store(true)
		}),
		Messages: writerFunc(func(text []byte) {
			warning = string(text)
			stop()
		}),
	}
	cluster := api.connect(t)
	require.NoError(t, view.Watch(ctx, cluster))
	assert.Equal(t, 1, strings.Count(out.String(), "cart"))
	assert.Contains(t, warning, "Warning: out of date: ")

	assert.Error(t, (&inspect.StatusView{Scope: shop}).Watch(t.Context(), cluster), "the first look fails")
}

func TestViewPrintsOnlyWhatChanges(t *testing.T) {
	a, b := inspect.Item{Name: "a", State: "Asleep"}, inspect.Item{Name: "b", State: "Asleep"}
	awake := inspect.Item{Name: "b", State: "Awake"}
	var out, messages strings.Builder
	view := inspect.StatusView{Scope: shop, Out: &out, Messages: &messages}
	for _, items := range [][]inspect.Item{nil, {a, b}, {a, b}, {a, awake}, {awake}, nil, {a}} {
		require.NoError(t, view.Print(&inspect.Status{Items: items, Warnings: []string{"once"}}))
	}
	var rows []string
	for line := range strings.Lines(out.String()) {
		cells := strings.Fields(line)
		rows = append(rows, cells[0]+" "+cells[2])
	}
	assert.Equal(t, []string{"NAME STATE", "a Asleep", "b Asleep", "b Awake", "a Deleted", "b Deleted", "NAME STATE", "a Asleep"}, rows)
	assert.Equal(t, "Warning: once\nNo routes or ScaledObjects found in namespace shop.\n", messages.String())
}
