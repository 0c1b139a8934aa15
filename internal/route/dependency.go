package route

import (
	"iter"
	"slices"
)

// Dependencies returns the keys of the routes that this one wakes directly. A nil route has none.
func (r *Route) Dependencies() []Key {
	if r == nil {
		return nil
	}
	var keys []Key
	for _, dependency := range r.DependsOn {
		keys = append(keys, Key{Namespace: r.Key.Namespace, Name: dependency.Name})
	}
	return keys
}

// Reach yields the starts and then every key that the edges lead to, each once.
func Reach(edges func(Key) []Key, starts ...Key) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		seen := map[Key]bool{}
		for queue := slices.Clip(starts); len(queue) > 0; queue = queue[1:] {
			key := queue[0]
			if seen[key] {
				continue
			}
			if !yield(key) {
				return
			}
			seen[key] = true
			queue = append(queue, edges(key)...)
		}
	}
}
