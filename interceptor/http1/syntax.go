package http1

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/net/http/httpguts"
)

var tokenBytes = func() (table [256]bool) {
	for c := range table {
		table[c] = httpguts.IsTokenRune(rune(c))
	}
	return table
}()

// tokenLength returns the length of the token that s starts with.
func tokenLength(s string) int {
	for i := range len(s) {
		if !tokenBytes[s[i]] {
			return i
		}
	}
	return len(s)
}

func isToken(s string) bool { return s != "" && tokenLength(s) == len(s) }

func isValueByte(c byte) bool { return c >= ' ' && c != 0x7f || c == '\t' }

// valueLength returns how many bytes at the start of s may stand in a field's
// value. Cookies make values long, so it takes eight bytes a step until one of
// them is a control character.
func valueLength(s string) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	p := unsafe.Slice(unsafe.StringData(s), len(s))
	n := 0
	for {
		for ; n+8 <= len(p); n += 8 {
			word := binary.LittleEndian.Uint64(p[n:])
			if ((word-ones*' ')|((word^ones*0x7f)-ones))&^word&highs != 0 {
				break
			}
		}
		for n < len(p) && p[n] >= ' ' && p[n] != 0x7f {
			n++
		}
		if n == len(p) || p[n] != '\t' {
			return n
		}
		n++
	}
}

// hexValue returns -1 for a byte that is no hexadecimal digit.
func hexValue(c byte) int64 {
	switch lower := c | 0x20; {
	case '0' <= c && c <= '9':
		return int64(c - '0')
	case 'a' <= lower && lower <= 'f':
		return int64(lower-'a') + 10
	}
	return -1
}
