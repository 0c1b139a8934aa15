package socket

import (
	"bytes"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/socket/deadline"
)

func pair(t *testing.T) (*Conn, net.Conn) {
	return pairOn(t, "127.0.0.1:0")
}

func pairOn(t *testing.T, address string) (*Conn, net.Conn) {
	listener, err := Listen(t.Context(), address)
	require.NoError(t, err)
	defer listener.Close()
	listener.AcceptSilent()
	far, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	near, err := listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestBufferGrowsForALongHeadAndShrinksForAWait(t *testing.T) {
	conn, far := pair(t)
	sent := bytes.Repeat([]byte("0123456"), ReadSize/2)
	go func() { _, _ = far.Write(sent) }()
	for len(conn.Buffered()) < len(sent) {
		require.NoError(t, conn.Fill())
	}
	require.Equal(t, sent, conn.Buffered())

	conn.Discard(len(sent) - 3)
	require.ErrorIs(t, conn.TryFill(), ErrNoData)
	assert.Equal(t, "456", string(conn.Buffered()))
	assert.Len(t, conn.buffer.Bytes, 1<<smallestClass)
	conn.Discard(3)
	require.ErrorIs(t, conn.TryFill(), ErrNoData)
	assert.Nil(t, conn.buffer)
}

func TestDeadlineNeverEndsAWaitEarly(t *testing.T) {
	conn, far := pair(t)
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(time.Millisecond)))
	moved := time.Now().Add(slack / 2)
	require.NoError(t, conn.SetReadDeadline(moved))
	require.True(t, IsTimeout(conn.Fill()))
	assert.True(t, deadline.Passed(moved))

	require.NoError(t, conn.SetReadDeadline(time.Time{}))
	require.True(t, IsTimeout(conn.Within(time.Millisecond, conn.Fill)))
	time.AfterFunc(10*time.Millisecond, func() { _, _ = far.Write([]byte("x")) })
	require.NoError(t, conn.Fill())
}

func TestAskWritesEvenPastTheReadDeadline(t *testing.T) {
	conn, far := pair(t)
	go func() { _, _ = io.Copy(far, far) }()
	_, err := conn.Ask([]byte("a"))
	require.NoError(t, err)
	assert.NotEmpty(t, conn.Buffered(), "Ask returns with the answer")

	conn.Interrupt()
	_, err = conn.Ask([]byte("b"))
	require.NoError(t, err)
	require.NoError(t, conn.SetReadDeadline(time.Time{}))
	require.NoError(t, conn.Fill())
	assert.Equal(t, "ab", string(conn.Buffered()))
}

func TestPipeThatWasNotEmptiedIsNotUsedAgain(t *testing.T) {
	if !canSplice {
		t.Skip("needs splice")
	}
	source, sender := pair(t)
	broken, _ := pair(t)
	sound, receiver := pair(t)
	require.NoError(t, broken.Close())
	pass := func(text string, to *Conn) error {
		_, _ = io.WriteString(sender, text)
		pipe, err := source.FillFor(to, minSplice)
		require.NoError(t, err)
		require.NotNil(t, pipe)
		return to.WritePipe(pipe)
	}
	require.Error(t, pass("secret", broken))
	require.NoError(t, pass("public", sound))
	require.NoError(t, sound.Close())
	received, err := io.ReadAll(receiver)
	require.NoError(t, err)
	assert.Equal(t, "public", string(received))
}

func TestBytesAreCopiedWhenPipesRunOut(t *testing.T) {
	for pipe := takePipe(); pipe != nil; pipe = takePipe() {
		defer pipe.free()
	}
	conn, far := pair(t)
	_, _ = io.WriteString(far, "x")
	pipe, err := conn.FillFor(conn, minSplice)
	require.NoError(t, err)
	assert.Nil(t, pipe)
	assert.Equal(t, "x", string(conn.Buffered()))
}

func TestWriteThatStallsInACrowdGivesUpSoon(t *testing.T) {
	crowd := &Crowd{Most: 1}
	crowd.Blocked.Store(2)
	conn, _ := pair(t)
	conn.LimitWriteStall(time.Hour)
	conn.Join(crowd)
	_, err := conn.Write(make([]byte, 64<<20))
	require.True(t, IsTimeout(err))
	assert.EqualValues(t, 2, crowd.Blocked.Load())
	assert.Equal(t, crowdedPatience, crowd.Patience(time.Hour))
	crowd.Blocked.Store(1)
	assert.Equal(t, time.Hour, crowd.Patience(time.Hour))
}

func TestErrorThatAskMetIsLeftForFill(t *testing.T) {
	conn, far := pair(t)
	go func() {
		_, _ = far.Read(make([]byte, 1))
		_ = far.(*net.TCPConn).SetLinger(0)
		_ = far.Close()
	}()
	_, err := conn.Ask([]byte("?"))
	require.NoError(t, err)
	assert.ErrorIs(t, conn.Fill(), syscall.ECONNRESET)
}

func TestWriteFailsPastItsDeadlineAndAfterClose(t *testing.T) {
	conn, _ := pair(t)
	require.NoError(t, conn.SetWriteDeadline(deadline.Expired()))
	_, err := conn.Write([]byte("x"))
	assert.True(t, IsTimeout(err))

	require.NoError(t, conn.SetWriteDeadline(time.Time{}))
	require.NoError(t, conn.Reset())
	pair(t) // takes the descriptor's number
	_, err = conn.Write([]byte("x"))
	assert.ErrorIs(t, err, net.ErrClosed)
}
