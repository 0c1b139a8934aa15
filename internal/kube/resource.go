package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// Resource reaches the objects T, in lists L, of one namespace or of all. client-go's typed clients fit it too.
type Resource[T, L runtime.Object] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
	Patch(ctx context.Context, name string, format types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (T, error)
}

// Kind returns the resource in a namespace; "" means all of them.
type Kind[T, L runtime.Object] func(namespace string) Resource[T, L]

type pointer[T any] interface {
	*T
	runtime.Object
}

type namedPointer[T any] interface {
	pointer[T]
	GetName() string
}

func kind[T, L any, Object namedPointer[T], List pointer[L]](g group, plural string) Kind[Object, List] {
	return func(namespace string) Resource[Object, List] {
		return resource[T, L, Object, List]{g, plural, namespace}
	}
}

type resource[T, L any, Object namedPointer[T], List pointer[L]] struct {
	group

	plural, namespace string
}

func (r resource[T, L, Object, List]) aim(request *rest.Request, options runtime.Object) *rest.Request {
	return request.UseProtobufAsDefault().NamespaceIfScoped(r.namespace, r.namespace != "").Resource(r.plural).VersionedParams(options, r.parameters)
}

func (r resource[T, L, Object, List]) aimAtAll(options metav1.ListOptions) *rest.Request {
	request := r.aim(r.client.Get(), &options)
	if options.TimeoutSeconds != nil {
		request.Timeout(time.Duration(*options.TimeoutSeconds) * time.Second)
	}
	return request
}

func answer[T any, P pointer[T]](ctx context.Context, request *rest.Request) (P, error) {
	object := P(new(T))
	return object, request.Do(ctx).Into(object)
}

func (r resource[T, L, Object, List]) Get(ctx context.Context, name string, options metav1.GetOptions) (Object, error) {
	return answer[T, Object](ctx, r.aim(r.client.Get(), &options).Name(name))
}

func (r resource[T, L, Object, List]) List(ctx context.Context, options metav1.ListOptions) (List, error) {
	return answer[L, List](ctx, r.aimAtAll(options))
}

func (r resource[T, L, Object, List]) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return r.aimAtAll(options).Watch(ctx)
}

func (r resource[T, L, Object, List]) Create(ctx context.Context, object Object, options metav1.CreateOptions) (Object, error) {
	return answer[T, Object](ctx, r.aim(r.client.Post(), &options).Body(object))
}

func (r resource[T, L, Object, List]) Update(ctx context.Context, object Object, options metav1.UpdateOptions) (Object, error) {
	return answer[T, Object](ctx, r.aim(r.client.Put(), &options).Name(object.GetName()).Body(object))
}

func (r resource[T, L, Object, List]) Patch(
	ctx context.Context, name string, format types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string,
) (Object, error) {
	return answer[T, Object](ctx, r.aim(r.client.Patch(format), &options).Name(name).SubResource(subresources...).Body(patch))
}
