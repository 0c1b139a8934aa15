package scaler

import (
	"math"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
	"rouse.example/rouse/operator/surge"
)

// routeGrace is how long a new ScaledObject may name a route that does not
// exist. An error makes KEDA drop its connection and back off, which would slow
// the first wake of a route that is applied a moment after its ScaledObject.
const routeGrace = 30 * time.Second

// unseen stands in for a ScaledObject that is not in the cache. It has KEDA's
// defaults, and a workload that is taken to be awake.
var unseen = &keda.ScaledObject{
	PollingInterval: 30 * time.Second,
	Active:          keda.Condition{Status: metav1.ConditionTrue},
}

// reading is all that is known about a trigger at one moment.
type reading struct {
	*trigger
	now      time.Time
	demand   scaling.Demand
	object   *keda.ScaledObject
	replicas int
	exact    bool
}

func (s *service) read(t *trigger) *reading {
	r := &reading{trigger: t, now: time.Now(), object: unseen}
	if t.interceptorTarget > 0 {
		r.demand = s.ledger.Total(r.now)
	} else {
		r.demand = s.ledger.Demand(r.now, t.route.Kind, t.route.Key)
	}
	if object := s.cluster.ScaledObject(t.namespace, t.scaledObject); object != nil {
		r.object = object
		if r.replicas, r.exact = s.cluster.Replicas(object); !r.exact && t.wakeOnly {
			r.replicas = 0 // The route's endpoints are another workload's.
		}
	}
	return r
}

// missing is the error for a route that does not exist. KEDA then leaves the replicas alone.
func (r *reading) missing() error {
	if r.demand.Exists || r.now.Sub(r.object.Created) < routeGrace {
		return nil
	}
	return status.Errorf(codes.NotFound, "there is no %s %s, or rouse does not watch its namespace", r.route.Kind, r.route.Key)
}

// memory is how long a request keeps the route active: until KEDA has polled,
// or up to the cooldown if KEDA has not heard of the request. After an outage it
// would otherwise count the cooldown from before the outage.
func (r *reading) memory() time.Duration {
	if !r.object.HeardOf(r.demand.LastActive) {
		return max(r.object.PollingInterval, r.object.Cooldown)
	}
	return r.object.PollingInterval
}

func (r *reading) verdict() scaling.Verdict { return r.demand.Verdict(r.now, r.memory()) }

// isActive is the answer to KEDA's poll.
func (r *reading) isActive() bool {
	switch r.verdict() {
	case scaling.Active:
		return true
	case scaling.Unknown:
		return r.awake()
	default:
		// KEDA skips the cooldown of a ScaledObject that has never been active,
		// and would stop a running workload as soon as it is given one.
		fresh := r.object.LastActive.IsZero() && r.object.InitialCooldown == nil && r.now.Sub(r.object.Created) < r.object.Cooldown
		return fresh && r.awake()
	}
}

// awake reports whether the workload has replicas.
func (r *reading) awake() bool {
	if r.exact {
		return r.replicas > 0
	}
	active := r.object.Active
	return r.replicas > 0 || active.Status == metav1.ConditionTrue || active.Reason == "ScalerCooldown"
}

// value is what the HPA gets for a metric.
func (r *reading) value(m metric, surging bool) float64 {
	if r.wakeOnly {
		return 0
	}
	load := r.demand.Mean
	if surging && surge.Drives(r.object, r.route) {
		load = r.demand.Remembered(r.replicas)
	}
	value := load.Concurrency
	if m.isRate {
		value = load.Rate
	}
	if r.demand.Partial {
		value = max(value, r.steadyValue(m))
	}
	if m.isRate && r.route.Kind == route.HTTPScaledObject {
		value = math.Ceil(value) // As the add-on does.
	}
	return value
}

// steadyValue is the value at which the HPA keeps the replicas that it has.
func (r *reading) steadyValue(m metric) float64 {
	if r.replicas == 0 || r.object.Formula {
		return 0
	}
	for _, t := range r.object.Triggers {
		if t.MetricType == autoscalingv2.ValueMetricType && r.is(t) {
			return float64(m.target)
		}
	}
	return float64(m.target) * float64(r.replicas)
}

// is reports whether a trigger of the ScaledObject is this one.
func (r *reading) is(t keda.Trigger) bool {
	ref, _ := t.Route(r.namespace)
	return ref == r.route && t.Metadata[keda.InterceptorTargetKey] == r.metadata[keda.InterceptorTargetKey] &&
		t.Metadata[keda.ScalerAddressKey] == r.metadata[keda.ScalerAddressKey]
}
