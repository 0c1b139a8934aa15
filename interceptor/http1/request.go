package http1

import (
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"rouse.example/rouse/internal/route"
)

const maxRequestFields = 256

// Oddity is what puts a request outside the strict subset. The values are metric labels.
type Oddity string

// Plain is the lack of any oddity.
const (
	Plain      Oddity = ""
	OddSyntax  Oddity = "syntax"
	OddVersion Oddity = "version"
	OddTarget  Oddity = "target"
	OddChunked Oddity = "chunked"
	OddExpect  Oddity = "expect"
	OddUpgrade Oddity = "upgrade"
	// OddHopByHop is a TE field, or a Connection field that names another.
	OddHopByHop Oddity = "hop_by_hop"
)

// Request is a request head in the strict subset: HTTP/1.1, an origin-form
// target, exactly one Host and at most one plain Content-Length.
type Request struct {
	Method, Target, Path, Host string
	Body                       Body
	// Close says that this is the client's last request on its connection.
	Close bool

	requestLine string
	section
}

// Parse reads a whole head, which r then aliases. It repairs nothing: unless
// the result is Plain, r is unusable and the head is for net/http to read.
func (r *Request) Parse(head string) Oddity {
	r.Reset()
	if oddity := r.parseRequestLine(head); oddity != Plain {
		return oddity
	}
	if !r.parse(head[len(r.requestLine):], maxRequestFields) {
		return OddSyntax
	}
	return r.readFields()
}

// Reset lets go of the head.
func (r *Request) Reset() { *r = Request{section: r.emptied()} }

func (r *Request) parseRequestLine(head string) Oddity {
	const version = " HTTP/1.1\r\n"
	r.requestLine = head[:strings.IndexByte(head, '\n')+1]
	line, ok := strings.CutSuffix(r.requestLine, version)
	if !ok {
		return OddVersion
	}
	r.Method, r.Target, _ = strings.Cut(line, " ")
	if !isToken(r.Method) {
		return OddSyntax
	}
	r.Path, _, _ = strings.Cut(r.Target, "?")
	if r.Method == http.MethodConnect || !isOriginForm(r.Target) || !hasValidEscapes(r.Path) {
		return OddTarget
	}
	return Plain
}

func isOriginForm(target string) bool {
	for i := range len(target) {
		if c := target[i]; c <= ' ' || c == 0x7f || c == '#' {
			return false
		}
	}
	return strings.HasPrefix(target, "/")
}

func hasValidEscapes(path string) bool {
	for {
		_, rest, found := strings.Cut(path, "%")
		if !found {
			return true
		}
		if len(rest) < 2 || hexValue(rest[0]) < 0 || hexValue(rest[1]) < 0 {
			return false
		}
		path = rest
	}
}

func (r *Request) readFields() Oddity {
	var options connectionOptions
	hosts, lengths := 0, 0
	for _, f := range r.fields {
		switch f.kind {
		case host:
			r.Host = r.value(f)
			hosts++
		case contentLength:
			var ok bool
			if r.Body, ok = declaredBody(f.kind, r.value(f)); !ok {
				return OddSyntax
			}
			lengths++
		case connection:
			options.read(r.value(f))
		case transferEncoding:
			return OddChunked
		case expect:
			return OddExpect
		case upgrade:
			return OddUpgrade
		case te:
			return OddHopByHop
		default:
		}
	}
	if hosts != 1 || lengths > 1 || r.Host == "" || !httpguts.ValidHostHeader(r.Host) {
		return OddSyntax
	}
	if options.named > 0 {
		return OddHopByHop
	}
	r.Close = options.close
	return Plain
}

// AppendHead appends the head as the backend gets it: the client's own lines,
// less the hop-by-hop ones, with X-Forwarded-* maintained and set in place of
// any fields of the same names.
func (r *Request) AppendHead(dst []byte, origin Origin, set []route.Field) []byte {
	dst = append(dst, r.requestLine...)
	for _, f := range r.fields {
		replaced := slices.ContainsFunc(set, func(with route.Field) bool { return sameName(with.Name, r.name(f)) })
		if f.kind < forwarded && !replaced {
			dst = append(dst, r.line(f)...)
		}
	}
	dst = origin.appendForwarded(dst, &r.section)
	return append(AppendFields(dst, set...), crlf...)
}
