// Command image packs one static binary into a container image, with no Docker daemon.
// The archive loads with `docker load`, `kind load image-archive` and `ctr images import`.
package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"flag"
	"log"
	"os"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

var (
	binary     = flag.String("binary", "", "static binary to pack")
	entrypoint = flag.String("entrypoint", "/rouse", "path of the binary in the image")
	arch       = flag.String("arch", runtime.GOARCH, "architecture of the binary")
	tag        = flag.String("tag", "", "name of the image")
	output     = flag.String("o", "", "archive to write")
	layerOnly  = flag.Bool("layer-only", false, "write only the file system, for the Dockerfile")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal("image: ", err)
	}
}

func run() error {
	if *binary == "" || *output == "" {
		return errors.New("-binary and -o are required")
	}
	layer, err := fileSystem()
	if err != nil {
		return err
	}
	if *layerOnly {
		return os.WriteFile(*output, layer, 0o644)
	}
	ref, err := name.NewTag(*tag)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: *arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: []string{*entrypoint}, User: "65532:65532"},
	})
	if err != nil {
		return err
	}
	// Left uncompressed: a local load would only unpack it again, and a push compresses it.
	image, err = mutate.AppendLayers(image, static.NewLayer(layer, types.DockerUncompressedLayer))
	if err != nil {
		return err
	}
	return tarball.WriteToFile(*output, ref, image)
}

// fileSystem returns a tar of the binary and the public root certificates, the same for the same input.
func fileSystem() ([]byte, error) {
	program, err := os.ReadFile(*binary)
	if err != nil {
		return nil, err
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, file := range []struct {
		path    string
		mode    int64
		content []byte
	}{
		{"etc/", 0o755, nil},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, publicRoots()},
		{strings.TrimPrefix(*entrypoint, "/"), 0o755, program},
	} {
		if err := archive.WriteHeader(&tar.Header{Name: file.path, Mode: file.mode, Size: int64(len(file.content))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.content); err != nil {
			return nil, err
		}
	}
	err = archive.Close()
	return layer.Bytes(), err
}

// publicRoots is Mozilla's list rather than the build machine's, which may hold private CAs.
func publicRoots() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil { // a PEM file cannot express partial distrust
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}
