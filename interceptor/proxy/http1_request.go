package proxy

import (
	"io"
	"net/http"
	"slices"
	"strconv"

	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/socket"
	"rouse.example/rouse/internal/route"
)

// sendsChunks reports whether an HTTP/1 backend gets the body in chunks, which alone can carry trailers.
func (e *exchange) sendsChunks() bool {
	return e.request.ContentLength < 0 || e.request.ContentLength > 0 && len(e.request.Trailer) > 0
}

// http1Head returns the head as an HTTP/1.1 backend gets it.
func (a *attempt) http1Head(chunked bool) []byte {
	header := a.backendHeader(a.to.SetOnRequest)
	if protocols := a.upgrade(); protocols != "" {
		header["Upgrade"], header["Connection"] = []string{protocols}, []string{"Upgrade"}
	}
	if header["Te"] != nil {
		header.Add("Connection", "TE")
	}
	switch method := a.head.Method; {
	case chunked:
		delete(header, "Content-Length")
		header["Transfer-Encoding"] = []string{"chunked"}
	case a.client.http2() && (method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch):
		// HTTP/2 needs no length for an empty body; many HTTP/1 servers do.
		header["Content-Length"] = []string{strconv.FormatInt(a.request.ContentLength, 10)}
	}
	lines := a.lines
	if a.client.http2() {
		lines = hostFirst
		if chunked {
			declareTrailers(header, a.request.Trailer)
		}
	}
	header["Host"] = []string{a.head.Host}
	head := append(make([]byte, 0, 1024), a.head.Method+" "+a.head.Target+" HTTP/1.1\r\n"...)
	return appendHeader(head, header, slices.Concat(lines, a.to.SetOnRequest))
}

var hostFirst = []route.Field{{Name: "Host"}}

// sendBody copies the request's body to an HTTP/1.1 backend.
func (a *attempt) sendBody(backend io.Writer, body *upload, chunked bool) error {
	return pump(body, func(piece []byte, last bool) error {
		if chunked {
			buffer := socket.NewBuffer(len(piece) + 64)
			defer buffer.Free()
			piece = a.appendChunk(buffer.Bytes[:0], piece, last)
		}
		_, err := backend.Write(piece)
		return err
	})
}

func (a *attempt) appendChunk(dst, data []byte, last bool) []byte {
	dst = http1.AppendChunk(dst, data)
	if last {
		dst = appendHeader(append(dst, "0\r\n"...), a.request.Trailer.Clone(), declaredTrailers(a.header))
	}
	return dst
}
