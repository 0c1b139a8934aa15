package discovery

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// object is a Kubernetes resource.
type object interface {
	runtime.Object
	metav1.Object
}

// mirror follows one kind of object, and keeps only a compact value of each.
// It is a reflector's store rather than an informer, which would keep whole
// objects, queue each change, and back off for up to a minute after an outage.
type mirror[O object, V any] struct {
	// compact returns all that is needed of an object. It must have no side effect.
	compact func(O) V
	// apply is told of each change, in order. A nil value is an absent object.
	// All changes of one list come in one call, so that no half of them is ever acted on.
	apply func([]change[V])

	values map[types.NamespacedName]*V
	synced atomic.Bool
}

type change[V any] struct {
	name          types.NamespacedName
	before, after *V
}

// run blocks until ctx ends. While the API server is away, the values stay as they were.
func (m *mirror[O, V]) run(ctx context.Context, source cache.ListerWatcher, example O, log *slog.Logger) {
	logger := logr.FromSlogHandler(log.Handler())
	cache.NewReflectorWithOptions(source, example, m, cache.ReflectorOptions{
		Name:    "watch",
		Logger:  &logger,
		Backoff: &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 5, Cap: time.Second},
	}).RunWithContext(klog.NewContext(ctx, logger))
}

// compacted stands in for an object in the store that a reflector fills while it streams a list.
type compacted[V any] struct {
	name  types.NamespacedName
	value *V
}

var _ metav1.ObjectMetaAccessor = compacted[int]{}

func (c compacted[V]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: c.name.Namespace, Name: c.name.Name}
}

func (m *mirror[O, V]) read(item any) compacted[V] {
	obj, whole := item.(O)
	if !whole {
		return item.(compacted[V]) //nolint:forcetypeassert // a reflector passes on its own type and what Transformer made
	}
	value := m.compact(obj)
	return compacted[V]{types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}, &value}
}

// The methods below implement [cache.TransformingStore].

func (m *mirror[O, V]) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return m.read(item), nil }
}

func (m *mirror[O, V]) Add(item any) error { return m.Update(item) }

func (m *mirror[O, V]) Update(item any) error {
	c := m.read(item)
	m.apply([]change[V]{{c.name, m.values[c.name], c.value}})
	m.values[c.name] = c.value
	return nil
}

func (m *mirror[O, V]) Delete(item any) error {
	obj, err := meta.Accessor(item)
	if err != nil {
		return err
	}
	name := types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
	if before := m.values[name]; before != nil {
		m.apply([]change[V]{{name: name, before: before}})
		delete(m.values, name)
	}
	return nil
}

func (m *mirror[O, V]) Replace(items []any, _ string) error {
	values := make(map[types.NamespacedName]*V, len(items))
	changes := make([]change[V], 0, len(items))
	for _, item := range items {
		c := m.read(item)
		values[c.name] = c.value
		changes = append(changes, change[V]{c.name, m.values[c.name], c.value})
	}
	for name, before := range m.values {
		if values[name] == nil {
			changes = append(changes, change[V]{name: name, before: before})
		}
	}
	m.values = values
	m.apply(changes)
	m.synced.Store(true)
	return nil
}

func (m *mirror[O, V]) Resync() error { return nil }
