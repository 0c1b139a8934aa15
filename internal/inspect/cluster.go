package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"rouse.example/rouse/internal/kube"
)

// contactTimeout bounds the first exchange, so that a cluster that is not there is named at once.
const contactTimeout = 5 * time.Second

// Cluster is read-only access to a cluster, with the user's own rights.
type Cluster struct {
	*kube.Client

	version string
}

// Scope is the namespaces that a command looks at.
type Scope struct {
	// Namespace is the one asked for, or else the kubeconfig context's.
	Namespace string
	// Explicit says that the user named the namespace.
	Explicit bool
	All      bool
}

// filter is the namespace as the API takes it.
func (s Scope) filter() string {
	if s.All {
		return ""
	}
	return s.Namespace
}

func (s Scope) has(namespace string) bool { return s.All || s.Namespace == namespace }

func (s Scope) String() string {
	if s.All {
		return "any namespace"
	}
	return "namespace " + s.Namespace
}

// Connect makes sure that the cluster answers.
func Connect(ctx context.Context, config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}

	serverVersion, err := contact(ctx, config)
	if err != nil {
		return nil, err
	}
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	return &Cluster{Client: client, version: serverVersion}, nil
}

// get fetches a path of the API server.
func (c *Cluster) get(ctx context.Context, path string, query url.Values) ([]byte, error) {
	request := c.REST.Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(0)
	for name := range query {
		request.Param(name, query.Get(name))
	}
	result := request.Do(ctx)
	body, _ := result.Raw()
	return body, result.Error()
}

func getJSON[T any](ctx context.Context, c *Cluster, path string, query url.Values) (T, error) {
	var value T
	body, err := c.get(ctx, path, query)
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}

// contact returns the cluster's version.
func contact(ctx context.Context, config *rest.Config) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	config = rest.CopyConfig(config)
	// The clock starts below the credential plugin, which may be waiting for the user to log in.
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			time.AfterFunc(contactTimeout, func() { cancel(fmt.Errorf("no answer within %s", contactTimeout)) })
			return next.RoundTrip(request)
		})
	})
	client, err := kube.New(config)
	if err != nil {
		return "", fmt.Errorf("use the kubeconfig: %w", err)
	}
	var info version.Info
	body, err := client.REST.Get().AbsPath("/version").MaxRetries(0).DoRaw(ctx)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return "", fmt.Errorf("the cluster at %s refuses your credentials: log in again", config.Host)
	case apierrors.IsForbidden(err):
		return "", nil // The lists that follow say better what is missing.
	case ctx.Err() != nil:
		return "", fmt.Errorf("cannot reach the cluster at %s: %w", config.Host, context.Cause(ctx))
	case err != nil:
		return "", fmt.Errorf("cannot reach the cluster at %s: %w", config.Host, err)
	case json.Unmarshal(body, &info) != nil:
		return "", fmt.Errorf("%s does not answer as a Kubernetes API server", config.Host)
	}
	return info.GitVersion, nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// listCustom lists a custom resource, and reports whether the cluster has it at all.
func (c *Cluster) listCustom(ctx context.Context, resource schema.GroupVersionResource, namespace string) (items []unstructured.Unstructured, served bool, err error) {
	list, err := c.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, false, nil
	}
	if err != nil {
		return nil, true, err
	}
	return list.Items, true, nil
}

// anywhere lists in all namespaces or, without the right to, in the given ones.
// If the list is not complete, the error says why.
func anywhere[T any](list func(namespace string) ([]T, error), namespaces ...string) ([]T, error) {
	items, err := list("")
	if !apierrors.IsForbidden(err) {
		return items, err
	}
	tried := map[string]bool{"": true}
	for _, namespace := range namespaces {
		if !tried[namespace] {
			tried[namespace] = true
			found, _ := list(namespace)
			items = append(items, found...)
		}
	}
	return items, err
}
