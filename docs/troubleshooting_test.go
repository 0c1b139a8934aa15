// Package docs checks the manual against the source.
package docs

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/admit"
)

// reasonSources picks the reasons among a package's string constants, by their text "NAME TYPE VALUE".
var reasonSources = map[string]string{
	"api/v1beta1":           ` State `,
	"interceptor/admit":     ` Reason `,
	"interceptor/discovery": ` [a-z]+(-[a-z]+)+$`,
	"interceptor/gate":      ` [a-z]+(-[a-z]+)+$`,
	"internal/diagnose":     ` Reason `,
	"internal/route":        `^Reason`,
	"operator/controller":   `^(reason|event)[A-Z]`,
}

func TestTroubleshootingListsEveryReasonAndNoOther(t *testing.T) {
	page, err := os.ReadFile("troubleshooting.md")
	require.NoError(t, err)

	known := map[string]bool{}
	for dir, pattern := range reasonSources {
		reasons := stringConstants(t, filepath.Join("..", dir), regexp.MustCompile(pattern))
		require.NotEmpty(t, reasons, dir)
		for _, reason := range reasons {
			known[reason] = true
			if !strings.Contains(string(page), "`"+reason+"`") {
				t.Errorf("%s of %s is missing", reason, dir)
			}
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(string(page), -1) {
		if row[1] != "state" {
			assert.True(t, known[row[1]], "%s is no reason", row[1])
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\| (\\d+) \\|").FindAllStringSubmatch(string(page), -1) {
		assert.Equal(t, row[2], strconv.Itoa(admit.Reason(row[1]).Status()), row[1])
	}
}

func stringConstants(t *testing.T, dir string, pattern *regexp.Regexp) (values []string) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	require.NoError(t, err)
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok {
				continue
			}
			typeName, _ := spec.Type.(*ast.Ident)
			for i, expression := range spec.Values {
				if literal, ok := expression.(*ast.BasicLit); ok && literal.Kind == token.STRING {
					value, err := strconv.Unquote(literal.Value)
					require.NoError(t, err)
					if pattern.MatchString(spec.Names[i].Name + " " + typeName.String() + " " + value) {
						values = append(values, value)
					}
				}
			}
		}
	}
	return values
}
