package conformance

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func (r *rig) clientTLS(p protocol) *tls.Config {
	return &tls.Config{ServerName: host, RootCAs: r.authority.Pool(), NextProtos: []string{string(p)}}
}

// client reaches the engine under any name, and adds to requests as little as net/http allows.
func (r *rig) client(p protocol) *http.Client {
	var mu sync.Mutex
	var conns []net.Conn
	transport := &http.Transport{
		Protocols: p.only(), DisableCompression: true, MaxIdleConnsPerHost: 100,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, r.address)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				conns = append(conns, conn)
			}
			return conn, err
		},
	}
	if r.tls {
		transport.TLSClientConfig = r.clientTLS(p)
	}
	r.t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		for _, conn := range conns {
			conn.Close()
		}
	})
	return &http.Client{
		Transport: transport, Timeout: 2 * patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// get returns a response whose body has been read.
func get(t *testing.T, client *http.Client, url string) (*http.Response, string) {
	t.Helper()
	return do(t, client, newRequest(t, http.MethodGet, url, nil))
}

func newRequest(t *testing.T, method, url string, body io.Reader) *http.Request {
	request, err := http.NewRequestWithContext(t.Context(), method, url, body)
	require.NoError(t, err)
	return request
}

func do(t *testing.T, client *http.Client, request *http.Request) (*http.Response, string) {
	t.Helper()
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response, string(body)
}
