package conformance

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// tool runs a real client, and returns what it prints. CI must have the tool; elsewhere the test is skipped.
func tool(t *testing.T, input, name string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") != "true" {
		t.Skipf("%s is not installed", name)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, name, args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func describe(w http.ResponseWriter, r *http.Request) {
	size, err := io.Copy(io.Discard, r.Body)
	w.Header().Set("Trailer", "X-Sum")
	fmt.Fprintln(w, r.Method, r.RequestURI, size, err)
	w.Header().Set("X-Sum", "sum of "+r.Trailer.Get("X-Sum"))
}

func TestCurl(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		r.app("app", h1, describe)
		upgraded := map[bool]string{false: "1.1", true: "2"}[r.tls]
		for options, want := range map[string]string{
			"--http1.1 --data-binary @-":               "POST /a/../b 1100000 <nil>\n1.1", // with Expect
			"--http1.1 --upload-file -":                "PUT /a/../b 1100000 <nil>\n1.1",  // in chunks
			"--http1.0 --no-alpn":                      "GET /a/../b 0 <nil>\n1.1",
			"--http2":                                  "GET /a/../b 0 <nil>\n" + upgraded,
			"--http2-prior-knowledge --data-binary @-": "POST /a/../b 1100000 <nil>\n2",
		} {
			args := append([]string{"--disable", "--silent", "--show-error", "--noproxy", "*", "--path-as-is", "--insecure",
				"--connect-to", "::" + r.address, "--write-out", "%{http_version}", r.url("/a/../b")}, strings.Fields(options)...)
			got := tool(t, strings.Repeat("x", 1_100_000), "curl", args...)
			if strings.HasPrefix(options, "--http1.0") {
				got, want = got[:strings.IndexByte(got, '\n')], want[:strings.IndexByte(want, '\n')]
			}
			require.Equal(t, want, got, options)
		}
	})
}

func TestNghttp(t *testing.T) {
	t.Parallel()
	for _, backend := range []protocol{h1, h2} {
		t.Run(string(backend), func(t *testing.T) {
			run(t, http2Modes, func(t *testing.T, r *rig) {
				r.app("app", backend, describe)
				got := tool(t, strings.Repeat("x", 200_000), "nghttp", "--verbose", "--no-verify-peer", "--data", "-", "--multiply", "3",
					"--trailer", "x-sum: abc", "--header", ":authority: "+host, r.scheme()+"://"+r.address+"/up")
				require.Equal(t, 3, strings.Count(got, "POST /up 200000 <nil>"), got)
				require.Equal(t, 3, strings.Count(got, "x-sum: sum of abc"), got)
				require.NotContains(t, got, "RST_STREAM")
			})
		})
	}
}
