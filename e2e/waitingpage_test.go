//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

func TestWaitingPageInChromium(t *testing.T) {
	env := harness.New(t)
	// The app starts only while this file exists.
	release := filepath.Join(t.TempDir(), "release")
	app := fmt.Sprintf("hello=until test -e %s; do sleep 0.1; done; exec %s -startup 0", release, env.Binary("./examples/hello"))
	output := env.Start(env.Binary("./cmd/rouse"), "run", "--listen=127.0.0.1:0", "--admin=127.0.0.1:0", "--idle=10s",
		"-f", harness.Path("examples", "hello", "route.yaml"), "--app", app)
	var port string
	env.Eventually("rouse listens", func() error {
		found := regexp.MustCompile(`Open http://[^ ]*:(\d+)`).FindStringSubmatch(output.String())
		if found == nil {
			return errors.New(output.String())
		}
		port = found[1]
		return nil
	})

	tab := startBrowser(t)
	shows := func(text string) {
		t.Helper()
		env.Eventually("the tab shows "+text, func() error {
			if shown := tab.evaluate("document.body.innerText"); !strings.Contains(shown, text) {
				return fmt.Errorf("it shows %q", shown)
			}
			return nil
		})
	}
	prefer := func(scheme string) {
		tab.do("Emulation.setEmulatedMedia", devTools{"features": []devTools{{"name": "prefers-color-scheme", "value": scheme}}})
	}
	const background = "getComputedStyle(document.body).backgroundColor"

	// Over plain HTTP to a name, Chromium sends no Sec-Fetch-Mode.
	prefer("light")
	tab.do("Page.navigate", devTools{"url": "http://shop.test:" + port + `//x/<b>?q="><script>window.injected=1</script>#<img src=x>`})
	shows("Waking up")
	address := tab.evaluate("location.href")
	assert.Equal(t, "503", tab.evaluate(`performance.getEntriesByType("navigation")[0].responseStatus`))
	assert.Equal(t, "undefined 0", tab.evaluate(`window.injected + " " + document.querySelectorAll("b, img").length`))
	assert.NotContains(t, tab.evaluate("document.body.innerText"), "usually")
	light := tab.evaluate(background)
	tab.screenshot("light")
	prefer("dark")
	assert.NotEqual(t, light, tab.evaluate(background))
	require.NoError(t, os.WriteFile(release, nil, 0o600))
	shows("Hello, I am awake")
	assert.Equal(t, address, tab.evaluate("location.href"))

	tab.do("Emulation.setScriptExecutionDisabled", devTools{"value": true})
	env.Eventually("the app sleeps", func() error {
		if !strings.Contains(output.String(), "asleep") {
			return errors.New(output.String())
		}
		return nil
	})
	require.NoError(t, os.Remove(release))
	tab.do("Page.navigate", devTools{"url": "http://127.0.0.1:" + port + "/#top"})
	shows("It usually takes about")
	tab.screenshot("dark")
	require.NoError(t, os.WriteFile(release, nil, 0o600))
	shows("Hello, I am awake")
}
