package route

import (
	"cmp"
	"slices"
	"strings"
)

// This file keeps a route from taking requests that a route in another namespace claimed earlier.

const everyNamespace = "*"

// guardClaims grants entries in the order of their claims, and blocks those that would take from one already granted.
func (t *Table) guardClaims(entries []entry, hidden map[Key]*Route) {
	contested := t.contested(entries)
	var book claimBook
	for i, e := range contested {
		if i == 0 || contested[i-1].route != e.route {
			book = newClaimBook(e.route.Inherit(hidden[e.route.Key]).Claims)
		}
		e.claimed = book.since(e.Selector)
	}
	slices.SortFunc(contested, claimOrder)
	for _, e := range contested {
		e.blockedBy = t.victim(e)
		e.granted = e.blockedBy == nil
	}
}

// contested returns the entries whose hosts overlap with those of another namespace.
// Catch-all entries neither take from a named host nor protect anything.
func (t *Table) contested(entries []entry) []*entry {
	type family struct {
		namespace string
		mixed     bool
	}
	// The hosts under one widest wildcard are a family.
	widest := func(host string) *node {
		root := t.exact[host]
		for wildcard := range t.wildcardsOver(host) {
			root = wildcard
		}
		return root
	}
	roots := make([]*node, len(entries))
	families := make(map[*node]family, len(t.exact))
	for i := range entries {
		e := &entries[i]
		if e.Host == AnyHost {
			continue
		}
		roots[i] = widest(e.Host)
		f, known := families[roots[i]]
		families[roots[i]] = family{e.route.Key.Namespace, f.mixed || known && f.namespace != e.route.Key.Namespace}
	}
	var contested []*entry
	for i, root := range roots {
		if families[root].mixed {
			contested = append(contested, &entries[i])
		}
	}
	return contested
}

// claimOrder puts the earlier claim first. Times have whole seconds; in a tie
// the wider entry comes first, so that it is guarded.
func claimOrder(a, b *entry) int {
	if order := cmp.Or(a.claimed.Compare(b.claimed), a.route.Created.Compare(b.route.Created)); order != 0 {
		return order
	}
	if order := cmp.Or(hostDepth(a.Host)-hostDepth(b.Host), len(a.Path)-len(b.Path), compareHeaderCounts(a, b)); order != 0 {
		return order
	}
	if a.route != b.route {
		return seniority(a.route, b.route)
	}
	return cmp.Or(strings.Compare(a.Host, b.Host), strings.Compare(a.Path, b.Path), slices.CompareFunc(a.Headers, b.Headers, compareHeaderMatch))
}

// hostDepth is smaller for a wildcard than for any host that it covers.
func hostDepth(host string) int {
	depth := 2 * strings.Count(host, ".")
	if host[0] == '*' {
		depth--
	}
	return depth
}

// victim returns a granted entry that would lose requests to e against its will.
// It visits the entries that e's requests reach without e, in the order that Match would.
func (t *Table) victim(e *entry) *entry {
	search := victimSearch{taker: e}
	path := strings.Trim(e.Path, "/")
	if search.along(t.exact[e.Host], path) {
		return search.found
	}
	for root := range t.wildcardsOver(e.Host) {
		if search.along(root, path) {
			break
		}
	}
	return search.found
}

// victimSearch's methods report whether the search is over.
type victimSearch struct {
	taker, found *entry
}

// along visits the nodes on the way to a path, the deepest first.
func (s *victimSearch) along(n *node, path string) bool {
	switch {
	case n == nil:
		return false
	case path != "":
		segment, rest, _ := strings.Cut(path, "/")
		if s.along(n.children[segment], rest) {
			return true
		}
	case n != s.taker.node:
		// A more exact host wins even over longer paths.
		if s.below(n); s.found != nil {
			return true
		}
	}
	// The search ends at the first entry that loses requests, or that would have got them all.
	var first *entry
	for rivals := range n.rivals(s.taker.Headers) {
		i := slices.IndexFunc(rivals, func(other *entry) bool {
			return s.loses(other) || other.granted && headersCover(other.Headers, s.taker.Headers)
		})
		if i >= 0 && (first == nil || rivals[i].rank < first.rank) {
			first = rivals[i]
		}
	}
	if first != nil && s.loses(first) {
		s.found = first
	}
	return first != nil
}

// below finds the earliest claim that loses among the longer paths.
func (s *victimSearch) below(n *node) {
	for _, child := range n.children {
		for _, other := range child.entries {
			if s.loses(other) && (s.found == nil || claimOrder(other, s.found) < 0) {
				s.found = other
			}
		}
		s.below(child)
	}
}

func (s *victimSearch) loses(other *entry) bool {
	if !other.granted || other.node == s.taker.node && other.rank < s.taker.rank {
		return false
	}
	namespace, owner := s.taker.route.Key.Namespace, other.route
	return owner.Key.Namespace != namespace && !headersExclude(other.Headers, s.taker.Headers) &&
		!slices.Contains(owner.SharedWith, namespace) && !slices.Contains(owner.SharedWith, everyNamespace)
}
