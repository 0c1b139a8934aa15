package http1

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const crlf = "\r\n"

// ErrFraming says that a message's end is ambiguous or broken, so its connection must not be used again.
var ErrFraming = errors.New("ambiguous or broken framing")

// HeadLength returns the length of the head at the start of data, empty line
// included, or 0 if it has not ended. The first searched bytes are known to
// hold no end. Like net/http, it takes a bare LF for the end of a line.
func HeadLength(data []byte, searched int) int {
	for at := max(searched-len(crlf), 0); ; {
		lineEnd := bytes.IndexByte(data[at:], '\n')
		if lineEnd < 0 {
			return 0
		}
		at += lineEnd + 1
		switch rest := data[at:]; {
		case len(rest) >= 1 && rest[0] == '\n':
			return at + 1
		case len(rest) >= 2 && rest[0] == '\r' && rest[1] == '\n':
			return at + 2
		}
	}
}

// RequestBody returns the framing of any request head, however odd. It refuses
// whatever two readers might frame differently (RFC 9112, sections 5 and 6).
func RequestBody(head string) (Body, error) {
	requestLine, fields, _ := strings.Cut(head, "\n")
	var body Body
	framed := false
	for line := range strings.Lines(fields) {
		line = trimLineEnd(line)
		if line == "" {
			break
		}
		name, value, _ := strings.Cut(line, ":")
		if !isToken(name) {
			return Body{}, fmt.Errorf("%w: folded line or invalid field name", ErrFraming)
		}
		kind := kindOf(name)
		if kind != contentLength && kind != transferEncoding {
			continue
		}
		var ok bool
		if body, ok = declaredBody(kind, trimSpace(value)); !ok || framed {
			return Body{}, fmt.Errorf("%w: invalid or repeated Content-Length or Transfer-Encoding", ErrFraming)
		}
		framed = true
	}
	if body.Chunked() && !strings.HasSuffix(trimLineEnd(requestLine), " HTTP/1.1") {
		return Body{}, fmt.Errorf("%w: chunks outside HTTP/1.1", ErrFraming)
	}
	return body, nil
}

func trimLineEnd(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}

// declaredBody reads the value of Content-Length or Transfer-Encoding.
func declaredBody(field kind, value string) (_ Body, ok bool) {
	if field == transferEncoding {
		return Body{framing: byChunks}, sameName(value, "chunked")
	}
	length, err := strconv.ParseUint(value, 10, 63)
	return Body{opaque: int64(length)}, err == nil
}
