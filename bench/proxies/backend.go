package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/socket"
)

// backendCommand is the app behind every proxy.
type backendCommand struct {
	Port        string `env:"PORT"`
	Protocol    protocol
	Certificate string
}

func (c *backendCommand) Run(ctx context.Context) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, c.Port))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	if err = c.serve(listener); ctx.Err() != nil {
		return nil
	}
	return err
}

func (c *backendCommand) serve(listener net.Listener) error {
	var config *tls.Config
	switch c.Protocol {
	case overGRPC:
		server := grpc.NewServer()
		grpc_health_v1.RegisterHealthServer(server, health.NewServer())
		return server.Serve(listener)
	case overH2C:
		server := http.Server{Protocols: c.Protocol.only(), Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			_, _ = w.Write(content[:smallSize])
		})}
		return server.Serve(listener)
	case overTLS:
		pair, err := tls.LoadX509KeyPair(c.Certificate, c.Certificate)
		if err != nil {
			return err
		}
		config = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	responses := cannedResponses()
	for {
		tcp, err := listener.(*net.TCPListener).AcceptTCP()
		if err != nil {
			return err
		}
		go serveHTTP1(socket.New(tcp), config, responses)
	}
}

// only returns the one version of HTTP that the protocol runs on.
func (p protocol) only() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!p.http2())
	protocols.SetUnencryptedHTTP2(p.http2())
	return protocols
}

func cannedResponses() map[string][]byte {
	const head = "HTTP/1.1 200 OK\r\nServer: shop\r\nDate: Mon, 05 Jan 2026 10:00:00 GMT\r\n" +
		"Content-Type: text/html; charset=utf-8\r\nCache-Control: private, max-age=0\r\nEtag: \"5f3a9c1e\"\r\n"
	return map[string][]byte{
		smallPath:   fmt.Appendf(nil, "%sContent-Length: %d\r\n\r\n%s", head, smallSize, content[:smallSize]),
		largePath:   fmt.Appendf(nil, "%sContent-Length: %d\r\n\r\n%s", head, largeSize, content[:largeSize]),
		chunkedPath: fmt.Appendf(nil, "%sTransfer-Encoding: chunked\r\n\r\n%s", head, inChunks(content[:chunkedSize])),
	}
}

// serveHTTP1 closes the connection on a request that a proxy has got wrong, which fails the run.
func serveHTTP1(conn *socket.Conn, config *tls.Config, responses map[string][]byte) {
	defer conn.Close()
	if config != nil && conn.Handshake(context.Background(), tls.Server, config) != nil {
		return
	}
	var request http1.Request
	for {
		head, err := readHead(conn)
		if err != nil {
			return
		}
		if request.Parse(head) == http1.OddChunked {
			request.Body, _ = http1.RequestBody(head)
		}
		response := responses[request.Path]
		if _, forwarded := request.Header("X-Forwarded-For", 0); !forwarded || response == nil {
			return
		}
		conn.Discard(len(head))
		if readBody(conn, &request.Body) != nil {
			return
		}
		if _, err := conn.Write(response); err != nil {
			return
		}
	}
}
