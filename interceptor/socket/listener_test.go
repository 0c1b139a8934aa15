package socket

import (
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAcceptedConnectionHasItsAddressesAndOptions(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			probe, err := net.Listen("tcp", address)
			if err != nil {
				t.Skip(err)
			}
			probe.Close()
			conn, far := pairOn(t, address)
			assert.Equal(t, far.LocalAddr().String(), conn.RemoteAddr().String())
			assert.Equal(t, far.RemoteAddr().String(), conn.LocalAddr().String())
			assert.True(t, conn.Peer().IsLoopback())
			for level, option := range map[int]int{syscall.IPPROTO_TCP: syscall.TCP_NODELAY, syscall.SOL_SOCKET: syscall.SO_KEEPALIVE} {
				require.NoError(t, conn.wire.call(func(fd int) error {
					value, err := syscall.GetsockoptInt(fd, level, option)
					assert.NotZero(t, value, "option %d", option)
					return err
				}))
			}
		})
	}
}

func TestSilentConnectionIsAcceptedInTheEnd(t *testing.T) {
	listener, err := Listen(t.Context(), "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	far, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer far.Close()
	listener.AcceptSilent()
	require.NoError(t, listener.SetDeadline(time.Now().Add(time.Minute)))
	near, err := listener.Accept()
	require.NoError(t, err)
	assert.NoError(t, near.Close())
}

func TestAcceptEndsAtItsDeadlineAndOnClose(t *testing.T) {
	listener, err := Listen(t.Context(), "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.SetDeadline(time.Now().Add(time.Millisecond)))
	_, err = listener.Accept()
	require.True(t, IsTimeout(err))

	require.NoError(t, listener.SetDeadline(time.Time{}))
	time.AfterFunc(time.Millisecond, func() { _ = listener.Close() })
	_, err = listener.Accept()
	require.ErrorIs(t, err, net.ErrClosed)
}

func TestConnectionThatNeverWaitsStaysOutOfThePoller(t *testing.T) {
	conn, far := pair(t)
	_, _ = io.WriteString(far, "?")
	require.Eventually(t, func() bool { return conn.TryFill() == nil }, time.Minute, time.Millisecond)
	conn.ExpectClose()
	_, err := conn.Write([]byte("!"))
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	answer, err := io.ReadAll(far)
	require.NoError(t, err)
	assert.Equal(t, "!", string(answer))

	pair(t) // takes the descriptor's number
	assert.ErrorIs(t, conn.Fill(), net.ErrClosed)
	assert.ErrorIs(t, conn.Close(), net.ErrClosed)
	assert.Nil(t, conn.wire.polled.Load())
}

func TestReadFailsAsInPackageNet(t *testing.T) {
	conn, _ := pair(t)
	conn.Interrupt()
	_, err := conn.Read(make([]byte, 1))
	timeout, ok := err.(net.Error) //nolint:errorlint // as net/http asks
	require.True(t, ok && timeout.Timeout(), err)

	require.NoError(t, conn.SetReadDeadline(time.Time{}))
	time.AfterFunc(time.Millisecond, func() { _ = conn.Close() })
	_, err = conn.Read(make([]byte, 1))
	assert.ErrorIs(t, err, net.ErrClosed)
}
