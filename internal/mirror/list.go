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
	// missingRetry is how often a resource that the server does not have is asked for again.
	missingRetry = 2 * time.Second
	// missingPatience outlasts a stray 404 from a server that is starting. The objects
	// of a resource that is really removed have been deleted through the watch by then.
	missingPatience = 30 * time.Second
)

// listPage returns one page of compacted objects, for servers that cannot stream
// a list. It waits for a resource that is missing, which meanwhile mirrors as empty.
//
// Unless the mirror is Current, the options are the reflector's, so the server's cache answers, in one page.
// A first list may lag as a watch may, and the watch makes up for it; no later list goes back in time.
func (m *Mirror[O, V]) listPage(ctx context.Context, source cache.ListerWithContext, example O, options metav1.ListOptions, log *slog.Logger) (runtime.Object, error) {
	if m.Current {
		options.ResourceVersion, options.ResourceVersionMatch = "", ""
	}
	arrived := &compactor[O, V]{mirror: m, example: example}
	ctx = withCollector(ctx, arrived)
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
	list := &metainternalversion.List{
		ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()},
		Items:    arrived.items,
	}
	// Items that [Transport] has not taken are copied out, so that what a value keeps of one does not pin the page.
	return list, meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
		list.Items = append(list.Items, m.read(item))
		return nil
	})
}

// compactor is the collector that keeps only a mirror's value of each item.
type compactor[O Object, V any] struct {
	mirror  *Mirror[O, V]
	example O
	items   []runtime.Object
}

func (c *compactor[O, V]) reset() { c.items = nil }

func (c *compactor[O, V]) collect(decode func(into runtime.Object) error) error {
	item := c.example.DeepCopyObject()
	if err := decode(item); err != nil {
		return err
	}
	c.items = append(c.items, c.mirror.read(item))
	return nil
}
