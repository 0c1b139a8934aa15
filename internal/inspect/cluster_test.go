package inspect_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/rest"

	"rouse.example/rouse/internal/inspect"
)

func TestConnectNamesTheCause(t *testing.T) {
	serve := func(status int, body string) *httptest.Server {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}))
		t.Cleanup(server.Close)
		return server
	}
	hosts := map[string]string{
		"refuses your credentials":       serve(http.StatusUnauthorized, "").URL,
		"not answer as a Kubernetes API": serve(http.StatusOK, "<html>").URL,
	}
	closed := serve(http.StatusOK, "")
	closed.Close()
	hosts["cannot reach the cluster at "+closed.URL+": dial"] = closed.URL
	for want, host := range hosts {
		_, err := inspect.Connect(t.Context(), &rest.Config{Host: host})
		assert.ErrorContains(t, err, want)
	}
}

func TestConnectGivesUpOnASilentClusterWithinSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := inspect.Connect(t.Context(), &rest.Config{Host: "http://127.0.0.1:1", Dial: func(context.Context, string, string) (net.Conn, error) {
			conn, silent := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, silent) }()
			return conn, nil
		}})
		assert.ErrorContains(t, err, "no answer within 5s")
		assert.Equal(t, 5*time.Second, time.Since(began))
	})
}
