package harness

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// Step is one value of a workload's spec.replicas, and when it was seen.
type Step struct {
	Replicas int
	At       time.Time
}

// History is every value that a workload's spec.replicas takes. Polling would miss a flap.
type History struct {
	env *Env

	mu    sync.Mutex
	steps []Step
	// grown is closed and replaced with each new step.
	grown chan struct{}
}

// WatchReplicas records a workload's replicas, from the present number on, until the test ends.
func (e *Env) WatchReplicas(kind, name string) *History {
	e.T.Helper()
	object := e.Get(kind, name)
	gvk := object.GroupVersionKind()
	mapping, err := e.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: gvk.Group, Kind: gvk.Kind}, gvk.Version)
	require.NoError(e.T, err)
	objects, err := dynamic.NewForConfig(e.Config)
	require.NoError(e.T, err)
	watcher, err := watchtools.NewRetryWatcherWithContext(e.T.Context(), object.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = "metadata.name=" + name
			return objects.Resource(mapping.Resource).Namespace(e.Namespace).Watch(ctx, options)
		},
	})
	require.NoError(e.T, err)

	h := &History{env: e, grown: make(chan struct{})}
	h.add(object)
	go func() {
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(*unstructured.Unstructured); ok {
				h.add(object)
			}
		}
	}()
	return h
}

func (h *History) add(object *unstructured.Unstructured) {
	replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.steps) == 0 || h.steps[len(h.steps)-1].Replicas != int(replicas) {
		h.steps = append(h.steps, Step{int(replicas), time.Now()})
		close(h.grown)
		h.grown = make(chan struct{})
	}
}

// Values returns the numbers so far, in order.
func (h *History) Values() []int {
	h.mu.Lock()
	defer h.mu.Unlock()
	values := make([]int, len(h.steps))
	for i, step := range h.steps {
		values[i] = step.Replicas
	}
	return values
}

// Wait returns the first step to this number after a time, the moment that it is seen.
func (h *History) Wait(replicas int, after time.Time) Step {
	h.env.T.Helper()
	for timeout := time.After(Patience); ; {
		h.mu.Lock()
		steps, grown := h.steps, h.grown
		h.mu.Unlock()
		if i := slices.IndexFunc(steps, func(s Step) bool { return s.Replicas == replicas && s.At.After(after) }); i >= 0 {
			return steps[i]
		}
		select {
		case <-grown:
			continue
		case <-timeout:
		case <-h.env.T.Context().Done():
		}
		h.env.T.Fatalf("gave up waiting for %d replicas; they went %v", replicas, h.Values())
	}
}
