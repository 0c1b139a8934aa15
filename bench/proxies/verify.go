package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
)

// verify checks one whole answer with a client that shares no code with rouse.
func (e *entrant) verify(ctx context.Context) error {
	if e.work.protocol == overGRPC {
		return e.verifyGRPC(ctx)
	}
	url := e.work.protocol.scheme() + "://" + e.address + e.work.target()
	request, err := http.NewRequestWithContext(ctx, e.work.method(), url, bytes.NewReader(content[:e.work.upload]))
	if err != nil {
		return err
	}
	request.Host = host
	for _, field := range e.work.fields() {
		request.Header.Add(field.Name, field.Value)
	}
	transport := e.work.protocol.transport()
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !bytes.Equal(body, e.work.answer())) {
		err = fmt.Errorf("wrong answer: %s, %.80q", response.Status, body)
	}
	return err
}

func (e *entrant) verifyGRPC(ctx context.Context) error {
	conn, err := grpc.NewClient(e.address, grpc.WithAuthority(host), grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	answer, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, new(grpc_health_v1.HealthCheckRequest))
	if err == nil && answer.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		err = fmt.Errorf("wrong answer: %v", answer)
	}
	return err
}
