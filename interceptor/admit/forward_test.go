package admit_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/admit/admittest"
	"rouse.example/rouse/internal/route"
)

func TestListedPodIsReachedSoonAfterItListens(t *testing.T) {
	for _, silent := range []bool{false, true} {
		for _, delay := range []time.Duration{300 * time.Millisecond, 2 * time.Second, 777 * time.Second} {
			inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
				w.route(app("a"))
				c := w.send(admittest.New(http.MethodPost, "a.test", "/"))
				time.Sleep(time.Second)
				*w.pod("a1") = pod{listensAt: time.Now().Add(delay), silent: silent}
				w.list("a", "a1")
				w.servedBy("a1", c)
				assert.InDelta(t, time.Second+delay, c.record.Duration, float64(30*time.Millisecond))
				assert.Equal(t, 1, w.pod("a1").served)
				assert.Equal(t, []time.Duration{c.record.Duration}, w.wakes, "the wake lasts until the pod listens")
			})
		}
	}
}

// A pod that has refused once gets only probes, which must keep the route's diagnosis alive.
func TestRefusalsAreReportedForAsLongAsARequestWaits(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", readiness(time.Minute)))
		*w.pod("a1") = pod{listensAt: never}
		w.list("a", "a1")
		refusalsIn := func(d time.Duration) uint64 {
			before := w.sample("a").Refusals
			time.Sleep(d)
			return w.sample("a").Refusals - before
		}
		for range 2 {
			c := w.get("a")
			time.Sleep(30 * time.Second)
			assert.Positive(t, refusalsIn(time.Second))
			c.wait()
			assert.Zero(t, refusalsIn(time.Minute))
		}
	})
}

func TestPodThatNeverAnswersGives504AtTheRoutesTimeout(t *testing.T) {
	for _, silent := range []bool{false, true} {
		inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
			w.route(app("a", readiness(5*time.Second)))
			*w.pod("a1") = pod{listensAt: never, silent: silent}
			w.list("a", "a1")
			c := w.get("a")
			w.failed(c, 504, admit.BackendUnreachable, 5*time.Second)
			assert.NotContains(t, fmt.Sprint(c.Answered), "10.1.2.3")
		})
	}
}

func TestRefusedRequestKeepsItsPlaceEvenInAFullQueue(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a", maxPerPod(1), maxHeld(2)))
		first, second := w.get("a", "Delay", "1s"), w.get("a", "Delay", "1s")
		*w.pod("a1") = pod{listensAt: time.Now().Add(time.Second), silent: true}
		w.list("a", "a1")
		third := w.get("a", "Delay", "1s")
		w.servedBy("a1", first, second, third)
		assert.Less(t, first.record.Duration, second.record.Duration)
		assert.Less(t, second.record.Duration, third.record.Duration)
	})
}

func TestPodThatDropsPacketsStallsOneRequestAndComesBack(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a"))
		*w.pod("bad") = pod{listensAt: time.Now().Add(5 * time.Minute), silent: true}
		w.list("a", "bad", "good")
		stalled := 0
		for time.Until(w.pod("bad").listensAt) > 0 {
			c := w.get("a")
			w.servedBy("good", c)
			if c.record.Duration > 0 {
				stalled++
			}
			time.Sleep(time.Second)
		}
		assert.Equal(t, 1, stalled)

		time.Sleep(5 * time.Second)
		w.flood("a", 10, "Delay", "1s")
		w.calls.Wait()
		assert.Equal(t, 5, w.pod("bad").served)
		assert.Empty(t, w.wakes)
	})
}

func TestWhatIsTriedAgain(t *testing.T) {
	closed := admit.Result{Outcome: admit.NoResponse, BodyInHand: true, Reused: true, Err: io.EOF}
	streamed := admit.Result{Outcome: admit.NoResponse, Err: io.EOF}
	notSent := func(err error) admit.Result {
		return admit.Result{Outcome: admit.NotSent, Err: fmt.Errorf("dial: %w", err)}
	}
	for name, test := range map[string]struct {
		method   string
		outcomes []admit.Result
		attempts int
		status   int
		reason   admit.Reason
	}{
		"GET once":                  {"GET", []admit.Result{closed}, 2, 200, ""},
		"GET not twice":             {"GET", []admit.Result{closed, closed}, 2, 502, admit.BackendClosed},
		"GET whose body is spent":   {"GET", []admit.Result{streamed}, 1, 502, admit.BackendClosed},
		"POST never":                {"POST", []admit.Result{closed}, 1, 502, admit.BackendClosed},
		"PUT never":                 {"PUT", []admit.Result{closed}, 1, 502, admit.BackendClosed},
		"POST that was not sent":    {"POST", []admit.Result{{Outcome: admit.NotSent, Reused: true}, notSent(io.EOF)}, 3, 200, ""},
		"not after a timeout":       {"GET", []admit.Result{{Outcome: admit.TimedOut, BodyInHand: true}}, 1, 504, admit.ResponseTimeout},
		"not after a bad response":  {"GET", []admit.Result{{Outcome: admit.BadResponse, BodyInHand: true}}, 1, 502, admit.BackendNotHTTP},
		"not after half a response": {"GET", []admit.Result{{Outcome: admit.CutShort, Status: 200, BodyInHand: true}}, 1, 200, admit.ResponseCutShort},
		"not a stalled body":        {"GET", []admit.Result{{Outcome: admit.BadRequest, Err: os.ErrDeadlineExceeded}}, 1, 408, admit.BodyTimeout},
		"not a bad request":         {"GET", []admit.Result{{Outcome: admit.BadRequest}}, 1, 400, admit.MalformedRequest},
		"not for a client who left": {"GET", []admit.Result{{Outcome: admit.ClientGone, BodyInHand: true}}, 1, 499, admit.ClientLeft},
		"not a bad certificate":     {"GET", []admit.Result{notSent(&tls.CertificateVerificationError{Err: io.EOF})}, 1, 502, admit.BackendTLS},
		"not a pod without TLS":     {"GET", []admit.Result{notSent(tls.RecordHeaderError{})}, 1, 502, admit.BackendTLS},
		"not without descriptors":   {"GET", []admit.Result{notSent(syscall.EMFILE)}, 1, 503, admit.Overloaded},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
				w.route(app("a"))
				w.pod("a1").outcomes = test.outcomes
				w.list("a", "a1")
				c := w.send(admittest.New(test.method, "a.test", "/")).wait()
				require.Len(t, c.attempts, test.attempts)
				assert.Equal(t, test.status, c.record.Status)
				assert.Equal(t, test.reason, c.record.Reason)
				assert.Equal(t, test.method == "GET", c.attempts[0].Replayable)
				for _, again := range c.attempts[1:] {
					assert.True(t, again.Fresh)
					assert.False(t, again.Replayable)
				}
				assert.Zero(t, w.get("a").wait().record.Duration, "the pod was left backed off")
			})
		})
	}
}

func TestReplayGoesToAnotherPodEvenIfThatIsBusier(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a"))
		w.list("a", "busy")
		w.flood("a", 3, "Delay", "1s")
		w.pod("dying").outcomes = []admit.Result{{Outcome: admit.NoResponse, BodyInHand: true}}
		w.list("a", "busy", "dying")
		w.servedBy("busy", w.get("a"))
	})
}

func TestReplayTakesAFreePodEvenPastTheReadinessTimeout(t *testing.T) {
	for name, r := range map[string]*route.Route{
		"not a 504":        app("a", readiness(5*time.Second)),
		"not the fallback": app("a", readiness(5*time.Second), fallback),
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, admit.Config{}, func(_ *testing.T, w *world) {
				w.route(r)
				w.list("spare", "spare1")
				w.pod("dying").outcomes = []admit.Result{{Outcome: admit.NoResponse, BodyInHand: true}}
				held := w.get("a", "Delay", "10s")
				w.list("a", "dying")
				w.list("a", "dying", "sound")
				w.servedBy("sound", held)
			})
		})
	}
}

func TestAttemptCarriesTheTimeoutsAndTheTLSName(t *testing.T) {
	inWorld(t, admit.Config{RequestTimeout: time.Minute, ResponseHeaderTimeout: 300 * time.Second}, func(t *testing.T, w *world) {
		w.route(app("a"), app("b", func(r *route.Route) {
			r.Timeouts = route.Timeouts{Request: new(time.Duration), ResponseHeader: new(time.Second)}
		}))
		start := time.Now()
		ex := admittest.New(http.MethodGet, "a.test", "/")
		ex.Request.TLS = true
		a, b := w.send(ex), w.get("b")
		time.Sleep(time.Second)
		w.list("a", "a1")
		w.list("b", "b1")

		got := a.wait().attempts[0]
		assert.True(t, got.Deadline.Equal(start.Add(time.Minute)))
		assert.Equal(t, 300*time.Second, got.HeaderTimeout)
		assert.Equal(t, "a.ns", got.ServerName)
		got = b.wait().attempts[0]
		assert.Zero(t, got.Deadline)
		assert.Equal(t, time.Second, got.HeaderTimeout)
		assert.Empty(t, got.ServerName)

		w.pod("a1").outcomes = []admit.Result{{Outcome: admit.TimedOut}}
		w.failed(w.get("a", "Delay", "1m"), 504, admit.RequestTimeout, time.Minute)
	})
}

func TestLongDownloadCountsUntilItsLastByte(t *testing.T) {
	inWorld(t, admit.Config{ReadinessTimeout: new(time.Second)}, func(t *testing.T, w *world) {
		w.route(app("a"))
		w.list("a", "a1")
		c := w.get("a", "Delay", "40s")
		time.Sleep(40*time.Second - time.Millisecond)
		assert.Equal(t, admit.State{Open: 1}, w.state("a"))
		w.servedBy("a1", c)
		assert.Equal(t, admit.State{}, w.state("a"))
	})
}

func TestWakeIsReportedWhileItsRequestIsStillStreaming(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a"))
		w.get("a", "Delay", "1h")
		time.Sleep(3 * time.Second)
		w.list("a", "a1")
		time.Sleep(2 * time.Second)
		assert.Equal(t, 3*time.Second, w.sample("a").Wake)
	})
}

func TestPanicInAFrontLeavesNothingCounted(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.route(app("a"))
		w.list("a", "a1")
		ex := admittest.New(http.MethodGet, "a.test", "/")
		ex.Backend = func(*admit.Attempt) admit.Result { panic(http.ErrAbortHandler) }
		assert.Panics(t, func() { w.Serve(ex) })
	})
}

func TestFailuresAreLoggedOncePerPeriodAndWithoutHeaderLines(t *testing.T) {
	inWorld(t, admit.Config{}, func(t *testing.T, w *world) {
		w.flood("nowhere", 100)
		time.Sleep(10 * time.Second)
		w.flood("x\nlevel=ERROR", 100)
		assert.Equal(t, 2, strings.Count(w.log.String(), "\n"))

		for _, text := range []string{`malformed MIME header line: Cookie : secret`, `invalid header "Authorization: secret"`} {
			time.Sleep(10 * time.Second)
			assert.Equal(t, 400, w.Refuse(admit.MalformedRequest, errors.New(text)).Status)
		}
		assert.Equal(t, 2, strings.Count(w.log.String(), "reason=malformed-request"))
		assert.NotContains(t, w.log.String(), "secret")
	})
}
