package kube

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

const discoveryTimeout = 30 * time.Second

// Scales reads and writes the /scale of workloads. A kind that the cluster lacks is not found, like an object.
type Scales interface {
	Get(ctx context.Context, kind schema.GroupKind, namespace, name string) (*autoscalingv1.Scale, error)
	// Update takes what Get returned, and fails if the workload has changed since.
	Update(ctx context.Context, kind schema.GroupKind, scale *autoscalingv1.Scale) error
}

// ScaleClient is the [Scales] of a cluster. As KEDA does, it takes a kind as the server
// spells it or in lower case, and reaches its /scale at the server's preferred version.
type ScaleClient struct {
	api rest.Interface
	// resources maps a [schema.GroupVersionKind] to its [schema.GroupVersionResource]. No version means the preferred one.
	resources   sync.Map
	discoveries singleflight.Group
}

// NewScales returns a client that looks up the resource of each kind once.
func NewScales(client *Client) *ScaleClient { return &ScaleClient{api: client.REST} }

// servedScale is a Scale of any version. Some aggregated APIs still answer with
// extensions/v1beta1, whose selector is a map, with its text beside it.
type servedScale struct {
	metav1.TypeMeta

	Metadata metav1.ObjectMeta       `json:"metadata"`
	Spec     autoscalingv1.ScaleSpec `json:"spec"`
	Status   struct {
		Replicas       int32           `json:"replicas"`
		Selector       json.RawMessage `json:"selector"`
		TargetSelector string          `json:"targetSelector"`
	} `json:"status,omitzero"`
}

// CheckVersion fails as not found unless the cluster has a kind at that very version.
func (s *ScaleClient) CheckVersion(ctx context.Context, kind schema.GroupVersionKind) error {
	_, err := s.resource(ctx, kind)
	return err
}

// Get implements [Scales].
func (s *ScaleClient) Get(ctx context.Context, kind schema.GroupKind, namespace, name string) (*autoscalingv1.Scale, error) {
	if name == "" || len(rest.IsValidPathSegmentName(name)) > 0 { // No object can have it.
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, name)
	}
	text, err := s.call(ctx, s.api.Get().Namespace(namespace).Name(name), kind)
	if err != nil {
		return nil, err
	}
	var served servedScale
	if err := json.Unmarshal(text, &served); err != nil {
		return nil, err
	}
	status := autoscalingv1.ScaleStatus{Replicas: served.Status.Replicas, Selector: served.Status.TargetSelector}
	_ = json.Unmarshal(served.Status.Selector, &status.Selector) // only if it is text
	return &autoscalingv1.Scale{TypeMeta: served.TypeMeta, ObjectMeta: served.Metadata, Spec: served.Spec, Status: status}, nil
}

// Update implements [Scales].
func (s *ScaleClient) Update(ctx context.Context, kind schema.GroupKind, scale *autoscalingv1.Scale) error {
	text, err := json.Marshal(servedScale{TypeMeta: scale.TypeMeta, Metadata: scale.ObjectMeta, Spec: scale.Spec})
	if err != nil {
		return err
	}
	_, err = s.call(ctx, s.api.Put().Namespace(scale.Namespace).Name(scale.Name).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(text), kind)
	return err
}

func (s *ScaleClient) call(ctx context.Context, request *rest.Request, kind schema.GroupKind) ([]byte, error) {
	preferred := kind.WithVersion("")
	resource, err := s.resource(ctx, preferred)
	if err != nil {
		return nil, err
	}
	result := request.AbsPath(apiPath(resource.Group), resource.Group, resource.Version).Resource(resource.Resource).SubResource("scale").Do(ctx)
	if apierrors.IsNotFound(result.Error()) {
		s.resources.Delete(preferred) // It may be the version that has gone.
	}
	text, _ := result.Raw()
	return text, result.Error()
}

// resource lets a discovery outlast its caller, or callers in a hurry would never see one end.
func (s *ScaleClient) resource(ctx context.Context, kind schema.GroupVersionKind) (schema.GroupVersionResource, error) {
	if cached, known := s.resources.Load(kind); known {
		return cached.(schema.GroupVersionResource), nil
	}
	found := s.discoveries.DoChan(kind.String(), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discoveryTimeout)
		defer cancel()
		resource, err := s.discover(ctx, kind)
		if err == nil {
			s.resources.Store(kind, resource)
		}
		return resource, err
	})
	select {
	case result := <-found:
		return result.Val.(schema.GroupVersionResource), result.Err
	case <-ctx.Done():
		return schema.GroupVersionResource{}, ctx.Err()
	}
}

// discover finds a kind at its version or, if it has none, in the most preferred version that has it.
func (s *ScaleClient) discover(ctx context.Context, kind schema.GroupVersionKind) (resource schema.GroupVersionResource, _ error) {
	versions, err := s.versions(ctx, kind.Group)
	if err != nil {
		return resource, err
	}
	for _, version := range versions {
		if kind.Version != "" && kind.Version != version.Version {
			continue
		}
		var list metav1.APIResourceList
		if err := s.api.Get().AbsPath(apiPath(kind.Group), kind.Group, version.Version).Do(ctx).Into(&list); err != nil {
			return resource, err
		}
		for _, served := range list.APIResources {
			// KEDA and the HPA take a kind in lower case too.
			named := kind.Kind == served.Kind || kind.Kind == strings.ToLower(served.Kind)
			if named && !strings.Contains(served.Name, "/") {
				return schema.GroupVersionResource{Group: kind.Group, Version: version.Version, Resource: served.Name}, nil
			}
		}
	}
	return resource, apierrors.NewNotFound(schema.GroupResource{Resource: "kind"}, kind.GroupKind().String())
}

// versions returns a group's in the server's order of preference. Only those, and no name that a user wrote, go into a path.
func (s *ScaleClient) versions(ctx context.Context, group string) ([]metav1.GroupVersionForDiscovery, error) {
	if group == corev1.GroupName {
		return []metav1.GroupVersionForDiscovery{{Version: corev1.SchemeGroupVersion.Version}}, nil
	}
	var list metav1.APIGroupList
	if err := s.api.Get().AbsPath("/apis").Do(ctx).Into(&list); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(list.Groups, func(served metav1.APIGroup) bool { return served.Name == group }); i >= 0 {
		return list.Groups[i].Versions, nil
	}
	return nil, nil
}
