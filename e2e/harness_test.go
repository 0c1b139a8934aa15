//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

// The fault tests would pass vacuously if the harness could not see a loss or a double delivery.
func TestHarnessSeesLostAndDoubledRequests(t *testing.T) {
	env := harness.New(t)
	env.NeedsNode("a port forward would not outlive the pod's crash")
	env.Deploy(harness.App{Name: "shop", Replicas: 1})
	deliveries := env.CountDeliveries("shop")
	direct := env.Connect("shop", 8080)
	post := func() harness.Response {
		request := direct.Request(http.MethodPost, "shop.test", "/", nil)
		request.Header.Set("X-Request-Id", "POST-twice")
		return direct.Do(request)
	}
	pod := post().Pod
	require.NotEmpty(t, pod)

	traffic := direct.Send(harness.Load{Host: "shop.test", Posts: true})
	env.WaitAnswers(traffic, 10)
	assert.Empty(t, deliveries.Doubled(traffic.Report(), ""))
	env.Control(pod, "crash")
	env.WaitField("Pod", pod, ".status.containerStatuses[0].restartCount", "1")
	env.WaitAnswers(traffic, 10)
	report := traffic.Stop()
	assert.NotEmpty(t, report.Failed)

	env.Eventually("the second delivery", func() error { return post().Check() })
	env.Eventually("its log line", func() error {
		if n := deliveries.Count("POST-twice"); n != 2 {
			return fmt.Errorf("counted %d", n)
		}
		return nil
	})
	assert.Equal(t, []string{"POST-twice"}, deliveries.Doubled(report, "POST"))
}
