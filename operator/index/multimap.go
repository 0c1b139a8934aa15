package index

import "slices"

// multimap holds a few values for each of many keys; a slice is much smaller than a set.
type multimap[K, V comparable] map[K][]V

// move refiles a value from one list of keys under another.
func (m multimap[K, V]) move(value V, from, to []K) {
	for _, key := range from {
		if slices.Contains(to, key) {
			continue
		}
		if m[key] = slices.DeleteFunc(m[key], func(v V) bool { return v == value }); len(m[key]) == 0 {
			delete(m, key)
		}
	}
	for i, key := range to {
		if !slices.Contains(from, key) && !slices.Contains(to[:i], key) {
			m[key] = append(m[key], value)
		}
	}
}

// store sets or, for a nil value, deletes an entry.
func store[K comparable, V any](m map[K]*V, key K, value *V) {
	if value == nil {
		delete(m, key)
	} else {
		m[key] = value
	}
}
