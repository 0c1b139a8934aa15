package main

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/internal/route"
)

type protocol string

const (
	overHTTP1 protocol = ""
	overTLS   protocol = "tls"
	overH2C   protocol = "h2c"
	overGRPC  protocol = "grpc"
)

func (p protocol) http2() bool { return p == overH2C || p == overGRPC }

const (
	host = "shop.example.com"

	smallPath, smallSize     = "/shop/products", 1 << 10
	largePath, largeSize     = "/shop/video", 1 << 20
	chunkedPath, chunkedSize = "/shop/feed", 8 << 10
)

// content is the start of every body, in both directions, so that each can be checked.
var content = func() []byte {
	letters := make([]byte, largeSize)
	random := rand.New(rand.NewPCG(1, 1))
	for i := range letters {
		letters[i] = byte('a' + random.IntN(26))
	}
	return letters
}()

var browserFields = []route.Field{
	{Name: "User-Agent", Value: "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"},
	{Name: "Accept", Value: "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8"},
	{Name: "Accept-Language", Value: "en-GB,en;q=0.9"},
	{Name: "Accept-Encoding", Value: "gzip, deflate, br, zstd"},
	{Name: "Referer", Value: "https://" + host + "/"},
	{Name: "Cookie", Value: "session=4f1c2a9be07d4c55a1d3e8f6b2907c13; theme=dark"},
	{Name: "Sec-Fetch-Dest", Value: "document"},
	{Name: "Sec-Fetch-Mode", Value: "navigate"},
	{Name: "Sec-Fetch-Site", Value: "same-origin"},
}

// work is a load. The zero value is a browser's GET for 1 KiB, from 64 clients, as fast as it is answered.
type work struct {
	protocol protocol
	path     string
	// upload and cookies are sizes in bytes.
	upload, cookies int
	bare            bool
	// clients send one request at a time, each on its share of the connections in turn.
	clients, connections int
	reconnect            bool
	// oddEvery makes every so-manyth request a chunked POST.
	oddEvery int
	// halfRate paces the requests; rate is then filled in, per second.
	halfRate bool
	rate     float64
}

func (w work) target() string { return cmp.Or(w.path, smallPath) + "?page=2" }

func (w work) method() string {
	if w.upload > 0 {
		return http.MethodPost
	}
	return http.MethodGet
}

func (w work) fields() []route.Field {
	var fields []route.Field
	if !w.bare {
		fields = append(fields, browserFields...)
	}
	if w.cookies > 0 {
		cookie := "c=" + string(content[:1020]) + "; "
		fields = append(fields, route.Field{Name: "Cookie", Value: strings.Repeat(cookie, w.cookies/len(cookie)) + "last=1"})
	}
	if w.reconnect {
		fields = append(fields, route.Field{Name: "Connection", Value: "close"})
	}
	return fields
}

func (w work) answer() []byte {
	switch w.path {
	case largePath:
		return content[:largeSize]
	case chunkedPath:
		return content[:chunkedSize]
	}
	return content[:smallSize]
}

func (w work) head(method string) []byte {
	return http1.AppendFields(fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\n", method, w.target(), host), w.fields()...)
}

func (w work) request() []byte {
	if w.upload == 0 {
		return append(w.head(w.method()), "\r\n"...)
	}
	return fmt.Appendf(w.head(w.method()), "Content-Length: %d\r\n\r\n%s", w.upload, content[:w.upload])
}

func (w work) oddRequest() []byte {
	return append(w.head(http.MethodPost), "Transfer-Encoding: chunked\r\n\r\n"+inChunks(content[:smallSize])...)
}

func inChunks(body []byte) string {
	var out bytes.Buffer
	for ; len(body) > 0; body = body[smallSize:] {
		fmt.Fprintf(&out, "%x\r\n%s\r\n", smallSize, body[:smallSize])
	}
	return out.String() + "0\r\n\r\n"
}
