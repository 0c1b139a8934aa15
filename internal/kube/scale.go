package kube

import (
	"context"
	"slices"
	"strings"
	"sync"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// Scales reads and writes the /scale of workloads. A kind that the cluster lacks is not found, like an object.
type Scales interface {
	Get(ctx context.Context, kind schema.GroupKind, namespace, name string) (*autoscalingv1.Scale, error)
	// Update takes what Get returned, and fails if the workload has changed since.
	Update(ctx context.Context, kind schema.GroupKind, scale *autoscalingv1.Scale) error
}

// NewScales returns Scales that look up the resource of each kind once.
func NewScales(client *Client) Scales { return &scales{api: client.REST} }

type scales struct {
	api rest.Interface
	// resources maps a [schema.GroupKind] to its [schema.GroupVersionResource].
	resources sync.Map
}

func (s *scales) Get(ctx context.Context, kind schema.GroupKind, namespace, name string) (*autoscalingv1.Scale, error) {
	scale := new(autoscalingv1.Scale)
	return scale, s.call(ctx, s.api.Get().Namespace(namespace).Name(name), kind, scale)
}

func (s *scales) Update(ctx context.Context, kind schema.GroupKind, scale *autoscalingv1.Scale) error {
	return s.call(ctx, s.api.Put().Namespace(scale.Namespace).Name(scale.Name).Body(scale), kind, new(autoscalingv1.Scale))
}

func (s *scales) call(ctx context.Context, request *rest.Request, kind schema.GroupKind, answer *autoscalingv1.Scale) error {
	cached, _ := s.resources.Load(kind)
	resource, known := cached.(schema.GroupVersionResource)
	if !known {
		var err error
		if resource, err = s.discover(ctx, kind); err != nil {
			return err
		}
		s.resources.Store(kind, resource)
	}
	err := request.AbsPath(apiPath(resource.Group), resource.Group, resource.Version).
		Resource(resource.Resource).SubResource("scale").Do(ctx).Into(answer)
	if apierrors.IsNotFound(err) {
		s.resources.Delete(kind) // It may be the version that has gone.
	}
	return err
}

// discover finds a kind in the most preferred version of its group that has it.
func (s *scales) discover(ctx context.Context, kind schema.GroupKind) (resource schema.GroupVersionResource, _ error) {
	versions, err := s.versions(ctx, kind.Group)
	if err != nil {
		return resource, err
	}
	for _, version := range versions {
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
	return resource, apierrors.NewNotFound(schema.GroupResource{Resource: "kind"}, kind.String())
}

// versions returns a group's in the server's order of preference. The name, which a user wrote, goes into no path.
func (s *scales) versions(ctx context.Context, group string) ([]metav1.GroupVersionForDiscovery, error) {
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
