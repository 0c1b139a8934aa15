package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
)

// bundle is one reading of all the files. It is immutable once built.
type bundle struct {
	// all holds the default pair first, if there is one.
	all      []tls.Certificate
	fallback *tls.Certificate
	byName   map[string][]*tls.Certificate
	byFile   map[string]*tls.Certificate
	roots    *x509.CertPool
	// rootsByFile holds PEM text.
	rootsByFile map[string][]byte
}

// load reads the files. A file that cannot be used is reported and keeps what
// it had in the previous bundle, so that it holds up no other's renewal.
func load(config Config, previous *bundle) (*bundle, error) {
	b := &bundle{
		byName:      map[string][]*tls.Certificate{},
		byFile:      map[string]*tls.Certificate{},
		roots:       systemRoots(),
		rootsByFile: map[string][]byte{},
	}
	var errs []error
	if config.CertFile != "" {
		errs = append(errs, b.loadPair(config.CertFile, config.KeyFile, previous))
		b.fallback = b.byFile[config.CertFile]
	}
	for _, dir := range config.StoreDirs {
		files, err := filesOrKnown(dir, previous.byFile)
		errs = append(errs, err)
		for _, file := range files {
			if keyFile, ok := keyFileFor(file); ok {
				errs = append(errs, b.loadPair(file, keyFile, previous))
			}
		}
	}
	for _, dir := range config.CADirs {
		errs = append(errs, b.loadRoots(dir, previous))
	}
	if len(b.all) == 0 {
		errs = append(errs, errors.New("no certificate to serve: name a default pair or a store"))
	}
	return b, errors.Join(errs...)
}

// keyFileFor names the key that belongs to a store's file, if that is a certificate.
func keyFileFor(file string) (string, bool) {
	if base, ok := strings.CutSuffix(file, ".crt"); ok {
		return base + ".key", !isBareAuthority(base)
	}
	base, ok := strings.CutSuffix(file, ".pem")
	return base + "-key.pem", ok && !strings.HasSuffix(base, "-key")
}

// isBareAuthority recognises the ca.crt that cert-manager puts, with no key, in every Secret.
func isBareAuthority(base string) bool {
	_, err := os.Stat(base + ".key")
	return err != nil && strings.HasSuffix(base, string(os.PathSeparator)+"ca")
}

func (b *bundle) loadPair(certFile, keyFile string, previous *bundle) error {
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err == nil {
		return b.add(certFile, &pair)
	}
	err = fmt.Errorf("load certificate %s with key %s: %w", certFile, keyFile, err)
	if old := previous.byFile[certFile]; old != nil {
		return errors.Join(err, b.add(certFile, old))
	}
	return err
}

func (b *bundle) add(file string, pair *tls.Certificate) error {
	b.all = append(b.all, *pair)
	b.byFile[file] = pair
	for _, name := range pair.Leaf.DNSNames {
		name = strings.ToLower(name)
		b.byName[name] = append(b.byName[name], pair)
	}
	for _, der := range pair.Certificate {
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			return fmt.Errorf("parse the chain in %s: %w", file, err)
		}
		b.roots.AddCert(cert)
	}
	return nil
}

// loadRoots takes the certificates from every file in dir, and passes over other files, such as keys.
func (b *bundle) loadRoots(dir string, previous *bundle) error {
	files, err := filesOrKnown(dir, previous.rootsByFile)
	found := false
	for _, file := range files {
		text, readErr := os.ReadFile(file)
		err = errors.Join(err, readErr)
		for _, candidate := range [][]byte{text, previous.rootsByFile[file]} {
			if b.roots.AppendCertsFromPEM(candidate) {
				b.rootsByFile[file], found = candidate, true
				break
			}
		}
	}
	if err == nil && !found {
		return fmt.Errorf("no PEM certificate in %s", dir)
	}
	return err
}

// certificateFor prefers an exact name, then a wildcard, then the default pair.
func (b *bundle) certificateFor(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	name := strings.ToLower(hello.ServerName)
	_, parent, _ := strings.Cut(name, ".")
	for _, name := range []string{name, "*." + parent} {
		for _, pair := range b.byName[name] {
			if hello.SupportsCertificate(pair) == nil {
				return pair, nil
			}
		}
	}
	if b.fallback == nil {
		return nil, fmt.Errorf("no certificate for %q", name)
	}
	return b.fallback, nil
}
