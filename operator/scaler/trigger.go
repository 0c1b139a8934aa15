package scaler

import (
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/operator/scaler/externalscaler"
)

// defaultTarget is the concurrency target of a route that cannot be read yet.
const defaultTarget = 100

// trigger is one trigger of a ScaledObject, as KEDA describes it in each call.
type trigger struct {
	namespace, scaledObject string
	metadata                map[string]string
	// route is zero for the trigger that scales the interceptors, to interceptorTarget.
	route             keda.RouteRef
	interceptorTarget int
	wakeOnly          bool
}

func parseTrigger(ref *externalscaler.ScaledObjectRef) (*trigger, error) {
	t := &trigger{namespace: ref.GetNamespace(), scaledObject: ref.GetName(), metadata: ref.GetScalerMetadata()}
	var named bool
	if t.route, named = keda.RouteNamed(t.namespace, t.metadata); named {
		if value, set := t.metadata[keda.WakeOnlyKey]; set {
			var err error
			if t.wakeOnly, err = strconv.ParseBool(value); err != nil {
				return nil, status.Errorf(codes.InvalidArgument, `trigger metadata %s is %q; write "true" or "false"`, keda.WakeOnlyKey, value)
			}
		}
		return t, nil
	}
	value, set := t.metadata[keda.InterceptorTargetKey]
	if !set {
		return nil, status.Errorf(codes.InvalidArgument, "the trigger names no route: add %s or %s to its metadata",
			keda.InterceptorRouteKey, keda.HTTPScaledObjectKey)
	}
	var err error
	if t.interceptorTarget, err = strconv.Atoi(value); err != nil || t.interceptorTarget < 1 {
		return nil, status.Errorf(codes.InvalidArgument, "trigger metadata %s is %q; write a whole number of 1 or more", keda.InterceptorTargetKey, value)
	}
	return t, nil
}

// metric is one of the HPA's metrics.
type metric struct {
	name   string
	target int
	isRate bool
}

// metrics returns a trigger's metrics, at least one. The names are the KEDA HTTP
// add-on's, since existing HPAs hold them.
func (t *trigger) metrics(r *route.Route) []metric {
	if t.interceptorTarget > 0 {
		return []metric{{name: "http-" + t.namespace + "_002F" + t.scaledObject, target: t.interceptorTarget}}
	}
	concurrency, rate := metric{target: defaultTarget}, metric{isRate: true}
	if r != nil && (r.Scaling.Concurrency > 0 || r.Scaling.Rate > 0) {
		concurrency.target, rate.target = r.Scaling.Concurrency, r.Scaling.Rate
	}
	if name := t.route.Key.Name; t.route.Kind == route.InterceptorRoute {
		concurrency.name, rate.name = "http_"+name+"_concurrency", "http_"+name+"_rate"
	} else {
		concurrency.name = "http-" + t.namespace + "_002F" + name
		rate.name = concurrency.name
		if concurrency.target > 0 {
			rate.name += "_rate"
		}
	}
	switch {
	case rate.target == 0:
		return []metric{concurrency}
	case concurrency.target == 0:
		return []metric{rate}
	default:
		return []metric{concurrency, rate}
	}
}
