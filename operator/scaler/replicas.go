package scaler

import (
	"context"
	"time"

	"rouse.example/rouse/internal/keda"
)

// scaleTimeout bounds the only wait in a call from KEDA.
const scaleTimeout = time.Second

// readReplicas asks the API server about a kind that is not watched. It returns
// 0 if it cannot tell, since a guess that is too high would add replicas.
func (s *service) readReplicas(ctx context.Context, object *keda.ScaledObject) int {
	ctx, cancel := context.WithTimeout(ctx, scaleTimeout)
	defer cancel()
	current, err := s.scales.Get(ctx, object.Target.GroupKind(), object.Namespace, object.Target.Name)
	if err != nil {
		s.log.Warn("replicas are unknown, so the HPA gets only the load that is known",
			"namespace", object.Namespace, "scaledObject", object.Name, "workload", object.Target.String(), "error", err)
		return 0
	}
	return int(current.Spec.Replicas)
}
