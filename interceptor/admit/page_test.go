package admit_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/admit/admittest"
	"rouse.example/rouse/interceptor/waitingpage"
	"rouse.example/rouse/internal/route"
)

var navigation = []string{"Sec-Fetch-Mode", "navigate"}

func waitingPage(r *route.Route) { r.WaitingPage = true }

func (w *world) poll(name string) *call {
	return w.send(admittest.New(http.MethodHead, name+".test", "/", waitingpage.PollHeader, "1"))
}

func TestOnlyABrowsersNavigationGetsTheWaitingPage(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", waitingPage), app("plain"))
		held := []*call{w.get("a", "Sec-Fetch-Mode", "cors"), w.send(admittest.New(http.MethodPost, "a.test", "/", navigation...))}
		plain := w.get("plain", navigation...)
		page := w.get("a", navigation...)
		w.failed(page, 503, admit.WaitingPage, time.Second)
		assert.Equal(t, "no-store", page.header.Get("Cache-Control"))
		assert.NotContains(t, page.Answered.Body, "usually")

		w.failed(w.poll("a"), 503, admit.WaitingPage, 20*time.Second)
		poll := w.poll("a")
		time.Sleep(3 * time.Second)
		w.list("a", "a1")
		w.list("plain", "plain1")
		w.servedBy("a1", held...)
		w.servedBy("plain1", plain)
		assert.Equal(t, 204, poll.wait().Answered.Status)
		assert.Equal(t, 3*time.Second, poll.record.Duration)
		assert.Equal(t, 204, w.poll("a").wait().Answered.Status)
		assert.Equal(t, 2, w.pod("a1").served, "a poll reached the app")

		w.list("a")
		assert.Contains(t, w.get("a", navigation...).wait().Answered.Body, "usually takes about 24 seconds")
	})
}

func TestQuickWakeAndFullPodsShowNoWaitingPage(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", waitingPage, maxPerPod(1)))
		first, second := w.get("a", "Sec-Fetch-Mode", "navigate", "Delay", "1m"), w.get("a", navigation...)
		time.Sleep(900 * time.Millisecond)
		w.list("a", "a1")
		w.servedBy("a1", first, second)
	})
}

func TestWaitingPageGoesOnToTheFallback(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", waitingPage, fallback, readiness(10*time.Second)))
		w.list("spare", "spare1")
		w.failed(w.get("a", navigation...), 503, admit.WaitingPage, time.Second)
		poll := w.poll("a").wait()
		assert.Equal(t, 204, poll.Answered.Status)
		assert.LessOrEqual(t, poll.record.Duration, 10*time.Second)
		w.servedBy("spare1", w.get("a", navigation...))
	})
}
