package route

import (
	"strings"
	"unsafe"
)

// This file puts a request's host and path into the form that rules have. The
// common case needs no copy; the others use a buffer on the caller's stack.

// hostName strips the port, an IPv6 address's brackets and the root's dot.
func hostName(host string) string {
	if rest, ok := strings.CutPrefix(host, "["); ok {
		address, _, _ := strings.Cut(rest, "]")
		return address
	}
	if colon := strings.IndexByte(host, ':'); colon >= 0 {
		host = host[:colon]
	}
	return strings.TrimSuffix(host, ".")
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }

func isLowerCase(host string) bool {
	for i := range len(host) {
		if isUpper(host[i]) {
			return false
		}
	}
	return true
}

// isClean reports whether a path has no escape, dot segment or empty segment.
func isClean(path string) bool {
	return strings.IndexByte(path, '%') < 0 && !strings.Contains(path, "/.") && !strings.Contains(path, "//") && !strings.HasPrefix(path, ".")
}

// requestBuffer holds as much of a host and a path as any rule can look at.
type requestBuffer struct {
	host [MaxHostLength]byte
	path [MaxPathLength]byte
}

// normalize returns strings that alias the buffer.
func (b *requestBuffer) normalize(host, path string) (string, string) {
	for i := range len(host) {
		b.host[i] = host[i]
		if isUpper(host[i]) {
			b.host[i] += 'a' - 'A'
		}
	}
	return unsafe.String(&b.host[0], len(host)), unsafe.String(&b.path[0], resolve(b.path[:], path)) //nolint:gosec // The buffer is not written again.
}

// ruleHost returns the name to look up for a Host header, still in its own case.
// Something too long for a DNS name matches only catch-all rules.
func ruleHost(header string) string {
	if name := hostName(header); len(name) <= MaxHostLength {
		return name
	}
	return ""
}

// CleanPath returns a path as routing sees it: escapes decoded, then dot
// segments resolved, with one slash before each segment and none at the end.
func CleanPath(escaped string) string {
	buffer := make([]byte, len(escaped)+1)
	if n := resolve(buffer, escaped); n > 0 {
		return string(buffer[:n])
	}
	return "/"
}

// resolve writes the clean form of a path, or as many of its first segments as fit, and returns the length.
func resolve(out []byte, escaped string) int {
	n := 0
	// Segments that did not fit are still counted, since ".." may take them away again.
	unwritten := 0
	for escaped != "" {
		length, dots := 0, 0
		for escaped != "" {
			var c byte
			if c, escaped = nextByte(escaped); c == '/' {
				break
			}
			if c == '.' {
				dots++
			}
			if length++; n+length < len(out) {
				out[n+length] = c
			}
		}
		switch {
		case dots == length && length < 2:
		case dots == length && length == 2:
			if unwritten > 0 {
				unwritten--
				break
			}
			for n > 0 {
				if n--; out[n] == '/' {
					break
				}
			}
		case unwritten > 0 || n+length >= len(out):
			unwritten++
		default:
			out[n] = '/'
			n += 1 + length
		}
	}
	return n
}

// nextByte decodes the first byte of a path. A % that starts no escape stands for itself.
func nextByte(escaped string) (byte, string) {
	if escaped[0] == '%' && len(escaped) >= 3 {
		high, isHigh := hexDigit(escaped[1])
		low, isLow := hexDigit(escaped[2])
		if isHigh && isLow {
			return high<<4 | low, escaped[3:]
		}
	}
	return escaped[0], escaped[1:]
}

func hexDigit(c byte) (byte, bool) {
	switch lower := c | 0x20; {
	case '0' <= c && c <= '9':
		return c - '0', true
	case 'a' <= lower && lower <= 'f':
		return lower - 'a' + 10, true
	}
	return 0, false
}
