package waitingpage_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"rouse.example/rouse/interceptor/admit/admittest"
	"rouse.example/rouse/interceptor/waitingpage"
)

func TestWhatIsANavigation(t *testing.T) {
	for name, test := range map[string]struct {
		method string
		header []string
		want   bool
	}{
		"browser":             {"GET", []string{"Sec-Fetch-Mode", "navigate"}, true},
		"browser without TLS": {"GET", []string{"Accept", "text/html,*/*", "Upgrade-Insecure-Requests", "1"}, true},
		"form":                {"POST", []string{"Sec-Fetch-Mode", "navigate"}, false},
		"script wanting HTML": {"GET", []string{"Sec-Fetch-Mode", "cors", "Accept", "text/html"}, false},
		"Java":                {"GET", []string{"Accept", "text/html, image/gif, image/jpeg, */*; q=.2"}, false},
		"curl":                {"GET", []string{"Accept", "*/*"}, false},
	} {
		assert.Equal(t, test.want, waitingpage.IsNavigation(test.method, admittest.New(test.method, "", "/", test.header...)), name)
	}
}

func TestHostStaysText(t *testing.T) {
	_, body := waitingpage.Render(`</title><img src=x onerror="alert(1)">`+strings.Repeat("x", 64<<10), time.Second, 0)
	assert.NotContains(t, body, "<img")
	assert.Contains(t, body, "&lt;img")
	assert.Less(t, len(body), 8<<10)
}

func TestUsualTimeIsPutInWords(t *testing.T) {
	for usual, words := range map[time.Duration]string{
		300 * time.Millisecond: "a second", 1500 * time.Millisecond: "2 seconds", 89 * time.Second: "89 seconds", 90 * time.Second: "2 minutes",
	} {
		_, body := waitingpage.Render("shop.test", time.Second, usual)
		assert.Contains(t, body, "about "+words+" to start")
	}
}

func BenchmarkRender(b *testing.B) {
	for b.Loop() {
		waitingpage.Render("shop.test", time.Second, 5*time.Second)
	}
}
