package admit_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/admit/admittest"
	"rouse.example/rouse/internal/route"
)

var placeholderResponse = route.Response{
	Status: 503,
	Header: []route.Field{{Name: "Content-Type", Value: "text/html"}, {Name: "Refresh", Value: "5"}},
	Body:   "<p>One moment</p>",
}

func placeholder(r *route.Route) { r.Placeholder = &placeholderResponse }

func overflowPlaceholder(r *route.Route) {
	r.Placeholder, r.PlaceholderOnOverflow, r.MaxHeld = &placeholderResponse, true, new(2)
}

func healthz(always bool) func(*route.Route) {
	return func(r *route.Route) {
		r.Static = []route.Static{{Rules: []route.Rule{{Paths: []string{"/healthz"}}}, Response: route.Response{Status: 200, Body: "asleep"}, Always: always}}
	}
}

func (w *world) gotPlaceholder(c *call) {
	w.t.Helper()
	assert.Equal(w.t, admit.Answer{Status: 503, Header: placeholderResponse.Header, Body: placeholderResponse.Body}, c.wait().Answered)
	assert.Zero(w.t, c.record.Duration)
}

func TestPlaceholderAnswersAtOnceAndWakes(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", placeholder))
		w.gotPlaceholder(w.get("a"))
		assert.EqualValues(t, 1, w.sample("a").Misses)
		assert.EqualValues(t, 1, w.sample("a").Count)
		assert.True(t, w.waitedFor("a"))
		time.Sleep(2 * time.Second)
		w.list("a", "a1")
		time.Sleep(3 * time.Second)
		w.servedBy("a1", w.get("a"))
		assert.Equal(t, 2*time.Second, w.sample("a").Wake)
	})
}

func TestPlaceholderGivesWayToTheFallbackWhenAWakeIsStuck(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", placeholder, fallback, readiness(12*time.Second)))
		w.list("spare", "spare1")
		for range 3 {
			w.gotPlaceholder(w.get("a"))
			time.Sleep(5 * time.Second)
		}
		c := w.get("a")
		w.servedBy("spare1", c)
		assert.Zero(t, c.record.Duration)
		assert.EqualValues(t, 4, w.sample("a").Misses, "the scaler must go on hearing that the route has no pod")

		time.Sleep(time.Hour)
		w.gotPlaceholder(w.get("a"))
		time.Sleep(time.Minute)
		w.list("a", "a1")
		w.servedBy("a1", w.get("a"))
	})
}

func TestOnlyTheOverflowGetsThePlaceholder(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", overflowPlaceholder))
		calls := w.flood("a", 3)
		w.gotPlaceholder(calls[2])
		assert.True(t, calls[2].record.Overflowed)
		w.list("a", "a1")
		w.servedBy("a1", calls[:2]...)
	})
}

func TestHealthChecksAreNeverCountedAndWakeNothing(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", healthz(false)), app("b", healthz(true)))
		check := func(name string) *call {
			return w.send(admittest.New(http.MethodGet, name+".test", "/healthz", "Delay", "1s"))
		}
		assert.Equal(t, "asleep", check("a").wait().Answered.Body)
		assert.False(t, w.waitedFor("a"))

		w.list("a", "a1")
		c := check("a")
		assert.Equal(t, admit.State{}, w.state("a"))
		w.servedBy("a1", c)
		assert.Empty(t, c.header)

		w.pod("a1").listensAt = never
		assert.Equal(t, "asleep", check("a").wait().Answered.Body)
		assert.Zero(t, w.sample("a").Count)
		assert.Zero(t, w.state("a").Waking)

		w.list("b", "b1")
		assert.Equal(t, "asleep", check("b").wait().Answered.Body)
		w.servedBy("b1", w.get("b"))
	})
}

func TestBodiesFromConfigMaps(t *testing.T) {
	for name, test := range map[string]struct {
		configMap, key, path string
		status               int
		body, contentType    string
	}{
		"by key":          {"pages", "app.css", "/x", 200, "p{}", "text/css; charset=utf-8"},
		"by path":         {"pages", "", "/app%2Ecss?v=1", 200, "p{}", "text/css; charset=utf-8"},
		"index":           {"pages", "", "/", 200, "hello", "text/html; charset=utf-8"},
		"no extension":    {"pages", "", "/notes", 200, "plain", "text/plain; charset=utf-8"},
		"path misses":     {"pages", "", "/nothing", 200, "", ""},
		"key misses":      {"pages", "nothing", "/", 500, "Internal Server Error\n", "text/plain; charset=utf-8"},
		"other namespace": {"foreign", "", "/", 500, "Internal Server Error\n", "text/plain; charset=utf-8"},
		"deleted":         {"deleted", "", "/", 500, "Internal Server Error\n", "text/plain; charset=utf-8"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
				data := map[string]string{"index.html": "hello", "app.css": "p{}", "notes": "plain"}
				w.SetBodies("ns", "pages", data)
				w.SetBodies("other", "foreign", data)
				w.SetBodies("ns", "deleted", data)
				w.SetBodies("ns", "deleted", nil)
				w.route(app("a", func(r *route.Route) {
					r.Placeholder = &route.Response{Status: 200, ConfigMap: test.configMap, ConfigMapKey: test.key}
				}))
				c := w.send(admittest.New(http.MethodGet, "a.test", test.path)).wait()
				assert.Equal(t, test.status, c.Answered.Status)
				assert.Equal(t, test.body, c.Answered.Body)
				assert.Equal(t, test.contentType, c.header.Get("Content-Type"))
				assert.EqualValues(t, 1, w.sample("a").Misses)
			})
		})
	}
}
