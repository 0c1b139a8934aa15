package conformance

import (
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/route"
)

// listen opens a backend's port, under TLS if the mode has it.
func (r *rig) listen(name string, protocols ...string) (net.Listener, gate.Backend) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	r.t.Cleanup(func() { listener.Close() })
	backend := gate.Backend{Address: listener.Addr().String(), Pod: listener.Addr().String()}
	if r.tls {
		pair := r.authority.Issue(r.t, name+"."+namespace)
		return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair.Certificate}, NextProtos: protocols}), backend
	}
	return listener, backend
}

// protocol is a version of HTTP that a client or backend speaks.
type protocol string

const (
	h1 protocol = "http/1.1"
	h2 protocol = "h2"
)

func (p protocol) only() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(p == h1)
	protocols.SetHTTP2(p == h2)
	protocols.SetUnencryptedHTTP2(p == h2)
	return protocols
}

// serve starts a backend that no route leads to yet.
func (r *rig) serve(name string, p protocol, handler http.HandlerFunc) (*http.Server, gate.Backend) {
	listener, backend := r.listen(name, string(p))
	backend.H2C = p == h2
	server := &http.Server{Handler: handler, Protocols: p.only(), ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	go func() { _ = server.Serve(listener) }()
	r.t.Cleanup(func() { server.Close() })
	return server, backend
}

// app adds a route and its backend.
func (r *rig) app(name string, p protocol, handler http.HandlerFunc, edits ...func(*route.Route)) {
	r.route(name, edits...)
	_, backend := r.serve(name, p, handler)
	r.supply(name, backend)
}

func answer(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// repeat sends the body back once it has it all.
func repeat(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

// flushing writes each piece through at once.
type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}

// echo sends the body back as it comes.
func echo(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex()
	_, _ = flushing{w}.Write(nil)
	_, _ = io.Copy(flushing{w}, r.Body)
}
