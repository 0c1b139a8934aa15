package inspect

import "sync"

// memo fetches each key's value once. Its zero value is ready to use.
type memo[K comparable, V any] struct {
	fetches sync.Map
}

func (m *memo[K, V]) get(key K, fetch func() (V, error)) (V, error) {
	once, _ := m.fetches.LoadOrStore(key, sync.OnceValues(fetch))
	return once.(func() (V, error))()
}
