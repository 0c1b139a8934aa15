package proxy

import (
	"bytes"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBatchingKeepsOrderAndSendsAllBeforeClosing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		conn := newBatchingConn(near, clientReadSize, func() {})
		var want []byte
		go func() {
			defer conn.Close()
			for i, size := range []int{1, 0, batchSize, 9, 3*batchSize + 1, 5} {
				piece := bytes.Repeat([]byte{byte(i)}, size)
				want = append(want, piece...)
				_, _ = conn.Write(piece)
			}
		}()
		got, err := io.ReadAll(far)
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func TestBatchingJoinsWritesWhileOneIsUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		conn := newBatchingConn(near, clientReadSize, func() {})
		defer conn.Close()
		for _, piece := range []string{"a", "b", "c"} {
			_, _ = io.WriteString(conn, piece)
			synctest.Wait()
		}
		for _, want := range []string{"a", "bc"} {
			got := make([]byte, 10)
			n, _ := far.Read(got)
			require.Equal(t, want, string(got[:n]))
		}
	})
}

func TestBatchingHoldsLittleForAPeerThatDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := net.Pipe()
		conn := newBatchingConn(near, clientReadSize, func() {})
		time.AfterFunc(time.Hour, func() { conn.Close() })
		n, err := conn.Write(make([]byte, 10*batchSize))
		require.ErrorIs(t, err, net.ErrClosed)
		require.Equal(t, 2*batchSize, n)
		_, err = conn.Read(make([]byte, 1))
		require.Error(t, err, "the connection is closed although its last batch never left")
	})
}
