// Package waitingpage is what a browser sees while the app that it asked for wakes.
//
// The page finds out that the app is up by a poll: a HEAD request for its own
// address, which rouse holds and answers itself, so the app sees only the
// navigation that follows. Without JavaScript the page reloads every few seconds.
package waitingpage

import (
	"crypto/sha256"
	_ "embed" // The page is self-contained.
	"encoding/base64"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"rouse.example/rouse/internal/route"
)

// PollHeader marks a poll.
const PollHeader = "X-Rouse-Poll"

var (
	//go:embed page.html
	markup string
	//go:embed page.js
	script string
	//go:embed page.css
	style string

	page = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(markup)) })
	// policy allows the page's own script and nothing from elsewhere.
	policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; script-src '" + hash(script) + "'"
)

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

// IsNavigation reports whether a request is a browser loading a page to show it.
func IsNavigation(method string, headers route.Headers) bool {
	if method != http.MethodGet {
		return false
	}
	if mode, ok := headers.Header("Sec-Fetch-Mode", 0); ok {
		return mode == "navigate"
	}
	// Over plain HTTP browsers send no Sec-Fetch-Mode. Accept alone would not
	// do: some HTTP libraries ask for text/html too.
	accept, _ := headers.Header("Accept", 0)
	_, browser := headers.Header("Upgrade-Insecure-Requests", 0)
	return browser && strings.HasPrefix(accept, "text/html")
}

// IsPoll reports whether a request is the page asking whether the app is up.
func IsPoll(method string, headers route.Headers) bool {
	if method != http.MethodHead {
		return false
	}
	_, ok := headers.Header(PollHeader, 0)
	return ok
}

type content struct {
	Host string
	// Elapsed and Usual are in seconds.
	Elapsed, Usual float64
	// Expected is the usual time in words, if there is one.
	Expected string
	// Late is how long from now the wake becomes unusually long, in seconds.
	Late   float64
	Style  template.CSS
	Script template.JS
}

// Render returns the page for a wake that has taken elapsed so far. Usual is 0 if unknown.
func Render(host string, elapsed, usual time.Duration) (header []route.Field, body string) {
	late := time.Minute
	if usual > 0 {
		late = usual*3/2 + 5*time.Second
	}
	const maxHost = 260
	var out strings.Builder
	// Neither the template nor the builder can fail on this content.
	_ = page().Execute(&out, content{
		Host:     host[:min(len(host), maxHost)],
		Elapsed:  seconds(elapsed),
		Usual:    seconds(usual),
		Expected: inWords(usual),
		Late:     seconds(max(late-elapsed, 0)),
		Style:    template.CSS(style),
		Script:   template.JS(script),
	})
	return []route.Field{
		{Name: "Content-Type", Value: "text/html; charset=utf-8"},
		{Name: "Cache-Control", Value: "no-store"},
		{Name: "Retry-After", Value: "2"},
		{Name: "Content-Security-Policy", Value: policy},
		{Name: "X-Content-Type-Options", Value: "nosniff"},
	}, out.String()
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

func inWords(usual time.Duration) string {
	switch {
	case usual == 0:
		return ""
	case usual < 1500*time.Millisecond:
		return "a second"
	case usual < 90*time.Second:
		return strconv.Itoa(int(usual.Round(time.Second)/time.Second)) + " seconds"
	}
	return strconv.Itoa(int(usual.Round(time.Minute)/time.Minute)) + " minutes"
}
