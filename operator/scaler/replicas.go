package scaler

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/scale"

	"rouse.example/rouse/internal/keda"
)

// scaleTimeout bounds the only wait in a call from KEDA.
const scaleTimeout = time.Second

// scaleReader asks the API server for the replicas of a kind that is not watched.
type scaleReader struct {
	scales scale.ScalesGetter
	mapper meta.RESTMapper
	log    *slog.Logger
	reads  singleflight.Group
}

// replicas returns 0 if it cannot tell, since a guess that is too high would add replicas.
func (s *scaleReader) replicas(ctx context.Context, object *keda.ScaledObject) int {
	// The mapper takes no context, so the wait is bounded from outside.
	done := s.reads.DoChan(object.Namespace+"/"+object.Name, func() (any, error) {
		replicas, err := s.read(context.WithoutCancel(ctx), object)
		if err != nil {
			s.log.Warn("replicas are unknown, so the HPA gets only the load that is known", "namespace", object.Namespace, "scaledObject", object.Name, "error", err)
		}
		return replicas, nil
	})
	select {
	case result := <-done:
		replicas, _ := result.Val.(int)
		return replicas
	case <-time.After(scaleTimeout):
		return 0
	}
}

func (s *scaleReader) read(ctx context.Context, object *keda.ScaledObject) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, scaleTimeout)
	defer cancel()
	mapping, err := s.mapper.RESTMapping(object.Target.GroupKind())
	if err != nil {
		return 0, fmt.Errorf("find the resource of %s: %w", object.Target, err)
	}
	current, err := s.scales.Scales(object.Namespace).Get(ctx, mapping.Resource.GroupResource(), object.Target.Name, metav1.GetOptions{})
	if err != nil {
		return 0, fmt.Errorf("read the scale of %s: %w", object.Target, err)
	}
	return int(current.Spec.Replicas), nil
}
