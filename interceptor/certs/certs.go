// Package certs holds the interceptor's certificates: those that it serves,
// and the roots that it trusts in backends. It reloads them when their files change.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"sync/atomic"
)

// Config names the files and the TLS settings. Zero settings are Go's defaults.
type Config struct {
	// CertFile and KeyFile are the pair for names that no store covers. Empty means none.
	CertFile, KeyFile string
	// StoreDirs are searched, at any depth, for x.crt with x.key and x.pem with x-key.pem.
	StoreDirs []string
	// CADirs hold PEM roots that are trusted in backends, beside the system's.
	CADirs []string

	MinVersion, MaxVersion Version
	CipherSuites           []CipherSuite
	Curves                 []Curve
	// SkipVerify accepts any certificate from a backend.
	SkipVerify bool
}

// Store serves the certificates that were last read without an error.
type Store struct {
	config  Config
	log     *slog.Logger
	current atomic.Pointer[bundle]
	// stamp describes the files as they were before the last reading.
	stamp string
	// failed says that the reading is to be repeated: the cause may have been a lack of descriptors.
	failed bool
}

// Open reads every file once, and fails if any is missing or malformed.
func Open(config Config, log *slog.Logger) (*Store, error) {
	s := &Store{config: config, log: log, stamp: config.stamp()}
	loaded, err := load(config, &bundle{})
	if err != nil {
		return nil, err
	}
	s.current.Store(loaded)
	return s, nil
}

// Server returns the listener's configuration.
func (s *Store) Server() *tls.Config {
	config := s.settings()
	config.NextProtos = []string{"h2", "http/1.1"}
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return s.current.Load().certificateFor(hello)
	}
	return config
}

// Client returns the configuration for one new connection to a backend. As in
// the add-on, the serving certificates double as roots and client certificates.
func (s *Store) Client(serverName string) *tls.Config {
	current := s.current.Load()
	config := s.settings()
	config.ServerName = serverName
	config.RootCAs = current.roots
	config.Certificates = current.all
	config.InsecureSkipVerify = s.config.SkipVerify
	return config
}

func (s *Store) settings() *tls.Config {
	config := &tls.Config{MinVersion: uint16(s.config.MinVersion), MaxVersion: uint16(s.config.MaxVersion)}
	for _, suite := range s.config.CipherSuites {
		config.CipherSuites = append(config.CipherSuites, uint16(suite))
	}
	for _, curve := range s.config.Curves {
		config.CurvePreferences = append(config.CurvePreferences, tls.CurveID(curve))
	}
	return config
}

// systemRoots is empty on a system that has none, such as a scratch image.
func systemRoots() *x509.CertPool {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return x509.NewCertPool()
	}
	return roots
}
