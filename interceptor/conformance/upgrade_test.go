package conformance

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
)

func TestWebSocket(t *testing.T) {
	run(t, allModes, func(t *testing.T, r *rig) {
		closed := make(chan websocket.StatusCode, 2)
		r.app("app", h1, func(w http.ResponseWriter, r *http.Request) {
			conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"chat"}})
			if err != nil {
				return
			}
			defer func() { _ = conn.CloseNow() }()
			conn.SetReadLimit(-1)
			for {
				kind, message, err := conn.Read(t.Context())
				if err != nil {
					closed <- websocket.CloseStatus(err)
					return
				}
				if string(message) == "leave" {
					conn.Close(4002, "asked to")
					return
				}
				_ = conn.Write(t.Context(), kind, message)
			}
		})
		dial := func() *websocket.Conn {
			conn, _, err := websocket.Dial(t.Context(), r.url("/"), &websocket.DialOptions{HTTPClient: r.client(h1), Subprotocols: []string{"chat"}})
			require.NoError(t, err)
			require.Equal(t, "chat", conn.Subprotocol())
			conn.SetReadLimit(-1)
			return conn
		}

		conn := dial()
		for _, message := range [][]byte{[]byte("hello"), bytes.Repeat([]byte{0, 0xff}, 100<<10)} {
			require.NoError(t, conn.Write(t.Context(), websocket.MessageBinary, message))
			_, got, err := conn.Read(t.Context())
			require.NoError(t, err)
			require.Equal(t, message, got)
			r.awaitCounts("app", 1, 0)
		}
		require.NoError(t, conn.Close(4001, "done"))
		require.EqualValues(t, 4001, await(t, closed, "the client's close"))
		r.awaitCounts("app", 0, 0)

		conn = dial()
		require.NoError(t, conn.Write(t.Context(), websocket.MessageText, []byte("leave")))
		_, _, err := conn.Read(t.Context())
		require.EqualValues(t, 4002, websocket.CloseStatus(err))
	})
}

// switched returns both ends of a connection that now carries another protocol.
func (r *rig) switched() (client, backend *wire) {
	client, backend, got := r.exchange(request("GET /", "Connection: keep-alive, Upgrade", "Upgrade: Tunnel/1") + "early up")
	require.Equal(r.t, byName(append(r.forwarded(), "Connection: Upgrade", "Upgrade: Tunnel/1")...), byName(got.fields...))
	fields := []string{"Connection: Upgrade", "Upgrade: Tunnel/1", "Sec-WebSocket-Accept: x"}
	backend.send(lines(append([]string{"HTTP/1.1 101 Switching Protocols"}, fields...)...) + "early down")
	require.Equal(r.t, byName(append(fields, r.coldStart())...), byName(client.head().fields...))
	client.expect("early down")
	backend.expect("early up")
	return client, backend
}

// RFC 9110, section 7.8.
func TestUpgradeWithHalfClose(t *testing.T) {
	t.Parallel()
	for _, first := range []string{"client", "backend"} {
		t.Run(first+" first", func(t *testing.T) {
			run(t, allModes, func(_ *testing.T, r *rig) {
				one, other := r.switched()
				if first == "backend" {
					one, other = other, one
				}
				one.closeWrite()
				other.expectClosed()
				r.awaitCounts("app", 1, 0)
				long := strings.Repeat("x", 1<<20)
				other.sendLater(long)
				one.expect(long)
				other.closeWrite()
				one.expectClosed()
				r.awaitCounts("app", 0, 0)
			})
		})
	}
}

func TestResetOfAnUpgradedConnectionIsNoOrderlyClose(t *testing.T) {
	t.Parallel()
	for _, first := range []string{"client", "backend"} {
		t.Run(first, func(t *testing.T) {
			run(t, plainModes, func(t *testing.T, r *rig) {
				one, other := r.switched()
				if first == "backend" {
					one, other = other, one
				}
				one.reset()
				_, err := other.reader.ReadByte()
				require.ErrorContains(t, err, "reset")
				r.awaitCounts("app", 0, 0)
			})
		})
	}
}

func TestRefusedUpgradeOpensNoTunnel(t *testing.T) {
	run(t, allModes, func(_ *testing.T, r *rig) {
		client, backend, _ := r.exchange(request("GET /", "Connection: Upgrade", "Upgrade: websocket") + lines("GET / HTTP/1.1", "Host: unknown.test"))
		backend.send(ok)
		client.expectResponse(200, "ok")
		client.expectRefusal(404, "no-route")
	})
}
