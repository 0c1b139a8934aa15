package route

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
	for rank, e := range entries {
		e.rank = rank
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
