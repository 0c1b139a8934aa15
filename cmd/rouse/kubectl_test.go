package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUnusableKubeconfigIsNamed(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "") // Else client-go would fall back to a pod's own cluster.
	empty := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	for want, flags := range map[string]kubectlFlags{
		"no cluster is configured": {Kubeconfig: empty},
		"no such file":             {Kubeconfig: empty + "-missing"},
		"staging":                  {Kubeconfig: empty, Context: "staging"},
	} {
		_, _, err := flags.connect(t.Context())
		assert.ErrorContains(t, err, want)
	}
}

func TestHeaderWithoutAColonIsAWrongFlag(t *testing.T) {
	_, err := parse(newParser(&commands{}), []string{"doctor", "shop.test", "-H", "X-Tenant=blue"})
	assert.ErrorContains(t, err, "--header")
}
