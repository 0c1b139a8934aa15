package proxy

import (
	"errors"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/internal/route"
)

// readHead recovers the request's head as the client sent it.
func (e *exchange) readHead() {
	r := e.request
	if e.client.http1() {
		// net/http has respelt the names, dropped Trailer and added Cache-Control for Pragma.
		e.lines = fieldsOf(string(e.client.loan.Head()))
		e.header = headerOf(e.lines)
	}
	delete(e.header, "Host")

	target := r.RequestURI
	if r.URL.Host != "" && e.client.http1() {
		target = originForm(target)
	}
	path, _, _ := strings.Cut(target, "?")
	if target == "*" {
		path = "/"
	}
	e.head = admit.Head{
		Method: r.Method, Target: target, Path: path, Proto: r.Proto,
		Host: r.Host, Client: e.client.address, TLS: e.client.tls,
		Footprint: e.footprint(),
	}
}

// footprint estimates the memory that the request keeps while it is held.
func (e *exchange) footprint() int {
	const perField = 100
	head := len(e.request.RequestURI)
	for name, values := range e.header {
		for _, value := range values {
			head += len(name) + len(value) + perField
		}
	}
	if e.client.http1() {
		// Three goroutines, net/http's buffers, and the head in the relay, the loan, the request and here.
		return 48<<10 + 4*head
	}
	// A body of unknown length is a gRPC message, as a rule, but may be any size.
	body := requestWindow
	if length := e.request.ContentLength; length >= 0 {
		body = int(min(length, requestWindow))
	}
	return 16<<10 + head + body
}

// originForm cuts the scheme and authority off a target (RFC 9112, section 3.2.2).
func originForm(target string) string {
	_, rest, _ := strings.Cut(target, "://")
	if at := strings.IndexAny(rest, "/?"); at >= 0 {
		return "/" + strings.TrimPrefix(rest[at:], "/")
	}
	return "/"
}

// validate refuses what net/http lets through and a backend might read as
// another request. HTTP/2 allows bytes that would split an HTTP/1 request line.
func (e *exchange) validate() error {
	head := &e.head
	switch lengths := e.header["Content-Length"]; {
	case head.Method == http.MethodConnect:
		return errors.New("CONNECT is for forward proxies")
	case !httpguts.ValidHeaderFieldName(head.Method):
		return errors.New("invalid method")
	case !strings.HasPrefix(head.Path, "/") || strings.ContainsAny(head.Target, " #"),
		head.Target == "*" && head.Method != http.MethodOptions:
		return errors.New("invalid request target")
	case !httpguts.ValidHostHeader(head.Host):
		return errors.New("invalid host")
	case len(lengths) > 1 || len(lengths) == 1 && !isLength(lengths[0], e.request.ContentLength):
		return http1.ErrFraming
	}
	return nil
}

func isLength(text string, length int64) bool {
	parsed, err := strconv.ParseUint(text, 10, 63)
	return err == nil && int64(parsed) == length
}

// upgrade returns the protocols that the client asks to switch to, if any. A
// switch to h2c is ignored: later requests would pass unrouted and uncounted.
func (e *exchange) upgrade() string {
	offers := e.header["Upgrade"]
	if len(offers) == 0 || !e.request.ProtoAtLeast(1, 1) ||
		!http1.HasToken(e.header["Connection"], "upgrade") || http1.HasToken(offers, "h2c") {
		return ""
	}
	return strings.Join(offers, ", ")
}

// backendHeader returns the fields that a backend gets over either protocol.
func (e *exchange) backendHeader(set []route.Field) http.Header {
	header := maps.Clone(e.header)
	http1.RemoveHopByHop(header)
	if http1.HasToken(e.header["Te"], "trailers") {
		header["Te"] = teTrailers // gRPC requires it
	}
	http1.SetForwarded(header, http1.Origin{Client: e.head.Client, Host: e.head.Host, TLS: e.head.TLS})
	for _, field := range set {
		header.Set(field.Name, field.Value)
	}
	return header
}

var teTrailers = []string{"trailers"}
