package main

import (
	"context"
	"encoding/json"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// runInterceptor sends requests for NAME.test to the Service NAME.
func runInterceptor(terminated context.Context) error {
	var mu sync.Mutex
	routes := queue{}
	count := func(name string, opened, arrived int) {
		mu.Lock()
		defer mu.Unlock()
		key := namespace + "/" + name
		routes[key] = counts{routes[key].Concurrency + opened, routes[key].RequestCount + int64(arrived)}
	}

	admin := http.NewServeMux()
	admin.HandleFunc("/readyz", func(http.ResponseWriter, *http.Request) {})
	admin.HandleFunc("/queue", func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_ = json.NewEncoder(w).Encode(routes)
	})
	go func() { log.Fatal(http.ListenAndServe(":9090", admin)) }()

	app := func(r *http.Request) string { return strings.TrimSuffix(r.Host, ".test") }
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", app(r.In)+"."+namespace+":8080"
		},
		Transport: &http.Transport{DialContext: dialUntilAwake, MaxIdleConnsPerHost: 100},
	}
	server := &http.Server{Addr: ":8080", Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		count(app(r), 1, 1)
		defer count(app(r), -1, 0)
		if terminated.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		proxy.ServeHTTP(w, r)
	})}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-terminated.Done():
		time.Sleep(5 * time.Second)
		return server.Shutdown(context.Background())
	}
}

func dialUntilAwake(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 500 * time.Millisecond}
	return backoff.Retry(ctx, func() (net.Conn, error) { return dialer.DialContext(ctx, network, address) },
		backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)))
}
