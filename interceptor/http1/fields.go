// Package http1 holds the HTTP/1 rules that both fronts share: which header
// fields cross a proxy, and where a message ends. It also parses the strict
// subset of heads that the relay serves. It does no I/O.
package http1

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// kind is what a header field means to a proxy.
type kind uint8

// The kinds from hopByHop on concern one connection only (RFC 9110, section 7.6.1).
const (
	endToEnd kind = iota
	host
	contentLength
	expect
	forwarded
	forwardedFor

	hopByHop
	connection
	te
	transferEncoding
	upgrade
)

type knownField struct {
	name string
	kind kind
}

// knownByLength spares most names any comparison.
var knownByLength = func() (table [20][]knownField) {
	for _, field := range []knownField{
		{"Host", host},
		{"Content-Length", contentLength},
		{"Expect", expect},
		{"Forwarded", forwarded},
		{"X-Forwarded-For", forwardedFor},
		{"Keep-Alive", hopByHop},
		{"Proxy-Authenticate", hopByHop},
		{"Proxy-Authorization", hopByHop},
		{"Proxy-Connection", hopByHop},
		{"Connection", connection},
		{"Te", te},
		{"Transfer-Encoding", transferEncoding},
		{"Upgrade", upgrade},
	} {
		table[len(field.name)] = append(table[len(field.name)], field)
	}
	return table
}()

func kindOf(name string) kind {
	if len(name) < len(knownByLength) {
		for _, known := range knownByLength[len(name)] {
			if sameName(name, known.name) {
				return known.kind
			}
		}
	}
	return endToEnd
}

// sameName compares as ASCII: with equal lengths, no other letter folds to an ASCII one.
func sameName(a, b string) bool {
	return len(a) == len(b) && (a == b || strings.EqualFold(a, b))
}

// removable reports whether Connection may name the field to have it removed.
// Without its Host or its length, a message would be a different one.
func (k kind) removable() bool { return k != host && k != contentLength }

// isHopByHop reports whether a field of this name never crosses a proxy.
func isHopByHop(name string) bool { return kindOf(name) >= hopByHop }

// RemoveHopByHop deletes the hop-by-hop fields, and those that Connection names.
func RemoveHopByHop(header http.Header) {
	for _, list := range header["Connection"] {
		for option := range strings.SplitSeq(list, ",") {
			if name := trimSpace(option); kindOf(name).removable() {
				header.Del(name)
			}
		}
	}
	for name := range header {
		if isHopByHop(name) {
			delete(header, name)
		}
	}
}

// HasToken reports whether any of a field's comma-separated lines holds token, in any case.
func HasToken(lines []string, token string) bool {
	return httpguts.HeaderValuesContainsToken(lines, token)
}

func trimSpace(s string) string {
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func isSpace(b byte) bool { return b == ' ' || b == '\t' }
