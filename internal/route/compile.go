package route

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"rouse.example/rouse/api/v1beta1"
)

// Options are the installation's settings that bear on routing. Every part of one installation must use the same.
type Options struct {
	// ShareHosts lets any route take requests from an earlier one in another namespace.
	ShareHosts bool
}

// entry is one selector of one route, at its place in the table.
type entry struct {
	Selector

	route *Route
	node  *node
	// rank is the position among the node's entries or, in a staticIndex, among the static routes.
	rank int

	// claimed and granted are set only where namespaces overlap.
	claimed time.Time
	granted bool
	// blockedBy is the earlier claim that keeps this entry out of the table.
	blockedBy *entry
	// shadowedBy is another route's entry for the very same requests, which comes first.
	shadowedBy *entry
}

// Compile builds the table for a set of routes and lists the problems between
// them, ordered by key. The order of routes changes neither.
func Compile(routes []*Route, options Options) (*Table, []Problem) {
	t := &Table{
		routes:   make([]*Route, 0, len(routes)),
		byKey:    make(map[Key]*Route, len(routes)),
		exact:    make(map[string]*node, len(routes)),
		wildcard: map[string]*node{},
	}
	hidden, problems := t.addRoutes(routes)
	entries, crowded := t.addEntries()
	for _, n := range crowded {
		slices.SortFunc(n.entries, precedence)
		n.reindex()
	}
	if !options.ShareHosts {
		t.guardClaims(entries, hidden)
	}
	for i := range entries {
		// A crowded node is cleared in one pass, below.
		if e := &entries[i]; e.blockedBy != nil && len(e.node.entries) == 1 {
			e.node.entries = nil
		}
	}
	for _, n := range crowded {
		before := len(n.entries)
		if n.dropUnreachable(); len(n.entries) < before {
			n.reindex()
		}
	}
	problems = append(problems, conflicts(entries)...)
	problems = append(problems, t.missingDependencies()...)
	slices.SortStableFunc(problems, func(a, b Problem) int { return a.Key.Compare(b.Key) })
	return t, problems
}

func (t *Table) addRoutes(routes []*Route) (hidden map[Key]*Route, problems []Problem) {
	for _, r := range routes {
		if r.Kind == InterceptorRoute || t.byKey[r.Key] == nil {
			t.byKey[r.Key] = r
		}
	}
	hidden = map[Key]*Route{}
	for _, r := range routes {
		if t.byKey[r.Key] == r {
			t.routes = append(t.routes, r)
		} else if r.Kind == HTTPScaledObject {
			hidden[r.Key] = r
			problems = append(problems, r.problem("metadata.name", ReasonHidden,
				"the InterceptorRoute of the same name routes in this object's place: delete or rename one of them"))
		}
	}
	return hidden, problems
}

// addEntries returns all entries, a route's own side by side, and the nodes that have more than one.
func (t *Table) addEntries() (entries []entry, crowded []*node) {
	count := 0
	for _, r := range t.routes {
		for _, rule := range r.Rules {
			count += len(rule.AllHosts()) * len(rule.AllPaths())
		}
	}
	// The nodes point into entries, which therefore must not grow.
	entries = make([]entry, 0, count)
	for _, r := range t.routes {
		for _, rule := range r.Rules {
			for selector := range rule.Selectors() {
				n := t.nodeFor(selector)
				entries = append(entries, entry{Selector: selector, route: r, node: n})
				if n.entries = append(n.entries, &entries[len(entries)-1]); len(n.entries) == 2 {
					crowded = append(crowded, n)
				}
			}
		}
	}
	return entries, crowded
}

// nodeFor returns a selector's node, creating it if need be.
func (t *Table) nodeFor(s Selector) *node {
	var n *node
	switch suffix, wildcard := strings.CutPrefix(s.Host, "*"); {
	case s.Host == AnyHost:
		if t.catchAll == nil {
			t.catchAll = &node{}
		}
		n = t.catchAll
	case wildcard:
		n = childOf(t.wildcard, suffix)
	default:
		n = childOf(t.exact, s.Host)
	}
	for segment := range strings.SplitSeq(s.Path, "/") {
		if segment == "" {
			continue
		}
		if n.children == nil {
			n.children = map[string]*node{}
		}
		n = childOf(n.children, segment)
	}
	return n
}

func childOf(children map[string]*node, name string) *node {
	n := children[name]
	if n == nil {
		n = &node{}
		children[name] = n
	}
	return n
}

// precedence orders the entries of one node, the winner first.
func precedence(a, b *entry) int {
	if order := compareHeaderCounts(b, a); order != 0 {
		return order
	}
	if a.route != b.route {
		return seniority(a.route, b.route)
	}
	return slices.CompareFunc(a.Headers, b.Headers, compareHeaderMatch)
}

func compareHeaderCounts(a, b *entry) int {
	return cmp.Or(len(a.Headers)-len(b.Headers), valueCount(a.Headers)-valueCount(b.Headers))
}

func valueCount(headers []HeaderMatch) int {
	count := 0
	for _, header := range headers {
		if header.Value != nil {
			count++
		}
	}
	return count
}

// seniority puts the older route first, and then, as the add-on does, the greater name.
func seniority(a, b *Route) int {
	if order := a.Created.Compare(b.Created); order != 0 {
		return order
	}
	return strings.Compare(b.Key.String(), a.Key.String())
}

// dropUnreachable removes the entries that are blocked, or that repeat an earlier one.
func (n *node) dropUnreachable() {
	first := make(map[string]*entry, len(n.entries))
	n.entries = slices.DeleteFunc(n.entries, func(e *entry) bool {
		if e.blockedBy != nil {
			return true
		}
		headers := headersKey(e.Headers)
		winner, repeated := first[headers]
		if !repeated {
			first[headers] = e
		} else if winner.route != e.route {
			e.shadowedBy = winner
		}
		return repeated
	})
}

// headersKey is the same for two rules if their headers are. Neither a name nor a value has a line break.
func headersKey(headers []HeaderMatch) string {
	var key strings.Builder
	for _, header := range headers {
		key.WriteString(header.String() + "\n")
	}
	return key.String()
}

// conflicts reports the first entry that each route has lost, for each reason.
func conflicts(entries []entry) []Problem {
	var problems []Problem
	var blocked, shadowed *Route
	for i := range entries {
		e := &entries[i]
		field := "spec.rules"
		if e.route.Kind == HTTPScaledObject {
			field = "spec.hosts"
		}
		if owner := e.blockedBy; owner != nil && e.route != blocked {
			blocked = e.route
			problems = append(problems, e.route.problem(field, ReasonHostConflict,
				"%s gets no requests, since %s %s claimed %s earlier: choose another host or path, or have that route annotated with %s: %s",
				e.Selector, owner.route.Kind, owner.route.Key, owner.Selector, v1beta1.ShareHostsAnnotation, e.route.Key.Namespace))
		}
		if winner := e.shadowedBy; winner != nil && e.route != shadowed {
			shadowed = e.route
			reason := ReasonDuplicateRule
			if winner.route.Key.Namespace != e.route.Key.Namespace {
				reason = ReasonHostConflict
			}
			problems = append(problems, e.route.problem(field, reason,
				"%s gets no requests, since %s %s has the same rule and comes first: change the host, path or headers of one of them",
				e.Selector, winner.route.Kind, winner.route.Key))
		}
	}
	return problems
}

func (t *Table) missingDependencies() []Problem {
	var problems []Problem
	for _, r := range t.routes {
		for i, dependency := range r.DependsOn {
			if t.byKey[Key{r.Key.Namespace, dependency.Name}] == nil {
				problems = append(problems, r.problem(item("spec.dependsOn", i)+".name", ReasonDependencyNotFound,
					"namespace %s has no valid route named %q: correct the name, or create that route", r.Key.Namespace, dependency.Name))
			}
		}
	}
	return problems
}
