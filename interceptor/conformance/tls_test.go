package conformance

import (
	"crypto/tls"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor"
	"rouse.example/rouse/interceptor/certs/certstest"
)

func TestBackendMustProveItsName(t *testing.T) {
	t.Parallel()
	for name, backend := range map[string]func(r *rig, p protocol){
		"another name": func(r *rig, p protocol) {
			_, pod := r.serve("other", p, answer("ok"))
			r.supply("app", pod)
		},
		"another authority": func(r *rig, p protocol) {
			defer func(trusted certstest.Pair) { r.authority = trusted }(r.authority)
			r.authority = certstest.NewAuthority(r.t)
			_, pod := r.serve("app", p, answer("ok"))
			r.supply("app", pod)
		},
	} {
		for _, p := range []protocol{h1, h2} {
			t.Run(name+" over "+string(p), func(t *testing.T) {
				t.Parallel()
				for skipVerify, want := range map[bool]string{false: "backend-tls", true: ""} {
					r := newRig(t, mode{tls: true}, func(config *interceptor.Config) { config.Certs.SkipVerify = skipVerify })
					r.route("app")
					backend(r, p)
					response, _ := get(t, r.client(p), r.url("/"))
					require.Equal(t, want, response.Header.Get("X-Rouse-Reason"))
				}
			})
		}
	}
}

func TestPlainPortStaysPlainBesideTLS(t *testing.T) {
	run(t, []mode{{tls: true}}, func(t *testing.T, r *rig) {
		conn, err := net.Dial("tcp", r.address)
		require.NoError(t, err)
		mistaken := newWire(t, conn)
		mistaken.send(request("GET /"))
		mistaken.expectRefusal(400, "malformed-request")

		r.tls, r.address = false, r.engine.ProxyAddr().String()
		_, _, got := r.exchange(request("GET /"))
		require.Equal(t, "http", got.value("X-Forwarded-Proto"))
	})
}

func TestVersionLimitAppliesToTheListener(t *testing.T) {
	run(t, []mode{{tls: true}}, func(t *testing.T, r *rig) {
		old := r.clientTLS(h1)
		old.MaxVersion = tls.VersionTLS12
		_, err := tls.Dial("tcp", r.address, old)
		require.ErrorContains(t, err, "protocol version")
	}, func(config *interceptor.Config) { config.Certs.MinVersion = tls.VersionTLS13 })
}

func TestRenewedCertificatesAndRootsAreUsedWithoutARestart(t *testing.T) {
	run(t, []mode{{tls: true}}, func(t *testing.T, r *rig) {
		r.app("app", h1, answer("old"))
		open := r.client(h1)
		get(t, open, r.url("/"))

		r.authority = certstest.NewAuthority(t)
		r.mountCertificates(r.authority)
		_, pod := r.serve("app", h1, answer("new"))
		r.ready("app", pod)
		renewed := r.client(h1)
		require.Eventually(t, func() bool {
			response, err := renewed.Head(r.url("/"))
			return err == nil && response.StatusCode == http.StatusOK
		}, patience, 50*glance)
		_, body := get(t, open, r.url("/"))
		require.Equal(t, "new", body, "an open connection goes on")
	})
}
