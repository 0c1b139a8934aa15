package scaler_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"rouse.example/rouse/internal/demand"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/scaling"
	"rouse.example/rouse/operator/scaler"
	"rouse.example/rouse/operator/scaler/externalscaler"
)

// awake is a cluster in which every workload has one replica.
type awake struct{ object *keda.ScaledObject }

func (c awake) ScaledObject(string, string) *keda.ScaledObject { return c.object }
func (awake) Replicas(*keda.ScaledObject) (int, bool)          { return 1, true }

// BenchmarkScaler times each call over loopback, with every route busy on three interceptors.
func BenchmarkScaler(b *testing.B) {
	for _, routes := range []int{10, 5000} {
		ledger := scaling.NewLedger(time.Now())
		report := &demand.Report{Scope: demand.Changed}
		for i := range routes {
			ledger.SetRoute(time.Now(), newRoute(strconv.Itoa(i)))
			report.Routes = append(report.Routes, demand.Sample{Namespace: namespace, Name: strconv.Itoa(i), Open: 1})
		}
		interceptors := []scaling.Interceptor{{Address: "a", Ready: true}, {Address: "b", Ready: true}, {Address: "c", Ready: true}}
		ledger.SetInterceptors(time.Now(), interceptors)
		tick := func() {
			report.Uptime += demand.Tick
			for i := range report.Routes {
				report.Routes[i].Count++
				report.Routes[i].Busy += demand.Tick
			}
			for _, interceptor := range interceptors {
				report.Instance = interceptor.Address
				ledger.Record(time.Now(), interceptor.Address, report)
			}
		}

		s := scaler.New(ledger, awake{&keda.ScaledObject{PollingInterval: time.Minute}}, scaler.Options{Surge: true}, silent)
		client := serveOnLoopback(b, s)
		ref := refTo(map[string]string{keda.InterceptorRouteKey: "7"})
		for _, call := range []struct {
			name string
			do   func(context.Context) error
		}{
			{"IsActive", func(ctx context.Context) error { return errorOf(client.IsActive(ctx, ref)) }},
			{"GetMetricSpec", func(ctx context.Context) error { return errorOf(client.GetMetricSpec(ctx, ref)) }},
			{"GetMetrics", func(ctx context.Context) error {
				return errorOf(client.GetMetrics(ctx, &externalscaler.GetMetricsRequest{ScaledObjectRef: ref}))
			}},
			{"StreamIsActive", func(ctx context.Context) error { return firstMessage(ctx, client.StreamIsActive, ref) }},
			{"StreamMetricSpec", func(ctx context.Context) error { return firstMessage(ctx, client.StreamMetricSpec, ref) }},
			{"Routes", func(ctx context.Context) error {
				s.ServeRoutes(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/routes", nil))
				return nil
			}},
			{"Tick", func(context.Context) error { tick(); return nil }},
		} {
			b.Run(fmt.Sprintf("%s/%d", call.name, routes), func(b *testing.B) {
				tick()
				b.ReportAllocs()
				for b.Loop() {
					require.NoError(b, call.do(b.Context()))
				}
			})
		}
	}
}

func serveOnLoopback(b *testing.B, s *scaler.Scaler) externalscaler.ExternalScalerClient {
	b.Helper()
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	require.NoError(b, err)
	go func() { _ = s.Run(b.Context(), listener) }()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	return externalscaler.NewExternalScalerClient(conn)
}

func errorOf[T any](_ T, err error) error { return err }

func firstMessage[T any](
	ctx context.Context,
	open func(context.Context, *externalscaler.ScaledObjectRef, ...grpc.CallOption) (grpc.ServerStreamingClient[T], error),
	ref *externalscaler.ScaledObjectRef,
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := open(ctx, ref)
	if err != nil {
		return err
	}
	return errorOf(stream.Recv())
}
