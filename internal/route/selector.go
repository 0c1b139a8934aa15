package route

import (
	"iter"
	"slices"
	"strings"
)

// Selector is one host and one path prefix of a rule, with the rule's headers.
type Selector struct {
	Host, Path string
	Headers    []HeaderMatch
}

// String returns a form such as "shop.example.com/api [X-Tenant: blue]".
func (s Selector) String() string {
	var text strings.Builder
	text.WriteString(s.Host + s.Path)
	for _, header := range s.Headers {
		text.WriteString(" [" + header.String() + "]")
	}
	return text.String()
}

// Selectors yields every pair of one of the rule's hosts and one of its paths.
func (r Rule) Selectors() iter.Seq[Selector] {
	return func(yield func(Selector) bool) {
		for _, host := range r.AllHosts() {
			for _, path := range r.AllPaths() {
				if !yield(Selector{Host: host, Path: path, Headers: r.Headers}) {
					return
				}
			}
		}
	}
}

func (r Rule) coversHost(host string) bool {
	return slices.ContainsFunc(r.AllHosts(), func(pattern string) bool {
		suffix, wildcard := strings.CutPrefix(pattern, "*")
		return pattern == AnyHost || pattern == host || wildcard && len(host) > len(suffix) && strings.HasSuffix(host, suffix)
	})
}

func (r Rule) coversPath(path string) bool {
	return slices.ContainsFunc(r.AllPaths(), func(prefix string) bool {
		rest, ok := strings.CutPrefix(path, strings.TrimSuffix(prefix, "/"))
		return ok && (rest == "" || rest[0] == '/')
	})
}

// headersCover reports whether every request that has the narrow headers also has the wide ones.
func headersCover(wide, narrow []HeaderMatch) bool {
	for _, w := range wide {
		implied := slices.ContainsFunc(narrow, func(n HeaderMatch) bool {
			return n.Name == w.Name && (w.Value == nil || n.Value != nil && *n.Value == *w.Value)
		})
		if !implied {
			return false
		}
	}
	return true
}

// headersExclude reports whether a and b want different values of one header.
func headersExclude(a, b []HeaderMatch) bool {
	for _, x := range a {
		for _, y := range b {
			if x.Name == y.Name && x.Value != nil && y.Value != nil && *x.Value != *y.Value {
				return true
			}
		}
	}
	return false
}

// Overlaps reports whether some host and path match both rules, whatever their headers.
func (r Rule) Overlaps(other Rule) bool {
	return (slices.ContainsFunc(other.AllHosts(), r.coversHost) || slices.ContainsFunc(r.AllHosts(), other.coversHost)) &&
		(slices.ContainsFunc(other.AllPaths(), r.coversPath) || slices.ContainsFunc(r.AllPaths(), other.coversPath))
}
