package http1

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/textproto"
	"slices"
	"strings"

	"rouse.example/rouse/internal/route"
)

// MaxResponseHead bounds a response's head, in bytes, and MaxInterim the 1xx responses before the final one.
const (
	MaxResponseHead = 1 << 20
	MaxInterim      = 100
)

// ErrManyInterim says that a backend has passed MaxInterim.
var ErrManyInterim = fmt.Errorf("more than %d interim responses", MaxInterim)

const (
	maxResponseFields = 4096
	// statusAt is where the status code starts in a status line.
	statusAt = len("HTTP/1.1 ")
)

// Response is a response head.
type Response struct {
	Status int
	Body   Body
	// Close says that the backend takes no more requests on this connection.
	Close bool

	statusLine string
	section
}

// Parse reads the whole head of the response to a request with this method; r
// then aliases it. A head outside the strict subset is normalized first, and
// its connection is not trusted with another request.
func (r *Response) Parse(head, method string) error {
	if r.parseStrict(head, method) {
		return nil
	}
	if head, ok := normalize(head); !ok || !r.parseStrict(head, method) {
		// Quoting the head could put a cookie in the log.
		return errors.New("malformed or ambiguous HTTP response head")
	}
	r.Close = true
	return nil
}

// WantsRestOfBody reports whether a backend that gave this answer early is
// taken to want the rest of the request's body still (RFC 9112, section 9.5).
func (r *Response) WantsRestOfBody() bool { return r.Status < http.StatusMultipleChoices && !r.Close }

// Reset lets go of the head.
func (r *Response) Reset() { *r = Response{section: r.emptied()} }

func (r *Response) parseStrict(head, method string) bool {
	r.Reset()
	if !r.parseStatusLine(head) || !r.parse(head[len(r.statusLine):], maxResponseFields) {
		return false
	}
	var options connectionOptions
	r.Body = Body{framing: byClose, opaque: math.MaxInt64}
	for _, f := range r.fields {
		switch f.kind {
		case contentLength, transferEncoding:
			body, ok := declaredBody(f.kind, r.value(f))
			if !ok || !r.Body.EndsAtClose() {
				return false
			}
			r.Body = body
		case connection:
			options.read(r.value(f))
		default:
		}
	}
	legacy := strings.HasPrefix(head, "HTTP/1.0")
	if legacy && r.Body.Chunked() || options.named > maxConnectionOptions {
		return false
	}
	if options.named > 0 {
		r.markNamed()
	}
	if method == http.MethodHead || !StatusAllowsBody(r.Status) {
		r.Body = Body{}
	}
	r.Close = options.close || legacy && !options.keepAlive || r.Body.EndsAtClose()
	return true
}

func (r *Response) parseStatusLine(head string) bool {
	end := valueLength(head)
	line := head[:end]
	if !strings.HasPrefix(head[end:], crlf) || len(line) < statusAt+len("200 ") || line[statusAt+3] != ' ' {
		return false
	}
	for _, digit := range []byte(line[statusAt : statusAt+3]) {
		if digit < '0' || digit > '9' {
			return false
		}
		r.Status = r.Status*10 + int(digit-'0')
	}
	r.statusLine = head[:end+len(crlf)]
	return r.Status >= http.StatusContinue && (line[:statusAt] == "HTTP/1.1 " || line[:statusAt] == "HTTP/1.0 ")
}

// normalize writes out what net/textproto reads in head: lines that end in a
// bare LF or are folded, and a status line without a reason. Unlike
// http.ReadResponse, it edits no field but a redundant Content-Length.
func normalize(head string) (_ string, ok bool) {
	reader := textproto.NewReader(bufio.NewReader(strings.NewReader(head)))
	statusLine, _ := reader.ReadLine()
	fields, err := reader.ReadMIMEHeader()
	if err != nil {
		return "", false
	}
	if len(statusLine) == statusAt+len("200") {
		statusLine += " "
	}
	// Chunks override a length, and a length may be repeated (RFC 9112, section 6.3).
	fields["Content-Length"] = slices.Compact(fields["Content-Length"])
	if fields["Transfer-Encoding"] != nil && len(fields["Content-Length"]) == 1 {
		if _, ok := declaredBody(contentLength, fields.Get("Content-Length")); ok {
			fields.Del("Content-Length")
		}
	}
	out := []byte(statusLine + crlf)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		for _, value := range fields[name] {
			out = AppendFields(out, route.Field{Name: name, Value: value})
		}
	}
	return string(out) + crlf, true
}

// StatusAllowsBody reports whether a response with this status may have a body (RFC 9112, section 6.3).
func StatusAllowsBody(status int) bool {
	return status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusNotModified
}

// AppendHead appends the head as the client gets it, short of the empty line:
// the backend's own lines, less the hop-by-hop ones. A body that ends at close
// is announced as chunked, so that the client can tell if it is cut short.
func (r *Response) AppendHead(dst []byte) []byte {
	dst = append(append(dst, "HTTP/1.1 "...), r.statusLine[statusAt:]...)
	for _, f := range r.fields {
		if f.kind < hopByHop {
			dst = append(dst, r.line(f)...)
		}
	}
	if r.Body.Chunked() || r.Body.EndsAtClose() {
		dst = append(dst, "Transfer-Encoding: chunked\r\n"...)
	}
	return dst
}
