package route

import (
	"iter"
	"slices"
)

// indexAbove is the number of entries at one prefix past which a lookup by header value is quicker than trying each.
const indexAbove = 8

// headerIndex serves a prefix that many routes share and tell apart by a header's value, such as one for each tenant.
type headerIndex struct {
	// Each entry is listed once, under the rarest value that it requires, or else in rest.
	byValue []valueIndex
	rest    []*entry
}

type valueIndex struct {
	name    string
	entries map[string][]*entry
}

// reindex follows a change to the node's entries.
func (n *node) reindex() {
	for rank, e := range n.entries {
		e.rank = rank
	}
	if n.index = nil; len(n.entries) > indexAbove {
		n.index = newHeaderIndex(n.entries)
	}
}

// rivals yields lists, each in order of precedence, that hold at least the entries which do not exclude these headers.
func (n *node) rivals(headers []HeaderMatch) iter.Seq[[]*entry] {
	return func(yield func([]*entry) bool) {
		if n.index == nil {
			yield(n.entries)
			return
		}
		lists := [][]*entry{n.index.rest}
		for _, values := range n.index.byValue {
			i := slices.IndexFunc(headers, func(h HeaderMatch) bool { return h.Name == values.name && h.Value != nil })
			if i < 0 {
				yield(n.entries)
				return
			}
			lists = append(lists, values.entries[*headers[i].Value])
		}
		slices.Values(lists)(yield)
	}
}

func newHeaderIndex(entries []*entry) *headerIndex {
	uses := map[Field]int{}
	for _, e := range entries {
		for _, header := range e.Headers {
			if header.Value != nil {
				uses[Field{header.Name, *header.Value}]++
			}
		}
	}
	index := &headerIndex{}
	byName := map[string]map[string][]*entry{}
	for _, e := range entries {
		var rarest Field
		for _, header := range e.Headers {
			if header.Value == nil {
				continue
			}
			if field := (Field{header.Name, *header.Value}); rarest.Name == "" || uses[field] < uses[rarest] {
				rarest = field
			}
		}
		if rarest.Name == "" {
			index.rest = append(index.rest, e)
			continue
		}
		values := byName[rarest.Name]
		if values == nil {
			values = map[string][]*entry{}
			byName[rarest.Name] = values
			index.byValue = append(index.byValue, valueIndex{rarest.Name, values})
		}
		values[rarest.Value] = append(values[rarest.Value], e)
	}
	return index
}

func (x *headerIndex) first(headers Headers) *entry {
	best := firstMatch(x.rest, headers)
	for _, values := range x.byValue {
		for line := 0; ; line++ {
			value, ok := headers.Header(values.name, line)
			if !ok {
				break
			}
			if e := firstMatch(values.entries[value], headers); e != nil && (best == nil || e.rank < best.rank) {
				best = e
			}
		}
	}
	return best
}
