package scaler

import (
	"context"
	"log/slog"
	"math"
	"slices"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"rouse.example/rouse/internal/kube"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
	"rouse.example/rouse/operator/scaler/externalscaler"
)

// service implements KEDA's calls. StreamIsActive is in push.go.
type service struct {
	externalscaler.UnimplementedExternalScalerServer
	ledger   *scaling.Ledger
	cluster  Cluster
	scales   kube.Scales
	log      *slog.Logger
	surge    bool
	streams  *streams
	repeats  *rate.Limiter
	stopping chan struct{}
}

func (s *service) IsActive(_ context.Context, ref *externalscaler.ScaledObjectRef) (*externalscaler.IsActiveResponse, error) {
	t, err := parseTrigger(ref)
	if err != nil {
		return nil, err
	}
	r := s.read(t)
	if err := r.missing(); err != nil {
		return nil, err
	}
	return &externalscaler.IsActiveResponse{Result: r.isActive()}, nil
}

// GetMetrics returns the named metric alone, since the HPA adds up whatever it gets.
func (s *service) GetMetrics(ctx context.Context, request *externalscaler.GetMetricsRequest) (*externalscaler.GetMetricsResponse, error) {
	t, err := parseTrigger(request.GetScaledObjectRef())
	if err != nil {
		return nil, err
	}
	r := s.read(t)
	if err := r.missing(); err != nil {
		return nil, err
	}
	metrics, name := t.metrics(r.demand.Route), request.GetMetricName()
	switch i := slices.IndexFunc(metrics, func(m metric) bool { return m.name == name }); {
	case i >= 0:
		metrics = metrics[i : i+1]
	case t.route.Kind != route.InterceptorRoute:
		metrics = metrics[:1]
	case name != "":
		return nil, status.Errorf(codes.NotFound, "%s %s has no metric %q", t.route.Kind, t.route.Key, name)
	}
	if r.demand.Partial && !r.exact && !r.wakeOnly && r.object != unseen {
		// The floor needs the real number: the Service's endpoints may be other workloads' too.
		r.replicas = s.readReplicas(ctx, r.object)
	}
	response := &externalscaler.GetMetricsResponse{}
	for _, m := range metrics {
		value := r.value(m, s.surge)
		response.MetricValues = append(response.MetricValues, &externalscaler.MetricValue{
			MetricName: m.name, MetricValue: int64(math.Ceil(value)), MetricValueFloat: value,
		})
	}
	return response, nil
}

// GetMetricSpec answers for a missing route too: KEDA would build the HPA without the metric.
func (s *service) GetMetricSpec(_ context.Context, ref *externalscaler.ScaledObjectRef) (*externalscaler.GetMetricSpecResponse, error) {
	t, err := parseTrigger(ref)
	if err != nil {
		return nil, err
	}
	return specOf(t.metrics(s.read(t).demand.Route)), nil
}

// StreamMetricSpec brings an edited target to the HPA of a hand-written ScaledObject.
func (s *service) StreamMetricSpec(ref *externalscaler.ScaledObjectRef, stream grpc.ServerStreamingServer[externalscaler.GetMetricSpecResponse]) error {
	t, err := parseTrigger(ref)
	if err != nil {
		return err
	}
	if owner := s.read(t).object.Owner; t.interceptorTarget > 0 || owner != nil && owner.Kind == string(t.route.Kind) && owner.Name == t.route.Key.Name {
		return status.Error(codes.Unimplemented, "this target changes only with its ScaledObject")
	}
	nudges, unsubscribe, err := s.streams.subscribe(topic{key: t.route.Key})
	if err != nil {
		return err
	}
	defer unsubscribe()
	var sent []metric
	for {
		// A route that is deleted and made again keeps its target meanwhile.
		r := s.read(t).demand.Route
		if metrics := t.metrics(r); sent == nil || r != nil && !slices.Equal(metrics, sent) {
			if err := stream.Send(specOf(metrics)); err != nil {
				return err
			}
			sent = metrics
		}
		select {
		case <-nudges:
		case <-stream.Context().Done():
			return nil
		case <-s.stopping:
			return nil
		}
	}
}

func specOf(metrics []metric) *externalscaler.GetMetricSpecResponse {
	response := &externalscaler.GetMetricSpecResponse{}
	for _, m := range metrics {
		response.MetricSpecs = append(response.MetricSpecs, &externalscaler.MetricSpec{
			MetricName: m.name, TargetSize: int64(m.target), TargetSizeFloat: float64(m.target),
		})
	}
	return response
}
