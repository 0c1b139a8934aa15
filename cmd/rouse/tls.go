package main

import (
	"errors"
	"os"
	"strings"

	"rouse.example/rouse/interceptor/certs"
)

const (
	defaultCertPath = "/certs/tls.crt"
	defaultKeyPath  = "/certs/tls.key"
)

type tlsFlags struct {
	Enabled        bool     `name:"tls" env:"KEDA_HTTP_PROXY_TLS_ENABLED" help:"Serve TLS on a second port. Its requests go to backends under TLS too."`
	Port           uint16   `name:"tls-port" env:"KEDA_HTTP_PROXY_TLS_PORT" default:"8443" help:"Port for traffic under TLS."`
	CertPath       string   `name:"tls-cert-path" env:"KEDA_HTTP_PROXY_TLS_CERT_PATH" default:"/certs/tls.crt" predictor:"file" help:"Certificate for names that no store covers."`
	KeyPath        string   `name:"tls-key-path" env:"KEDA_HTTP_PROXY_TLS_KEY_PATH" default:"/certs/tls.key" predictor:"file" help:"That certificate's key."`
	CertStorePaths []string `name:"tls-cert-store-paths" env:"KEDA_HTTP_PROXY_TLS_CERT_STORE_PATHS" placeholder:"DIR" help:"Folders of more certificates, chosen by SNI: x.crt with x.key, and x.pem with x-key.pem."`
	CADirs         []string `name:"tls-ca-dirs" env:"KEDA_HTTP_TLS_CA_DIRS" placeholder:"DIR" help:"Folders of PEM roots to trust in backends."`
	SkipVerify     bool     `name:"tls-skip-verify" env:"KEDA_HTTP_TLS_SKIP_VERIFY,KEDA_HTTP_PROXY_TLS_SKIP_VERIFY" help:"Accept any certificate from a backend."`

	MinVersion       certs.Version       `name:"tls-min-version" env:"KEDA_HTTP_TLS_MIN_VERSION,KEDA_HTTP_PROXY_TLS_MIN_VERSION" default:"1.2" help:"Oldest version: 1.2 or 1.3."`
	MaxVersion       certs.Version       `name:"tls-max-version" env:"KEDA_HTTP_TLS_MAX_VERSION,KEDA_HTTP_PROXY_TLS_MAX_VERSION" default:"1.3" help:"Newest version: 1.2 or 1.3."`
	CipherSuites     []certs.CipherSuite `name:"tls-cipher-suites" env:"KEDA_HTTP_TLS_CIPHER_SUITES,KEDA_HTTP_PROXY_TLS_CIPHER_SUITES" placeholder:"NAME" help:"Cipher suites for TLS 1.2, by IANA name; Go's if unset."`
	CurvePreferences []certs.Curve       `name:"tls-curve-preferences" env:"KEDA_HTTP_TLS_CURVE_PREFERENCES,KEDA_HTTP_PROXY_TLS_CURVE_PREFERENCES" placeholder:"NAME" help:"Key exchanges, such as X25519 or P-256; Go's if unset."`
}

func (f tlsFlags) validate() error {
	if f.MinVersion > f.MaxVersion {
		return errors.New("--tls-min-version is above --tls-max-version")
	}
	return nil
}

func (f tlsFlags) config() certs.Config {
	config := certs.Config{
		CertFile: f.CertPath, KeyFile: f.KeyPath, StoreDirs: trimmed(f.CertStorePaths), CADirs: trimmed(f.CADirs),
		MinVersion: f.MinVersion, MaxVersion: f.MaxVersion, CipherSuites: f.CipherSuites, Curves: f.CurvePreferences,
		SkipVerify: f.SkipVerify,
	}
	// Stores need no default pair, unless one was asked for.
	if _, err := os.Stat(defaultCertPath); err != nil && len(config.StoreDirs) > 0 && f.CertPath == defaultCertPath && f.KeyPath == defaultKeyPath {
		config.CertFile, config.KeyFile = "", ""
	}
	return config
}

// trimmed tidies a list that was typed as "a, b,".
func trimmed(list []string) (items []string) {
	for _, item := range list {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
