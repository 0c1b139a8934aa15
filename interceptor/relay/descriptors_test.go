package relay

import (
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

type signalWriter chan struct{}

func (w signalWriter) Write(p []byte) (int, error) {
	offer(w, struct{}{})
	return len(p), nil
}

// The limit is the whole process's, so this test does not run in parallel.
func TestRunningOutOfDescriptorsIsSurvived(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other kernels drop the connection that they cannot hand over")
	}
	warned := make(signalWriter, 1)
	f := (&fixture{t: t, serve: answerOK, options: Options{Log: slog.New(slog.NewTextHandler(warned, nil))}}).start()
	address, err := net.ResolveTCPAddr("tcp", f.address)
	require.NoError(t, err)
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	file := os.NewFile(uintptr(fd), "client")
	defer file.Close()

	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	func() {
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
		defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
		require.NoError(t, syscall.Connect(fd, &syscall.SockaddrInet4{Addr: address.AddrPort().Addr().Unmap().As4(), Port: address.Port}))
		await(t, warned)
	}()

	conn, err := net.FileConn(file)
	require.NoError(t, err)
	f.newPeer(conn, nil).send(get).expectStatus(http.StatusOK)
}
