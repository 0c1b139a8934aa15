package cooldown

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

const cooldown = 300 * time.Second

// world has one route for each ScaledObject, under the same name. KEDA last heard of each at the start.
type world struct {
	mu         sync.Mutex
	began      time.Time
	requests   map[string]time.Time
	lastActive map[string]time.Time
	// writes holds the times of the writes, from the start.
	writes   map[string][]time.Duration
	refusing string
	unlisted bool
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{began: time.Now(), requests: map[string]time.Time{}, lastActive: map[string]time.Time{}, writes: map[string][]time.Duration{}}
		client := fake.NewSimpleDynamicClient(runtime.NewScheme())
		client.PrependReactor("patch", "scaledobjects", w.patch)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go (&Keeper{InUse: w.inUse, Following: w.following, Client: client, Log: slog.New(slog.DiscardHandler)}).Run(ctx, w.began)
		time.Sleep(Interval / 2) // between two looks
		test(t, w)
	})
}

func (w *world) do(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) request(name string) { w.do(func() { w.requests[name] = time.Now() }) }

func (w *world) written(name string) (writes []time.Duration) {
	w.do(func() { writes = w.writes[name] })
	return writes
}

func (w *world) inUse(since time.Time) (keys []route.Key) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, at := range w.requests {
		if !at.Before(since) {
			keys = append(keys, route.Key{Namespace: "shop", Name: name})
		}
	}
	return keys
}

func (w *world) following(key route.Key) ([]*keda.ScaledObject, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unlisted {
		return nil, false
	}
	so := &keda.ScaledObject{Namespace: key.Namespace, Name: key.Name, Cooldown: cooldown, LastActive: w.began}
	if at, renewed := w.lastActive[key.Name]; renewed {
		so.LastActive = at
	}
	return []*keda.ScaledObject{so}, true
}

func (w *world) patch(action clienttesting.Action) (bool, runtime.Object, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	patch, _ := action.(clienttesting.PatchAction)
	if patch.GetName() == w.refusing || patch.GetSubresource() != "status" {
		return true, nil, errors.New("refused")
	}
	var object struct {
		Status struct {
			LastActiveTime metav1.Time `json:"lastActiveTime"`
		} `json:"status"`
	}
	err := json.Unmarshal(patch.GetPatch(), &object)
	w.lastActive[patch.GetName()] = object.Status.LastActiveTime.Time
	w.writes[patch.GetName()] = append(w.writes[patch.GetName()], object.Status.LastActiveTime.Sub(w.began))
	return true, nil, err
}

func TestBusyWorkloadIsRenewedTwiceInACooldown(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for range 50 {
			w.request("web")
			time.Sleep(10 * time.Second)
		}
		assert.Equal(t, []time.Duration{151 * time.Second, 302 * time.Second, 453 * time.Second}, w.written("web"))
	})
}

func TestOneMissedRequestIsRenewedOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		time.Sleep(20 * time.Second)
		w.request("web")
		time.Sleep(time.Hour)
		assert.Equal(t, []time.Duration{151 * time.Second}, w.written("web"))
	})
}

func TestNothingIsWrittenWhileKEDAKeepsUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for _, pause := range []time.Duration{0, time.Second, cooldown / 3, cooldown, time.Hour} {
			time.Sleep(pause)
			w.request("web")
			w.do(func() { w.lastActive["web"] = time.Now().Truncate(time.Second) })
		}
		time.Sleep(time.Hour)
		assert.Empty(t, w.written("web"))
	})
}

func TestRequestBeforeTheListIsNotForgotten(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.do(func() { w.unlisted = true })
		time.Sleep(20 * time.Second)
		w.request("web")
		time.Sleep(180 * time.Second)
		w.do(func() { w.unlisted = false })
		time.Sleep(time.Hour)
		assert.Equal(t, []time.Duration{201 * time.Second}, w.written("web"))
	})
}

func TestRefusedWriteIsRepeatedAndHarmsNoOther(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.do(func() { w.refusing = "web" })
		time.Sleep(20 * time.Second)
		w.request("web")
		w.request("api")
		time.Sleep(180 * time.Second)
		w.do(func() { w.refusing = "" })
		time.Sleep(time.Hour)
		assert.Equal(t, []time.Duration{151 * time.Second}, w.written("api"))
		assert.Equal(t, []time.Duration{201 * time.Second}, w.written("web"))
	})
}

func TestRequestOlderThanTheCooldownIsGivenUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.do(func() { w.refusing = "web" })
		time.Sleep(20 * time.Second)
		w.request("web")
		time.Sleep(cooldown + 5*Interval)
		w.do(func() { w.refusing = "" })
		time.Sleep(time.Hour)
		assert.Empty(t, w.written("web"))
	})
}
