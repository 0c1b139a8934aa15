package harness

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/stretchr/testify/require"
)

// built holds, for each thing that this process builds, the function that builds it once.
var built sync.Map

func (e *Env) once(key string, build func() (string, error)) string {
	e.T.Helper()
	f, _ := built.LoadOrStore(key, sync.OnceValues(build))
	result, err := f.(func() (string, error))()
	require.NoError(e.T, err)
	return result
}

// Binary builds a main package, named from the repository's root, and returns the program's path.
func (e *Env) Binary(pkg string) string {
	e.T.Helper()
	return e.build(pkg, runtime.GOOS)
}

func (e *Env) build(pkg, goos string) string {
	e.T.Helper()
	// The path is stable, so that Go skips the link when nothing has changed.
	binary := Path("bin", "e2e", goos, path.Base(pkg))
	return e.once(binary, func() (string, error) {
		_, err := e.run(context.Background(), "", "env", "CGO_ENABLED=0", "GOOS="+goos,
			"go", "-C", Path(), "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, pkg)
		return binary, err
	})
}

// Image builds a main package into an image on the cluster and returns the image's name.
// The tag is the binary's hash, so several checkouts can share a cluster.
func (e *Env) Image(pkg string) string {
	e.T.Helper()
	binary := e.build(pkg, "linux")
	return e.once(pkg, func() (string, error) {
		content, err := os.ReadFile(binary)
		if err != nil {
			return "", err
		}
		sum, name := sha256.Sum256(content), path.Base(pkg)
		image := fmt.Sprintf("localhost/%s:h%x", name, sum[:6])
		loaded := filepath.Join(nodeDir, "images", path.Base(image))
		if _, err := os.Stat(loaded); err == nil && OnNode() {
			return image, nil
		}
		_, err = e.run(context.Background(), "", Path("e2e", "cluster", "load-image"), image, binary, "/"+name)
		if err == nil && OnNode() {
			err = os.WriteFile(loaded, nil, 0o644)
		}
		return image, err
	})
}

// AppImage is the image of e2e/testapp.
func (e *Env) AppImage() string {
	e.T.Helper()
	return e.Image("./e2e/testapp")
}
