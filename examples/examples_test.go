// Package examples holds manifests, which e2e also applies to a real cluster.
package examples

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/manifest"
	"rouse.example/rouse/internal/route"
)

func TestExamplesAreValidTogether(t *testing.T) {
	files, err := filepath.Glob("*.yaml")
	require.NoError(t, err)
	set, err := manifest.Read(files, nil, "default")
	require.NoError(t, err)
	require.Empty(t, set.Problems)
	require.Len(t, set.Routes, len(files))
	_, problems := set.Compile(route.Options{})
	require.Empty(t, problems)
}
