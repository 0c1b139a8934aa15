package proxy

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/http1"
)

// Whatever head the relay lends and net/http accepts, this package reads as net/http does, and writes back alike.
func FuzzHead(f *testing.F) {
	f.Add("GET /a?b HTTP/1.1\r\nHost: a\r\nx-a: 1\r\nX-B:\r\nX-A: \t2 \r\n\r\n")
	f.Add("POST http://a:1?q HTTP/1.0\nContent-Length: 0\nPragma: no-cache\n\n")
	f.Add("GET https://u:p@a//b/c%2f HTTP/1.1\r\nHost: b\r\n\r\n")
	f.Fuzz(func(t *testing.T, head string) {
		if _, err := http1.RequestBody(head); err != nil || http1.HeadLength([]byte(head), 0) != len(head) {
			return
		}
		request, err := http.ReadRequest(bufio.NewReader(strings.NewReader(head)))
		if err != nil || request.Method == http.MethodConnect {
			return
		}
		lines := fieldsOf(head)
		header := headerOf(lines)
		for name, values := range request.Header {
			if name != "Cache-Control" || header[name] != nil {
				require.Equal(t, values, header[name], name)
			}
		}
		require.Equal(t, lines, fieldsOf("first\r\n"+string(appendHeader(nil, header, lines))))

		if request.URL.Host != "" {
			again, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET " + originForm(request.RequestURI) + " HTTP/1.1\r\n\r\n")))
			require.NoError(t, err)
			require.Equal(t, request.URL.RequestURI(), again.URL.RequestURI())
		}
	})
}
