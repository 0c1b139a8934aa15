// Package mirror follows Kubernetes objects, and keeps only a compact value of each.
package mirror

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// Object is a Kubernetes resource.
type Object interface {
	runtime.Object
	metav1.Object
}

// Mirror follows one kind of object. It is a reflector's store rather than an
// informer, which would queue each change and, after an outage, back off for up to a minute.
type Mirror[O Object, V any] struct {
	// Compact returns all that is needed of an object. It must have no side effect.
	Compact func(O) V
	// Apply is told of each change, in order.
	// All changes of one list come in one call, so that no half of them is ever acted on.
	Apply func([]Change[V])
	// Current makes each list show the present, where the server's cache might lag. That is slow for many objects.
	Current bool

	values          map[types.NamespacedName]*V
	synced, missing atomic.Bool
}

// Change is one object's value before and after. A nil value is an absent object.
type Change[V any] struct {
	Name          types.NamespacedName
	Before, After *V
}

// Synced reports whether the first list has been applied.
func (m *Mirror[O, V]) Synced() bool { return m.synced.Load() }

// Missing reports whether the server lacks the resource itself. It is up to date when Apply is called.
func (m *Mirror[O, V]) Missing() bool { return m.missing.Load() }

// Run blocks until ctx ends. While the API server is away, the values stay as they were.
func (m *Mirror[O, V]) Run(ctx context.Context, source cache.ListerWatcher, example O, log *slog.Logger) {
	logger := logr.FromSlogHandler(log.Handler())
	whole := cache.ToListerWatcherWithContext(source)
	paged := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return m.listPage(ctx, whole, example, options, log)
		},
		WatchFuncWithContext: whole.WatchWithContext,
	}
	cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(paged, source), example, m, cache.ReflectorOptions{
		Name:    "watch",
		Logger:  &logger,
		Backoff: &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 5, Cap: time.Second},
	}).RunWithContext(klog.NewContext(ctx, logger))
}

// compacted stands in for an object while a reflector gathers a list.
type compacted[V any] struct {
	name  types.NamespacedName
	value *V
}

var _ metav1.ObjectMetaAccessor = compacted[int]{}

func (c compacted[V]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: c.name.Namespace, Name: c.name.Name}
}

func (compacted[V]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (c compacted[V]) DeepCopyObject() runtime.Object { return c }

func (m *Mirror[O, V]) read(item any) compacted[V] {
	obj, whole := item.(O)
	if !whole {
		return item.(compacted[V]) //nolint:forcetypeassert // a reflector passes on its own type and what Transformer made
	}
	value := m.Compact(obj)
	return compacted[V]{types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}, &value}
}

// The methods below implement [cache.TransformingStore].

func (m *Mirror[O, V]) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return m.read(item), nil }
}

func (m *Mirror[O, V]) Add(item any) error { return m.Update(item) }

func (m *Mirror[O, V]) Update(item any) error {
	c := m.read(item)
	m.Apply([]Change[V]{{c.name, m.values[c.name], c.value}})
	m.values[c.name] = c.value
	return nil
}

func (m *Mirror[O, V]) Delete(item any) error {
	obj, err := meta.Accessor(item)
	if err != nil {
		return err
	}
	name := types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
	if before := m.values[name]; before != nil {
		m.Apply([]Change[V]{{Name: name, Before: before}})
		delete(m.values, name)
	}
	return nil
}

func (m *Mirror[O, V]) Replace(items []any, _ string) error {
	m.replace(items, false)
	return nil
}

func (m *Mirror[O, V]) Resync() error { return nil }

func (m *Mirror[O, V]) replace(items []any, missing bool) {
	values := make(map[types.NamespacedName]*V, len(items))
	changes := make([]Change[V], 0, len(items))
	for _, item := range items {
		c := m.read(item)
		values[c.name] = c.value
		changes = append(changes, Change[V]{c.name, m.values[c.name], c.value})
	}
	for name, before := range m.values {
		if values[name] == nil {
			changes = append(changes, Change[V]{Name: name, Before: before})
		}
	}
	m.values = values
	m.missing.Store(missing)
	m.Apply(changes)
	m.synced.Store(true)
}
