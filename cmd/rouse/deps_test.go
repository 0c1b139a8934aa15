package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// One import is enough to undo what package kube saves.
func TestBinaryDoesNotLinkEveryAPIGroupOrOpenAPI(t *testing.T) {
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	packages := strings.Fields(string(linked))
	require.Contains(t, packages, "k8s.io/client-go/rest")
	require.NotContains(t, packages, "k8s.io/client-go/kubernetes/scheme")
	require.NotContains(t, packages, "github.com/google/gnostic-models/openapiv2")
}
