package admit_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/admit/admittest"
)

func TestFloodWhileAsleep(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", maxHeld(100)), app("b"))
		w.list("b", "b1")
		calls := w.flood("a", 1000)
		for _, c := range calls[100:] {
			w.failed(c, 503, admit.TooManyHeld, 0)
		}
		last := calls[999]
		assert.Equal(t, "too many pending requests\n", last.Answered.Body)
		assert.NotEmpty(t, last.header.Get("Retry-After"))
		assert.True(t, last.record.Overflowed)
		assert.Equal(t, 100, w.state("a").Held)
		w.servedBy("b1", w.get("b"))

		w.list("a", "a1")
		w.servedBy("a1", calls[:100]...)
	})
}

func TestLiftingTheRoutesBoundLeavesTheTotal(t *testing.T) {
	inWorld(t, admit.Config{MaxHeldPerRoute: new(5), MaxHeld: 20}, func(t *testing.T, w *world) {
		w.route(app("a"), app("b", maxHeld(0)))
		w.failed(w.flood("a", 6)[5], 503, admit.TooManyHeld, 0)
		w.failed(w.flood("b", 16)[15], 503, admit.Overloaded, 0)
		assert.Equal(t, 15, w.state("b").Held)
		w.route()
	})
}

func TestFloodedRouteGivesUpItsNewestSeats(t *testing.T) {
	for name, config := range map[string]admit.Config{"count": {MaxHeld: 90}, "memory": {MaxHeldBytes: 90 * 16 << 10}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, config, func(t *testing.T, w *world) {
				w.route(app("a"), app("b"), app("c"))
				flood := w.flood("a", 200)
				assert.Equal(t, 90, w.state("a").Held)
				w.flood("b", 200)
				modest := w.flood("c", 10)
				w.flood("a", 200)
				assert.Equal(t, 40, w.state("a").Held)
				assert.Equal(t, 40, w.state("b").Held)

				w.list("c", "c1")
				w.list("a", "a1")
				w.servedBy("c1", modest...)
				w.servedBy("a1", flood[:40]...)
				w.failed(flood[40], 503, admit.Overloaded, 0)
				w.route()
			})
		})
	}
}

func TestLargeRequestsTakeMoreOfTheRoom(t *testing.T) {
	inWorld(t, admit.Config{MaxHeldBytes: 1 << 20}, func(t *testing.T, w *world) {
		w.route(app("a"))
		for range 20 {
			ex := admittest.New(http.MethodPost, "a.test", "/")
			ex.Request.Footprint = 128 << 10
			w.send(ex)
		}
		assert.Equal(t, 8, w.state("a").Held)
		w.route()
	})
}
