package certs

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
)

// Version is a TLS version, written "1.2" or "1.3".
type Version uint16

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *Version) UnmarshalText(text []byte) error {
	switch strings.TrimSpace(string(text)) {
	case "1.2":
		*v = tls.VersionTLS12
	case "1.3":
		*v = tls.VersionTLS13
	default:
		return fmt.Errorf("TLS version %q is not 1.2 or 1.3", text)
	}
	return nil
}

// CipherSuite is a cipher suite, written by its IANA name.
type CipherSuite uint16

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *CipherSuite) UnmarshalText(text []byte) error {
	name := strings.TrimSpace(string(text))
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		if suite.Name == name {
			*c = CipherSuite(suite.ID)
			return nil
		}
	}
	return fmt.Errorf("unknown cipher suite %q; names look like TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", name)
}

// Curve is a key exchange, written as Go does (CurveP256) or as NIST does (P-256).
type Curve tls.CurveID

var curves = []tls.CurveID{
	tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521,
	tls.X25519MLKEM768, tls.SecP256r1MLKEM768, tls.SecP384r1MLKEM1024,
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Curve) UnmarshalText(text []byte) error {
	name := strings.Replace(strings.TrimSpace(string(text)), "P-", "CurveP", 1)
	for _, curve := range curves {
		if curve.String() == name {
			*c = Curve(curve)
			return nil
		}
	}
	return fmt.Errorf("unknown curve %q; choose from %v", text, curves)
}
