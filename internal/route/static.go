package route

import "strings"

// MatchStatic returns the first static route that a request of this route matches, or nil.
// It takes what Match takes, and does not allocate.
func (r *Route) MatchStatic(host, escapedPath string, headers Headers) *Static {
	if len(r.Static) == 0 {
		return nil
	}
	host, path := ruleHost(host), escapedPath
	if !isLowerCase(host) || !isClean(path) || !strings.HasPrefix(path, "/") {
		var buffer requestBuffer
		host, path = buffer.normalize(host, path)
	}
	if r.staticIndex != nil {
		return r.staticIndex.first(host, strings.TrimPrefix(path, "/"), headers)
	}
	for i := range r.Static {
		for _, rule := range r.Static[i].Rules {
			if rule.coversPath(path) && rule.coversHost(host) && hasAll(headers, rule.Headers) {
				return &r.Static[i]
			}
		}
	}
	return nil
}

// staticIndex holds static routes in the trees of a table. Their order decides, not the longest prefix.
type staticIndex struct {
	trees  Table
	static []Static
}

// newStaticIndex returns nil for so few rules that trying each is quicker.
func newStaticIndex(static []Static) *staticIndex {
	var entries []entry
	for i := range static {
		for _, rule := range static[i].Rules {
			for selector := range rule.Selectors() {
				entries = append(entries, entry{Selector: selector, rank: i})
			}
		}
	}
	if len(entries) <= indexAbove {
		return nil
	}
	index := &staticIndex{trees: Table{exact: map[string]*node{}, wildcard: map[string]*node{}}, static: static}
	for i := range entries {
		e := &entries[i]
		e.node = index.trees.nodeFor(e.Selector)
		e.node.entries = append(e.node.entries, e)
	}
	for i := range entries {
		if n := entries[i].node; n.index == nil && len(n.entries) > indexAbove {
			n.index = newHeaderIndex(n.entries)
		}
	}
	return index
}

// first takes a path with no leading slash.
func (x *staticIndex) first(host, path string, headers Headers) *Static {
	rank := len(x.static)
	rank = x.trees.exact[host].lowestRank(path, headers, rank)
	rank = x.trees.catchAll.lowestRank(path, headers, rank)
	for root := range x.trees.wildcardsOver(host) {
		rank = root.lowestRank(path, headers, rank)
	}
	if rank == len(x.static) {
		return nil
	}
	return &x.static[rank]
}

// lowestRank returns the lowest of rank and those of the entries that match along a path.
func (n *node) lowestRank(path string, headers Headers, rank int) int {
	for n != nil {
		if e := n.first(headers); e != nil {
			rank = min(rank, e.rank)
		}
		var segment string
		segment, path, _ = strings.Cut(path, "/")
		n = n.children[segment]
	}
	return rank
}
