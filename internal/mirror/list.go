package mirror

import (
	"context"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

const (
	pageSize = 250
	// missingRetry is how often a resource that the server does not have is asked for again.
	missingRetry = 2 * time.Second
	// missingPatience outlasts a stray 404 from a server that is starting. The objects
	// of a resource that is really removed have been deleted through the watch by then.
	missingPatience = 30 * time.Second
)

// listPage returns one page of compacted objects, for servers that cannot stream
// a list. It waits for a resource that is missing, which meanwhile mirrors as empty.
func (m *Mirror[O, V]) listPage(ctx context.Context, source cache.ListerWithContext, options metav1.ListOptions, log *slog.Logger) (runtime.Object, error) {
	// With a resource version, the server would ignore the limit and send everything at once.
	options.ResourceVersion, options.ResourceVersionMatch, options.Limit = "", "", pageSize
	page, err := source.ListWithContext(ctx, options)
	for began := time.Now(); apierrors.IsNotFound(err); {
		if !m.Missing() && (len(m.values) == 0 || time.Since(began) >= missingPatience) {
			log.Warn("The cluster lacks a resource; waiting for its CustomResourceDefinition", "error", err)
			m.replace(nil, true)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(missingRetry):
		}
		page, err = source.ListWithContext(ctx, options)
	}
	if err != nil {
		return nil, err
	}
	position, err := meta.ListAccessor(page)
	if err != nil {
		return nil, err
	}
	list := &metainternalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()}}
	// Each item is copied out, so that what a value keeps of it does not pin the page.
	return list, meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
		list.Items = append(list.Items, m.read(item))
		return nil
	})
}
