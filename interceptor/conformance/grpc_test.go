package conformance

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"rouse.example/rouse/interceptor/gate"
)

type testService struct {
	pb.UnimplementedTestServiceServer
}

func (testService) UnaryCall(ctx context.Context, request *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	sent, _ := metadata.FromIncomingContext(ctx)
	_ = grpc.SetTrailer(ctx, metadata.MD{"echo-bin": sent["echo-bin"]})
	if failure := request.GetResponseStatus(); failure != nil {
		return nil, status.Error(codes.Code(failure.GetCode()), failure.GetMessage())
	}
	_ = grpc.SetHeader(ctx, metadata.Pairs("greeting", "hello"))
	return &pb.SimpleResponse{Payload: request.GetPayload()}, nil
}

func (testService) StreamingOutputCall(request *pb.StreamingOutputCallRequest, stream pb.TestService_StreamingOutputCallServer) error {
	for _, parameters := range request.GetResponseParameters() {
		if err := stream.Send(&pb.StreamingOutputCallResponse{Payload: payload(int(parameters.GetSize()))}); err != nil {
			return err
		}
	}
	return status.Error(codes.OutOfRange, "that was all")
}

func (testService) StreamingInputCall(stream pb.TestService_StreamingInputCallServer) error {
	for total := 0; ; {
		request, err := stream.Recv()
		if err != nil {
			return stream.SendAndClose(&pb.StreamingInputCallResponse{AggregatedPayloadSize: int32(total)})
		}
		total += len(request.GetPayload().GetBody())
	}
}

func (testService) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if failure := request.GetResponseStatus(); failure != nil {
			return status.Error(codes.Code(failure.GetCode()), failure.GetMessage())
		}
		if err := stream.Send(&pb.StreamingOutputCallResponse{Payload: request.GetPayload()}); err != nil {
			return err
		}
	}
}

func payload(size int) *pb.Payload { return &pb.Payload{Body: make([]byte, size)} }

// grpcApp adds a gRPC app, and returns a client of it. Under TLS its port says nothing of HTTP/2, so ALPN must.
func (r *rig) grpcApp() (context.Context, pb.TestServiceClient) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	serverSide, clientSide := insecure.NewCredentials(), insecure.NewCredentials()
	if r.tls {
		serverSide = credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{r.authority.Issue(r.t, "app."+namespace).Certificate}})
		clientSide = credentials.NewTLS(r.clientTLS(h2))
	}
	server := grpc.NewServer(grpc.Creds(serverSide))
	pb.RegisterTestServiceServer(server, testService{})
	go func() { _ = server.Serve(listener) }()
	r.t.Cleanup(server.Stop)
	r.route("app")
	r.supply("app", gate.Backend{Address: listener.Addr().String(), H2C: !r.tls})

	conn, err := grpc.NewClient("passthrough:///"+r.address, grpc.WithAuthority(host), grpc.WithTransportCredentials(clientSide), grpc.WithNoProxy())
	require.NoError(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	r.t.Cleanup(cancel)
	return ctx, pb.NewTestServiceClient(conn)
}

var messageSizes = []int{0, 1, 5000, 300 << 10}

func TestGRPCUnary(t *testing.T) {
	run(t, http2Modes, func(t *testing.T, r *rig) {
		ctx, client := r.grpcApp()
		ctx = metadata.AppendToOutgoingContext(ctx, "echo-bin", "\x00\xff", "echo-bin", "two")
		for _, size := range messageSizes {
			var header, trailer metadata.MD
			response, err := client.UnaryCall(ctx, &pb.SimpleRequest{Payload: payload(size)}, grpc.Header(&header), grpc.Trailer(&trailer))
			require.NoError(t, err)
			require.Len(t, response.GetPayload().GetBody(), size)
			delete(header, "x-keda-http-cold-start")
			require.Equal(t, metadata.Pairs("content-type", "application/grpc", "greeting", "hello"), header)
			require.Equal(t, metadata.MD{"echo-bin": {"\x00\xff", "two"}}, trailer)
		}
	})
}

func TestGRPCErrorWithNoMessage(t *testing.T) {
	run(t, http2Modes, func(t *testing.T, r *rig) {
		ctx, client := r.grpcApp()
		for range 20 {
			var trailer metadata.MD
			_, err := client.UnaryCall(metadata.AppendToOutgoingContext(ctx, "echo-bin", "x"),
				&pb.SimpleRequest{ResponseStatus: &pb.EchoStatus{Code: int32(codes.NotFound), Message: "no café\n100%"}}, grpc.Trailer(&trailer))
			require.EqualError(t, err, status.Error(codes.NotFound, "no café\n100%").Error())
			require.Equal(t, []string{"x"}, trailer["echo-bin"])
		}
	})
}

func TestGRPCServerStream(t *testing.T) {
	run(t, http2Modes, func(t *testing.T, r *rig) {
		ctx, client := r.grpcApp()
		request := new(pb.StreamingOutputCallRequest)
		for _, size := range messageSizes {
			request.ResponseParameters = append(request.ResponseParameters, &pb.ResponseParameters{Size: int32(size)})
		}
		stream, err := client.StreamingOutputCall(ctx, request)
		require.NoError(t, err)
		for _, size := range messageSizes {
			response, err := stream.Recv()
			require.NoError(t, err)
			require.Len(t, response.GetPayload().GetBody(), size)
		}
		_, err = stream.Recv()
		require.Equal(t, codes.OutOfRange, status.Code(err))
	})
}

func TestGRPCClientStream(t *testing.T) {
	run(t, http2Modes, func(t *testing.T, r *rig) {
		ctx, client := r.grpcApp()
		stream, err := client.StreamingInputCall(ctx)
		require.NoError(t, err)
		total := 0
		for _, size := range messageSizes {
			require.NoError(t, stream.Send(&pb.StreamingInputCallRequest{Payload: payload(size)}))
			total += size
		}
		response, err := stream.CloseAndRecv()
		require.NoError(t, err)
		require.EqualValues(t, total, response.GetAggregatedPayloadSize())
	})
}

func TestGRPCTwoWayStream(t *testing.T) {
	run(t, http2Modes, func(t *testing.T, r *rig) {
		ctx, client := r.grpcApp()
		for _, ending := range []codes.Code{codes.OK, codes.Aborted} {
			stream, err := client.FullDuplexCall(ctx)
			require.NoError(t, err)
			for _, size := range messageSizes {
				require.NoError(t, stream.Send(&pb.StreamingOutputCallRequest{Payload: payload(size)}))
				response, err := stream.Recv()
				require.NoError(t, err)
				require.Len(t, response.GetPayload().GetBody(), size)
				r.awaitCounts("app", 1, 0)
			}
			if ending == codes.OK {
				require.NoError(t, stream.CloseSend())
				_, err = stream.Recv()
				require.ErrorIs(t, err, io.EOF)
				continue
			}
			// The server ends the call while the client's side is still open.
			require.NoError(t, stream.Send(&pb.StreamingOutputCallRequest{ResponseStatus: &pb.EchoStatus{Code: int32(ending)}}))
			_, err = stream.Recv()
			require.Equal(t, ending, status.Code(err))
			r.awaitCounts("app", 0, 0)
		}
	})
}
