package proxy

import (
	"bytes"
	"io"
	"net"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
)

type readerConn struct {
	net.Conn
	from io.Reader
}

func (c readerConn) Read(p []byte) (int, error) { return c.from.Read(p) }

func preface(t testing.TB, frameSize uint32) []byte {
	var out bytes.Buffer
	framer := http2.NewFramer(&out, nil)
	require.NoError(t, framer.WriteSettings(
		http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 20}, http2.Setting{ID: http2.SettingMaxFrameSize, Val: frameSize}))
	require.NoError(t, framer.WriteWindowUpdate(0, 1<<20))
	return out.Bytes()
}

func throughSmallFrames(t *testing.T, sent []byte) []byte {
	got, err := io.ReadAll(&smallFrames{Conn: readerConn{from: iotest.OneByteReader(bytes.NewReader(sent))}})
	require.NoError(t, err)
	return got
}

func TestOfferOfLargeFramesIsHidden(t *testing.T) {
	require.Equal(t, preface(t, maxFrameSize), throughSmallFrames(t, preface(t, 1<<20)))
}

func FuzzSmallFramesLosesNoByte(f *testing.F) {
	f.Add(preface(f, 1<<20))
	f.Add(preface(f, 1<<20)[:12])
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n\r\n"))
	f.Fuzz(func(t *testing.T, sent []byte) { require.Len(t, throughSmallFrames(t, sent), len(sent)) })
}
