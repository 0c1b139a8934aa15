package admit_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/admit/admittest"
	"rouse.example/rouse/internal/route"
)

func sticky(r *route.Route) { r.Session = &route.Session{Cookie: "pod", Lifetime: time.Hour} }

func (w *world) cookie(c *call) *http.Cookie {
	w.t.Helper()
	cookie, err := http.ParseSetCookie(c.wait().header.Get("Set-Cookie"))
	require.NoError(w.t, err)
	return cookie
}

func TestSessionStaysWithItsPodWhileThatLasts(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", sticky))
		w.list("a", "a1")
		cookie := w.cookie(w.get("a"))
		assert.Regexp(t, `^pod=[0-9a-f]{16}; Path=/; Max-Age=3600; HttpOnly; SameSite=Lax$`, cookie.Raw)

		w.list("a", "a1", "a2", "a3")
		header := []string{"Cookie", "theme=dark", "Cookie", "xpod=1; pod=" + cookie.Value + "; z", "Delay", "1s"}
		calls := w.flood("a", 20, header...)
		w.servedBy("a1", calls...)
		assert.Empty(t, calls[0].header.Get("Set-Cookie"))

		w.pod("a1").listensAt = never
		moved := w.get("a", header...)
		assert.NotEqual(t, cookie.Value, w.cookie(moved).Value)
		assert.Zero(t, moved.record.Waited)
	})
}

func TestCookieSelectsOnlyAmongTheRoutesOwnPods(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", sticky), app("b", sticky))
		w.list("a", "a1", "a2")
		w.list("b", "b1", "b2")
		for _, value := range []string{w.cookie(w.get("b")).Value, "b1", "", "ffffffffffffffff"} {
			c := w.get("a", "Cookie", "pod="+value)
			assert.NotEqual(t, value, w.cookie(c).Value)
			assert.Contains(t, []string{"a1", "a2"}, c.pod)
		}
	})
}

func TestCookieIsScopedToTheMatchedPrefixAndScheme(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", sticky, func(r *route.Route) { r.Rules[0].Paths = []string{"/my media/"} }))
		w.list("a", "a1")
		cookie := w.cookie(w.send(admittest.New(http.MethodGet, "a.test", "/my%20media/1", "X-Forwarded-Proto", "https")))
		assert.Equal(t, "/my%20media", cookie.Path)
		assert.True(t, cookie.Secure)
	})
}
