package inspect_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/inspect"
	"rouse.example/rouse/internal/route"
)

// BenchmarkCommands leaves out the API server's own time. Each route comes with five other objects.
func BenchmarkCommands(b *testing.B) {
	for _, size := range []int{10, 500, 5000} {
		var manifests strings.Builder
		for i := range size {
			manifests.WriteString(app(fmt.Sprint("app-", i)))
		}
		cluster := newFakeAPI(b, installed+manifests.String()).connect(b)
		run := func(name string, command func() error) {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				require.NoError(b, command()) // The fake encodes each list once.
				for b.Loop() {
					require.NoError(b, command())
				}
			})
		}
		run("check", func() error {
			_, _, err := check(b, manifests.String(), route.Options{})
			return err
		})
		run("status", func() error {
			status, err := cluster.Status(b.Context(), shop)
			require.NoError(b, err)
			return (&inspect.StatusView{Out: io.Discard, Messages: io.Discard}).Print(status)
		})
		run("doctor", func() error {
			report, err := cluster.Doctor(b.Context(), inspect.Question{Scope: shop})
			require.NoError(b, err)
			require.NoError(b, report.Print(io.Discard, ""))
			return report.Err()
		})
	}
}
