package scaler_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
	"rouse.example/rouse/operator/scaler/externalscaler"
)

func refTo(metadata map[string]string) *externalscaler.ScaledObjectRef {
	return &externalscaler.ScaledObjectRef{Namespace: namespace, Name: "object", ScalerMetadata: metadata}
}

func isActive(w *world, o *operator, ref *externalscaler.ScaledObjectRef) bool {
	w.t.Helper()
	answer, err := o.IsActive(w.ctx, ref)
	require.NoError(w.t, err)
	return answer.GetResult()
}

func valuesOf(w *world, o *operator, ref *externalscaler.ScaledObjectRef, name string) map[string]float64 {
	w.t.Helper()
	answer, err := o.GetMetrics(w.ctx, &externalscaler.GetMetricsRequest{ScaledObjectRef: ref, MetricName: name})
	require.NoError(w.t, err)
	values := map[string]float64{}
	for _, value := range answer.GetMetricValues() {
		require.InDelta(w.t, value.GetMetricValueFloat(), value.GetMetricValue(), 1, "both fields are filled")
		values[value.GetMetricName()] = value.GetMetricValueFloat()
	}
	return values
}

func targetsOf(specs *externalscaler.GetMetricSpecResponse) map[string]int64 {
	targets := map[string]int64{}
	for _, spec := range specs.GetMetricSpecs() {
		targets[spec.GetMetricName()] = spec.GetTargetSize()
	}
	return targets
}

func TestMetricsHaveTheAddOnsNames(t *testing.T) {
	byRate := route.Scaling{Rate: 7, Window: time.Minute, Granularity: time.Second}
	both := byRate
	both.Concurrency = 5
	for name, test := range map[string]struct {
		kind     route.Kind
		scaling  route.Scaling
		metadata map[string]string
		targets  map[string]int64
		values   map[string]float64
	}{
		"InterceptorRoute": {
			route.InterceptorRoute, both, map[string]string{"interceptorRoute": "cart", "httpScaledObject": "ignored"},
			map[string]int64{"http_cart_concurrency": 5, "http_cart_rate": 7},
			map[string]float64{"http_cart_concurrency": 3, "http_cart_rate": 1.5},
		},
		"HTTPScaledObject by concurrency": {
			route.HTTPScaledObject, route.Scaling{Concurrency: 5}, map[string]string{"httpScaledObject": "cart"},
			map[string]int64{"http-shop_002Fcart": 5}, map[string]float64{"http-shop_002Fcart": 3},
		},
		"HTTPScaledObject by rate, rounded up": {
			route.HTTPScaledObject, byRate, map[string]string{"httpScaledObject": "cart"},
			map[string]int64{"http-shop_002Fcart": 7}, map[string]float64{"http-shop_002Fcart": 2},
		},
		"the interceptors": {
			route.InterceptorRoute, both, map[string]string{"interceptorTargetPendingRequests": "200"},
			map[string]int64{"http-shop_002Fobject": 200}, map[string]float64{"http-shop_002Fobject": 3},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				r := newRoute("cart")
				r.Kind, r.Scaling = test.kind, test.scaling
				in, _ := w.oneOfEach(r, cooldown(time.Hour), func(a *app) { a.replicas = 1 })
				w.clients(in, "cart", 3, 2*time.Second, time.Hour)
				w.pass(91 * time.Second)
				o, ref := w.runningOperators()[0], refTo(test.metadata)
				specs, err := o.GetMetricSpec(w.ctx, ref)
				require.NoError(w.t, err)
				require.Equal(w.t, test.targets, targetsOf(specs))
				require.InDeltaMapValues(w.t, test.values, valuesOf(w, o, ref, ""), 0.01)
				for name, value := range test.values {
					require.InDeltaMapValues(w.t, map[string]float64{name: value}, valuesOf(w, o, ref, name), 0.01)
				}
				require.True(w.t, isActive(w, o, ref))
			})
		})
	}
}

func TestWrongTriggerIsNamed(t *testing.T) {
	for want, metadata := range map[string]map[string]string{
		"add interceptorRoute or httpScaledObject":     {"hosts": "shop.example.com"},
		`interceptorTargetPendingRequests is "0"`:      {"interceptorTargetPendingRequests": "0"},
		`wakeOnly is "yes"`:                            {"interceptorRoute": "cart", "wakeOnly": "yes"},
		"there is no InterceptorRoute shop/crat":       {"interceptorRoute": "crat"},
		"there is no HTTPScaledObject shop/cart, or r": {"httpScaledObject": "cart"},
	} {
		inWorld(t, func(w *world) {
			w.setRoute(newRoute("cart"))
			_, err := w.startOperator().IsActive(w.ctx, refTo(metadata))
			require.ErrorContains(w.t, err, want)
		})
	}
}

func TestMissingRouteIsAnErrorOnlyAfterAGraceAndNeverForTheSpec(t *testing.T) {
	inWorld(t, func(w *world) {
		w.startInterceptor()
		o := w.startOperator()
		cart := w.deploy("cart", cooldown(0), func(a *app) { a.replicas = 2 })
		require.True(w.t, isActive(w, o, cart.ref))
		w.pass(10 * time.Minute)
		_, err := o.IsActive(w.ctx, cart.ref)
		require.Equal(w.t, codes.NotFound, status.Code(err))
		require.Empty(w.t, cart.history())
		specs, err := o.GetMetricSpec(w.ctx, cart.ref)
		require.NoError(w.t, err)
		require.Equal(w.t, map[string]int64{"http_cart_concurrency": 100}, targetsOf(specs))
	})
}

func TestEditedTargetReachesKEDAAndStreamsEndOK(t *testing.T) {
	inWorld(t, func(w *world) {
		in, cart := w.oneOfEach(newRoute("cart"))
		o := w.runningOperators()[0]
		w.clients(in, "cart", 20, time.Hour, time.Hour)
		w.pass(time.Minute)
		specs, err := o.StreamMetricSpec(w.ctx, cart.ref)
		require.NoError(w.t, err)
		for _, target := range []int{10, 2} {
			r := newRoute("cart")
			r.Scaling.Concurrency = target
			w.setRoute(r)
			spec, err := specs.Recv()
			require.NoError(w.t, err)
			require.Equal(w.t, map[string]int64{"http_cart_concurrency": int64(target)}, targetsOf(spec))
			replicas, err := cart.wantedByHPA()
			require.NoError(w.t, err)
			require.Equal(w.t, 20/target, replicas)
		}

		pushes, err := o.StreamIsActive(w.ctx, refTo(map[string]string{keda.InterceptorRouteKey: "unknown"}))
		require.NoError(w.t, err)
		w.pass(time.Minute)
		o.stop()
		_, err = pushes.Recv()
		require.ErrorIs(w.t, err, io.EOF)
		_, err = specs.Recv()
		require.ErrorIs(w.t, err, io.EOF)
	})
}

func TestBlindScalerGivesTheValueThatKeepsTheReplicas(t *testing.T) {
	for metricType, want := range map[autoscalingv2.MetricTargetType]float64{"": 60, autoscalingv2.ValueMetricType: 10} {
		inWorld(t, func(w *world) {
			w.setRoute(newRoute("cart"))
			o := w.startOperator()
			cart := w.deploy("cart", func(a *app) { a.replicas, a.object.Triggers[0].MetricType = 6, metricType })
			require.Equal(w.t, map[string]float64{"http_cart_concurrency": want}, valuesOf(w, o, cart.ref, ""))
		})
	}
}

func TestBlindScalerCountsNoPodsOfOtherWorkloads(t *testing.T) {
	for hangs, want := range map[bool]float64{false: 30, true: 0} {
		inWorld(t, func(w *world) {
			w.setRoute(newRoute("cart"))
			o := w.startOperator()
			cart := w.deploy("cart", func(a *app) { a.replicas, a.unwatched, a.otherPods, a.scaleHangs = 3, true, 5, hangs })
			asked := time.Now()
			require.Equal(w.t, map[string]float64{"http_cart_concurrency": want}, valuesOf(w, o, cart.ref, ""))
			require.Less(w.t, time.Since(asked), 2*time.Second)
			require.True(w.t, isActive(w, o, cart.ref))
		})
	}
}

func TestHealthReflectionMetricsAndRoutesAreServed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.oneOfEach(newRoute("cart"))
		o, frozen := w.runningOperators()[0], w.startInterceptor()
		frozen.mute()
		w.pass(5 * time.Second)

		for _, service := range []string{"", "liveness", "readiness"} {
			answer, err := healthpb.NewHealthClient(o.conn).Check(w.ctx, &healthpb.HealthCheckRequest{Service: service})
			require.NoError(w.t, err)
			require.Equal(w.t, healthpb.HealthCheckResponse_SERVING, answer.GetStatus())
		}

		info, err := reflectionpb.NewServerReflectionClient(o.conn).ServerReflectionInfo(w.ctx)
		require.NoError(w.t, err)
		require.NoError(w.t, info.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
		services, err := info.Recv()
		require.NoError(w.t, err)
		require.Contains(w.t, services.String(), "externalscaler.ExternalScaler")

		for name, value := range map[string]string{"endpoints": "2", "unreachable_pods": "1", "fetch_errors_total": "1", "fetch_duration_seconds": "1"} {
			page, err := testutil.CollectAndFormat(o.registry, expfmt.TypeTextPlain, "scaler_pinger_"+name)
			require.NoError(w.t, err)
			require.True(w.t, strings.HasSuffix(string(page), " "+value+"\n"), "%s", page)
		}

		recorder := httptest.NewRecorder()
		o.scaler.ServeRoutes(recorder, httptest.NewRequestWithContext(w.ctx, http.MethodGet, "/routes", nil))
		var snapshot scaling.Snapshot
		require.NoError(w.t, json.Unmarshal(recorder.Body.Bytes(), &snapshot))
		require.Equal(w.t, scaling.Snapshot{
			Routes:       []scaling.RouteDemand{{Namespace: namespace, Name: "cart", Kind: route.InterceptorRoute, Verdict: scaling.Unknown}},
			Interceptors: 2, Silent: []string{frozen.address},
		}, snapshot)
	})
}
