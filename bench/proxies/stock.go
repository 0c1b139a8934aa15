package main

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// stockCommand is httputil.ReverseProxy, with enough idle connections for the load.
type stockCommand struct {
	Listen, Backend, Certificate string
	Protocol                     protocol
}

func (c *stockCommand) Run(ctx context.Context) error {
	backend := &url.URL{Scheme: c.Protocol.scheme(), Host: c.Backend}
	server := http.Server{Addr: c.Listen, Protocols: c.Protocol.only(), Handler: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(backend)
			r.SetXForwarded()
			r.Out.Host = r.In.Host
		},
		Transport: c.Protocol.transport(),
	}}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if c.Protocol == overTLS {
		return server.ListenAndServeTLS(c.Certificate, c.Certificate)
	}
	return server.ListenAndServe()
}

// unverified suits the run's own throwaway certificate. Handshakes are not measured.
var unverified = &tls.Config{InsecureSkipVerify: true}

func (p protocol) transport() *http.Transport {
	return &http.Transport{Protocols: p.only(), TLSClientConfig: unverified.Clone(), MaxIdleConnsPerHost: 256}
}

func (p protocol) scheme() string {
	if p == overTLS {
		return "https"
	}
	return "http"
}
