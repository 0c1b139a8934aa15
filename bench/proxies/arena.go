package main

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"time"
)

// arena is what all rows share.
type arena struct {
	*compareCommand
	dir, self string
	// certificate is a file with a throwaway certificate and its key.
	certificate string
	// collector takes traces and drops them.
	collector *httptest.Server
	// patience ends a turn that hangs.
	patience time.Duration
}

func (a *arena) open(ctx context.Context) (err error) {
	// Debian keeps servers where an ordinary user's PATH does not look.
	if err := os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin"); err != nil {
		return err
	}
	for _, tool := range []string{"taskset", "nginx", "haproxy", "h2load"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("%w; on Debian: apt-get install nginx-light haproxy nghttp2-client", err)
		}
	}
	if a.self, err = os.Executable(); err != nil {
		return err
	}
	if a.Rouse == "" {
		a.Rouse = filepath.Join(a.dir, "rouse")
		if err := run(ctx, "go", "build", "-o", a.Rouse, "rouse.example/rouse/cmd/rouse"); err != nil {
			return err
		}
	}
	if err := a.writeCertificate(); err != nil {
		return err
	}
	runtime.GOMAXPROCS(1)
	return run(ctx, "taskset", "--all-tasks", "-p", "-c", strconv.Itoa(a.LoadCore), strconv.Itoa(os.Getpid()))
}

func run(ctx context.Context, name string, args ...string) error {
	if output, err := exec.CommandContext(ctx, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return nil
}

// writeCertificate borrows httptest's.
func (a *arena) writeCertificate() error {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		return err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	a.certificate = filepath.Join(a.dir, "certificate.pem")
	return os.WriteFile(a.certificate, text, 0o600)
}

func newCollector() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
	}))
}
