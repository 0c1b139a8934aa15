package certs

import (
	"crypto/tls"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/certs/certstest"
)

var quiet = slog.New(slog.DiscardHandler)

// handshake returns what each side was shown.
func handshake(server, client *tls.Config) (byServer, byClient tls.ConnectionState, err error) {
	serverEnd, clientEnd := net.Pipe()
	accepted := make(chan tls.ConnectionState)
	go func() {
		conn := tls.Server(serverEnd, server)
		_ = conn.Handshake()
		serverEnd.Close()
		accepted <- conn.ConnectionState()
	}()
	// A pipe has no buffer, so a refusal can find both sides writing.
	_ = clientEnd.SetWriteDeadline(time.Now().Add(time.Minute))
	conn := tls.Client(clientEnd, client)
	err = conn.Handshake()
	clientEnd.Close()
	return <-accepted, conn.ConnectionState(), err
}

func served(s *Store, name string) string {
	_, state, err := handshake(s.Server(), &tls.Config{ServerName: name, InsecureSkipVerify: true})
	if err != nil {
		return "none"
	}
	return state.PeerCertificates[0].Subject.CommonName
}

func id(pair certstest.Pair) string { return pair.Leaf.Subject.CommonName }

func trusts(s *Store, backend certstest.Pair) bool {
	_, _, err := handshake(&tls.Config{Certificates: []tls.Certificate{backend.Certificate}}, s.Client("app.shop"))
	return err == nil
}

func defaultPair(t *testing.T, pair certstest.Pair) Config {
	dir := t.TempDir()
	certstest.Mount(t, dir, map[string][]byte{"tls.crt": pair.CertPEM, "tls.key": pair.KeyPEM})
	return Config{CertFile: filepath.Join(dir, "tls.crt"), KeyFile: filepath.Join(dir, "tls.key")}
}

func TestCertificateIsChosenByName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := certstest.NewAuthority(t)
		fallback, exact, wild := ca.Issue(t, "default.test"), ca.Issue(t, "a.example.com", "b.test"), ca.Issue(t, "*.example.com")
		config := defaultPair(t, fallback)
		config.StoreDirs = []string{t.TempDir()}
		certstest.Mount(t, config.StoreDirs[0], map[string][]byte{
			"a.crt": exact.CertPEM, "a.key": exact.KeyPEM, "ca.crt": ca.CertPEM, "README": nil,
			"deep/er/w.pem": wild.CertPEM, "deep/er/w-key.pem": wild.KeyPEM,
		})
		s, err := Open(config, quiet)
		require.NoError(t, err)
		for name, want := range map[string]certstest.Pair{
			"a.example.com": exact, "B.test": exact, "x.example.com": wild,
			"x.y.example.com": fallback, "example.com": fallback, "": fallback,
		} {
			require.Equal(t, id(want), served(s, name), name)
		}

		config.CertFile, config.KeyFile = "", ""
		s, err = Open(config, quiet)
		require.NoError(t, err)
		require.Equal(t, "none", served(s, "example.com"))
	})
}

func TestUnusableFilesStopStartUp(t *testing.T) {
	ca := certstest.NewAuthority(t)
	pair := ca.Issue(t, "a.test")
	folder := func(files map[string][]byte) []string {
		dir := t.TempDir()
		certstest.Mount(t, dir, files)
		return []string{dir}
	}
	for want, edit := range map[string]func(*Config){
		"/absent.crt":        func(c *Config) { c.CertFile = "/absent.crt" },
		"/absent":            func(c *Config) { c.StoreDirs = []string{"/absent"} },
		"a.key":              func(c *Config) { c.StoreDirs = folder(map[string][]byte{"a.crt": pair.CertPEM}) },
		"does not match":     func(c *Config) { c.StoreDirs = folder(map[string][]byte{"a.crt": pair.CertPEM, "a.key": ca.KeyPEM}) },
		"no PEM certificate": func(c *Config) { c.CADirs = folder(map[string][]byte{"ca.crt": []byte("text")}) },
		"no certificate":     func(c *Config) { *c = Config{} },
	} {
		config := defaultPair(t, pair)
		edit(&config)
		_, err := Open(config, quiet)
		require.ErrorContains(t, err, want)
	}
}

func TestServingCertificateIsTrustedInAndOfferedToBackends(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := certstest.NewAuthority(t)
		own := ca.Issue(t, "app.shop")
		s, err := Open(defaultPair(t, own), quiet)
		require.NoError(t, err)
		require.False(t, trusts(s, ca.Issue(t, "app.shop")))

		backend := &tls.Config{Certificates: []tls.Certificate{own.Certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ca.Pool(), SessionTicketsDisabled: true}
		seen, _, err := handshake(backend, s.Client("app.shop"))
		require.NoError(t, err)
		require.Equal(t, id(own), seen.PeerCertificates[0].Subject.CommonName)
	})
}

func TestEveryFileIsReloaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		oldCA, newCA := certstest.NewAuthority(t), certstest.NewAuthority(t)
		config := defaultPair(t, oldCA.Issue(t, "default.test"))
		store, roots := t.TempDir(), t.TempDir()
		config.StoreDirs, config.CADirs = []string{store}, []string{roots}
		kept, dropped := oldCA.Issue(t, "kept.test"), oldCA.Issue(t, "dropped.test")
		certstest.Mount(t, store, map[string][]byte{"k.crt": kept.CertPEM, "k.key": kept.KeyPEM, "d.crt": dropped.CertPEM, "d.key": dropped.KeyPEM})
		certstest.Mount(t, roots, map[string][]byte{"ca.crt": oldCA.CertPEM})
		s, err := Open(config, quiet)
		require.NoError(t, err)
		go s.Run(t.Context())
		require.True(t, trusts(s, oldCA.Issue(t, "app.shop")))

		// One pair is renewed wrongly, which must hold up none of the other changes.
		fallback, added := newCA.Issue(t, "default.test"), newCA.Issue(t, "added.test")
		certstest.Mount(t, filepath.Dir(config.CertFile), map[string][]byte{"tls.crt": fallback.CertPEM, "tls.key": fallback.KeyPEM})
		certstest.Mount(t, store, map[string][]byte{"k.crt": kept.CertPEM, "k.key": []byte("broken"), "new/a.crt": added.CertPEM, "new/a.key": added.KeyPEM})
		certstest.Mount(t, roots, map[string][]byte{"ca.crt": newCA.CertPEM})
		time.Sleep(reloadInterval)
		synctest.Wait()

		for name, want := range map[string]certstest.Pair{"default.test": fallback, "added.test": added, "kept.test": kept, "dropped.test": fallback} {
			require.Equal(t, id(want), served(s, name), name)
		}
		require.True(t, trusts(s, newCA.Issue(t, "app.shop")))
		require.False(t, trusts(s, oldCA.Issue(t, "app.shop")))
	})
}

func TestFolderThatCannotBeListedKeepsItsCertificates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca, backendCA := certstest.NewAuthority(t), certstest.NewAuthority(t)
		config, stored, dir := defaultPair(t, ca.Issue(t, "default.test")), ca.Issue(t, "a.test"), t.TempDir()
		config.StoreDirs, config.CADirs = []string{dir}, []string{dir}
		certstest.Mount(t, dir, map[string][]byte{"a.crt": stored.CertPEM, "a.key": stored.KeyPEM, "ca.crt": backendCA.CertPEM})
		s, err := Open(config, quiet)
		require.NoError(t, err)

		require.NoError(t, os.RemoveAll(dir))
		s.reloadIfChanged()
		require.Equal(t, id(stored), served(s, "a.test"))
		require.True(t, trusts(s, backendCA.Issue(t, "app.shop")))
	})
}

func TestFailedReloadIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := certstest.NewAuthority(t)
		config, renewed := defaultPair(t, ca.Issue(t, "a.test")), ca.Issue(t, "a.test")
		s, err := Open(config, quiet)
		require.NoError(t, err)

		certstest.Mount(t, filepath.Dir(config.CertFile), map[string][]byte{"tls.crt": renewed.CertPEM, "tls.key": make([]byte, len(renewed.KeyPEM))})
		s.reloadIfChanged()
		require.NotEqual(t, id(renewed), served(s, "a.test"))

		// The key becomes readable with no change in its size or time.
		key, err := os.Stat(config.KeyFile)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(config.KeyFile, renewed.KeyPEM, 0o600))
		require.NoError(t, os.Chtimes(config.KeyFile, key.ModTime(), key.ModTime()))
		s.reloadIfChanged()
		require.Equal(t, id(renewed), served(s, "a.test"))
	})
}
