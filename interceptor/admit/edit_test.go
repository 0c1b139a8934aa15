package admit_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/admit/admittest"
	"rouse.example/rouse/internal/route"
)

func host(name string) func(*route.Route) {
	return func(r *route.Route) { r.Rules = []route.Rule{{Hosts: []string{name + ".test"}}} }
}

func TestHostEditLetsOpenRequestsFinish(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", host("old"), maxPerPod(1)))
		w.list("a", "a1")
		slow, held := w.get("old", "Delay", "10s"), w.get("old")
		w.route(app("a", host("new"), maxPerPod(1)))
		w.failed(w.get("old"), 404, admit.NoRoute, 0)
		assert.Equal(t, admit.State{Open: 2, Held: 1}, w.state("a"))
		w.servedBy("a1", w.get("new"), slow, held)
		assert.Equal(t, 1, w.pod("a1").peak)
	})
}

func TestHeldRequestsFollowACorrectedTargetAndTimeout(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", func(r *route.Route) { r.Target = service("misspelt") }), app("b"))
		w.list("a", "a1")
		held, hopeless := w.flood("a", 100), w.get("b")
		time.Sleep(time.Second)
		w.route(app("a"), app("b", readiness(3*time.Second)))
		w.servedBy("a1", held...)
		assert.False(t, w.waitedFor("misspelt"))
		w.failed(hopeless, 504, admit.WakeTimeout, 3*time.Second)
	})
}

func TestHeldRequestOfADeletedRouteStaysInItsNamespace(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a"), app("b"))
		a, b := w.get("a"), w.get("b")
		stranger := app("stranger", func(r *route.Route) { r.Key.Namespace, r.Rules = "other", []route.Rule{{}} })
		w.list("stranger", "stranger1")
		w.route(app("renamed", host("a")), stranger)
		w.failed(b, 404, admit.NoRoute, 0)
		assert.Equal(t, 1, w.state("renamed").Held)
		w.list("renamed", "renamed1")
		w.servedBy("renamed1", a)
	})
}

// The world checks that every request ends and that all counts return to zero.
func TestRandomTrafficEditsAndPodsLeaveNothingBehind(t *testing.T) {
	names := []string{"a", "b", "spare"}
	edits := []func(*route.Route){
		fallback, placeholder, overflowPlaceholder, healthz(false), healthz(true), sticky, waitingPage,
		maxHeld(3), maxPerPod(2), readiness(2 * time.Second), dependsOn("b"), host("a"),
	}
	for seed := range uint64(30) {
		inWorld(t, admit.Config{MaxHeld: 12, ReadinessTimeout: new(20 * time.Second)}, func(t *testing.T, w *world) {
			random := rand.New(rand.NewPCG(seed, 0))
			var calls []*call
			for range 300 {
				name := names[random.IntN(len(names))]
				switch step := random.IntN(20); step {
				case 0:
					var routes []*route.Route
					for _, name := range names[:1+random.IntN(len(names))] {
						routes = append(routes, app(name, edits[random.IntN(len(edits))], edits[random.IntN(len(edits))]))
					}
					w.route(routes...)
				case 1, 2:
					w.list(name, []string{name + "1", name + "2"}[:random.IntN(3)]...)
				case 3:
					p := w.pod(name + "1")
					w.locked(func() { p.listensAt, p.silent = time.Now().Add(time.Second), random.IntN(2) == 0 })
				case 4, 5, 6:
					time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
				case 7:
					calls = append(calls, w.send(admittest.New("GET", name+".test", "/healthz")))
				case 8:
					calls = append(calls, w.get(name, navigation...), w.poll(name))
				case 9:
					w.get(name).HangUp()
				default:
					calls = append(calls, w.send(admittest.New("POST", name+".test", "/", "Delay", "300ms")))
				}
			}
			for _, c := range calls {
				assert.NotEqual(t, c.wait().pod != "", c.Answered.Status != 0, "seed %d: a request needs exactly one answer", seed)
			}
		})
	}
}
