package http1

import (
	"fmt"
	"math"
	"strconv"
)

// Limits on the parts of a chunked body that are not data. The first two are net/http's.
const (
	maxSizeDigits   = 16
	maxSizeLine     = 4000
	maxTrailerBytes = 64 << 10
)

type framing uint8

const (
	byLength framing = iota
	byChunks
	byClose
)

// position is where a Body stands in the grammar of RFC 9112, section 7.1.
type position uint8

const (
	inSize position = iota
	afterSize
	inExtension
	beforeSizeLF
	beforeDataCR
	beforeDataLF
	beforeTrailer
	inTrailerName
	inTrailerValue
	beforeTrailerLF
	beforeFinalLF
	ended
	broken
)

// Body follows a message body as its bytes pass by, to tell where it ends.
// The zero value is an empty body.
type Body struct {
	// opaque counts the data bytes that come next, and size is a chunk's size while it is read.
	opaque, size int64
	// data counts the data bytes passed, and syntax the bytes of this size line or trailer section.
	data     int64
	syntax   int32
	framing  framing
	position position
}

// Chunked reports whether the body comes in chunks.
func (b *Body) Chunked() bool { return b.framing == byChunks }

// EndsAtClose reports whether only the end of the connection ends the body.
func (b *Body) EndsAtClose() bool { return b.framing == byClose }

// Done reports whether the body's last byte has passed.
func (b *Body) Done() bool {
	return b.position == ended || b.framing == byLength && b.opaque == 0
}

// DataBytes returns how many bytes have passed, not counting the syntax of chunks.
func (b *Body) DataBytes() int64 { return b.data }

// Opaque returns how many of the next bytes are data, which need not be seen.
func (b *Body) Opaque() int64 { return b.opaque }

// Skip passes n bytes unseen, at most Opaque.
func (b *Body) Skip(n int64) {
	b.opaque -= n
	b.data += n
}

// Scan passes the bytes of p that belong to the body, and returns their number.
// It stops before the first byte that breaks the framing, with ErrFraming.
func (b *Body) Scan(p []byte) (int, error) {
	passed := 0
	for passed < len(p) && !b.Done() {
		if b.opaque > 0 {
			n := min(b.opaque, int64(len(p)-passed))
			b.Skip(n)
			passed += int(n)
			continue
		}
		if b.position = b.advance(p[passed]); b.position == broken {
			return passed, fmt.Errorf("%w: malformed chunk", ErrFraming)
		}
		passed++
	}
	return passed, nil
}

// advance returns the position after one byte of chunk syntax.
func (b *Body) advance(c byte) position {
	b.syntax++
	switch {
	case b.position <= beforeSizeLF && b.syntax <= maxSizeLine:
		return b.advanceSizeLine(c)
	case b.position == beforeDataCR && c == '\r':
		return beforeDataLF
	case b.position == beforeDataLF && c == '\n':
		b.syntax = 0
		return inSize
	case b.position >= beforeTrailer && b.syntax <= maxTrailerBytes:
		return b.advanceTrailers(c)
	}
	return broken
}

func (b *Body) advanceSizeLine(c byte) position {
	if digit := hexValue(c); b.position == inSize && digit >= 0 {
		if b.syntax > maxSizeDigits || b.size > math.MaxInt64>>4 {
			return broken
		}
		b.size = b.size<<4 | digit
		return inSize
	}
	switch {
	case b.syntax == 1: // no digit
		return broken
	case b.position == beforeSizeLF && c == '\n':
		b.opaque, b.size, b.syntax = b.size, 0, 0
		if b.opaque == 0 {
			return beforeTrailer
		}
		return beforeDataCR
	case b.position == beforeSizeLF:
		return broken
	case c == '\r':
		return beforeSizeLF
	case b.position == inExtension && isValueByte(c), b.position == inSize && c == ';':
		return inExtension
	case isSpace(c):
		return afterSize
	}
	return broken
}

func (b *Body) advanceTrailers(c byte) position {
	switch at := b.position; {
	case at == beforeTrailer && c == '\r':
		return beforeFinalLF
	case (at == beforeTrailer || at == inTrailerName) && tokenBytes[c]:
		return inTrailerName
	case at == inTrailerName && c == ':', at == inTrailerValue && isValueByte(c):
		return inTrailerValue
	case at == inTrailerValue && c == '\r':
		return beforeTrailerLF
	case at == beforeTrailerLF && c == '\n':
		return beforeTrailer
	case at == beforeFinalLF && c == '\n':
		return ended
	}
	return broken
}

// AppendChunk appends data as one chunk. No data is no chunk, since an empty one would end the body.
func AppendChunk(dst, data []byte) []byte {
	if len(data) == 0 {
		return dst
	}
	dst = append(strconv.AppendInt(dst, int64(len(data)), 16), crlf...)
	return append(append(dst, data...), crlf...)
}
