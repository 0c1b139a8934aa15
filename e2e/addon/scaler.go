package main

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	discoveryclient "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/rest"

	pb "rouse.example/rouse/operator/scaler/externalscaler"
)

type scaler struct {
	pb.UnimplementedExternalScalerServer
	slices discoveryclient.EndpointSliceInterface
}

func runScaler(terminated context.Context) error {
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	config.QPS = -1
	listener, err := net.Listen("tcp", ":9090")
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	pb.RegisterExternalScalerServer(server, &scaler{slices: discoveryclient.NewForConfigOrDie(config).EndpointSlices(namespace)})
	context.AfterFunc(terminated, server.Stop)
	return server.Serve(listener)
}

// concurrency sums a trigger's route over the ready interceptors, the add-on's and rouse's alike.
func (s *scaler) concurrency(ctx context.Context, ref *pb.ScaledObjectRef) (int, error) {
	slices, err := s.slices.List(ctx, metav1.ListOptions{LabelSelector: "kubernetes.io/service-name=keda-add-ons-http-interceptor-admin"})
	if err != nil {
		return 0, err
	}
	key := namespace + "/" + cmp.Or(ref.GetScalerMetadata()["interceptorRoute"], ref.GetScalerMetadata()["httpScaledObject"])
	sum := 0
	for _, slice := range slices.Items {
		for _, endpoint := range slice.Endpoints {
			if !*endpoint.Conditions.Ready {
				continue
			}
			routes, err := fetchQueue(endpoint.Addresses[0])
			if err != nil {
				return 0, err
			}
			sum += routes[key].Concurrency
		}
	}
	return sum, nil
}

func fetchQueue(ip string) (routes queue, err error) {
	response, err := (&http.Client{Timeout: 2 * time.Second}).Get("http://" + ip + ":9090/queue")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&routes)
	return routes, err
}

func (s *scaler) IsActive(ctx context.Context, ref *pb.ScaledObjectRef) (*pb.IsActiveResponse, error) {
	n, err := s.concurrency(ctx, ref)
	return &pb.IsActiveResponse{Result: n > 0}, err
}

func (s *scaler) StreamIsActive(ref *pb.ScaledObjectRef, stream pb.ExternalScaler_StreamIsActiveServer) error {
	for ctx := stream.Context(); ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		if active, _ := s.IsActive(ctx, ref); active.GetResult() {
			_ = stream.Send(active) // a broken stream also ends its context
		}
	}
	return nil
}

func (s *scaler) GetMetricSpec(_ context.Context, ref *pb.ScaledObjectRef) (*pb.GetMetricSpecResponse, error) {
	name := "http-" + namespace + "_002F" + ref.GetName()
	if route := ref.GetScalerMetadata()["interceptorRoute"]; route != "" {
		name = "http_" + route + "_concurrency"
	}
	// The HPA keeps this target after the upgrade, so it must be the one that rouse reads from the same trigger.
	target, err := strconv.ParseInt(cmp.Or(ref.GetScalerMetadata()["interceptorTargetPendingRequests"], "100"), 10, 64)
	return &pb.GetMetricSpecResponse{MetricSpecs: []*pb.MetricSpec{{MetricName: name, TargetSize: target}}}, err
}

func (s *scaler) GetMetrics(ctx context.Context, request *pb.GetMetricsRequest) (*pb.GetMetricsResponse, error) {
	n, err := s.concurrency(ctx, request.GetScaledObjectRef())
	return &pb.GetMetricsResponse{MetricValues: []*pb.MetricValue{{MetricName: request.GetMetricName(), MetricValue: int64(n)}}}, err
}
