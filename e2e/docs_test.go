//go:build e2e

package e2e

import (
	"os"
	"regexp"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/e2e/harness"
)

// documented returns the first fenced block that follows some text on a page of docs/.
func documented(t harness.T, page, after string) string {
	t.Helper()
	text, err := os.ReadFile(harness.Path("docs", page))
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)" + regexp.QuoteMeta(after) + ".*?```\\w+\n(.*?)```").FindSubmatch(text)
	require.NotNil(t, block, "docs/%s has no block after %q", page, after)
	return string(block[1])
}
