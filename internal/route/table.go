package route

import (
	"iter"
	"strings"
)

// Table finds the route for a request. It is immutable, and its zero value is empty.
type Table struct {
	routes []*Route
	byKey  map[Key]*Route

	// Each host has a tree of path segments. A wildcard is keyed by its suffix, from the dot.
	exact, wildcard map[string]*node
	catchAll        *node
}

// node is one path prefix of one host.
type node struct {
	children map[string]*node
	// entries are in order of precedence.
	entries []*entry
	// index is set when there are too many entries to try one by one.
	index *headerIndex
}

// Lookup returns the route with this key, or nil.
func (t *Table) Lookup(key Key) *Route { return t.byKey[key] }

// Routes returns the routes in the order given to Compile, without hidden ones. The caller must not change the slice.
func (t *Table) Routes() []*Route { return t.routes }

// Match returns the route for a request, or nil. The host may have a port, and
// the path is as sent, without the query. Match does not allocate.
func (t *Table) Match(host, escapedPath string, headers Headers) *Route {
	if e := t.find(host, escapedPath, headers); e != nil {
		return e.route
	}
	return nil
}

// Explain is Match, and also returns the one host and path that the request matched.
func (t *Table) Explain(host, escapedPath string, headers Headers) (*Route, Selector) {
	if e := t.find(host, escapedPath, headers); e != nil {
		return e.route, e.Selector
	}
	return nil, Selector{}
}

func (t *Table) find(host, path string, headers Headers) *entry {
	host = ruleHost(host)
	if !isLowerCase(host) || !isClean(path) {
		var buffer requestBuffer
		host, path = buffer.normalize(host, path)
	}
	path = strings.TrimPrefix(path, "/")
	if e := t.exact[host].find(path, headers); e != nil {
		return e
	}
	for root := range t.wildcardsOver(host) {
		if e := root.find(path, headers); e != nil {
			return e
		}
	}
	return t.catchAll.find(path, headers)
}

// wildcardsOver yields the trees of the wildcards that cover a host, the longest first.
func (t *Table) wildcardsOver(host string) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		if len(t.wildcard) == 0 {
			return
		}
		for i := 1; i < len(host); i++ {
			if host[i] != '.' {
				continue
			}
			if root := t.wildcard[host[i:]]; root != nil && !yield(root) {
				return
			}
		}
	}
}

// find tries the longest prefix first. The path has no leading slash.
func (n *node) find(path string, headers Headers) *entry {
	if n == nil {
		return nil
	}
	if len(n.children) > 0 {
		segment, rest, _ := strings.Cut(path, "/")
		if e := n.children[segment].find(rest, headers); e != nil {
			return e
		}
	}
	return n.first(headers)
}

// first returns the first of the node's own entries whose headers match.
func (n *node) first(headers Headers) *entry {
	if n.index != nil {
		return n.index.first(headers)
	}
	return firstMatch(n.entries, headers)
}

func firstMatch(entries []*entry, headers Headers) *entry {
	for _, e := range entries {
		if hasAll(headers, e.Headers) {
			return e
		}
	}
	return nil
}

func hasAll(headers Headers, matches []HeaderMatch) bool {
	for _, match := range matches {
		for line := 0; ; line++ {
			value, ok := headers.Header(match.Name, line)
			if !ok {
				return false
			}
			if match.Value == nil || value == *match.Value {
				break
			}
		}
	}
	return true
}
