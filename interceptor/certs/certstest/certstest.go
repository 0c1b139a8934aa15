// Package certstest makes certificates for tests, and mounts them as the kubelet does.
package certstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Pair is a certificate and its key.
type Pair struct {
	tls.Certificate
	CertPEM, KeyPEM []byte
}

// NewAuthority returns a self-signed root.
func NewAuthority(t testing.TB) Pair {
	return create(t, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil)
}

// Issue signs a certificate for the names, fit for servers and clients.
func (p Pair) Issue(t testing.TB, names ...string) Pair {
	return create(t, &x509.Certificate{DNSNames: names}, &p)
}

// Pool returns a pool that trusts only p.
func (p Pair) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(p.Leaf)
	return pool
}

func create(t testing.TB, template *x509.Certificate, issuer *Pair) Pair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template.Subject = pkix.Name{CommonName: rand.Text()}
	// Wide enough for synctest's clock, which starts in 2000.
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Now().AddDate(100, 0, 0)
	if issuer == nil {
		issuer = &Pair{Certificate: tls.Certificate{Leaf: template, PrivateKey: key}}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	pair := Pair{
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}
	pair.Certificate, err = tls.X509KeyPair(pair.CertPEM, pair.KeyPEM)
	require.NoError(t, err)
	return pair
}

// Mount makes dir a Secret volume with these files, or updates it: the files
// are links through "..data", which is a link that is swapped in one step.
func Mount(t testing.TB, dir string, files map[string][]byte) {
	require.NoError(t, os.MkdirAll(dir, 0o700))
	version := filepath.Join(dir, ".."+rand.Text())
	for name, content := range files {
		path := filepath.Join(version, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, content, 0o600))
	}
	data := filepath.Join(dir, "..data")
	previous, _ := os.Readlink(data)
	require.NoError(t, os.Symlink(filepath.Base(version), data+"_tmp"))
	require.NoError(t, os.Rename(data+"_tmp", data))
	for name := range files {
		top, _, _ := strings.Cut(name, "/")
		if err := os.Symlink(filepath.Join("..data", top), filepath.Join(dir, top)); !os.IsExist(err) {
			require.NoError(t, err)
		}
	}
	if previous != "" {
		require.NoError(t, os.RemoveAll(filepath.Join(dir, previous)))
	}
}
