// Package controller keeps each HTTPScaledObject's ScaledObject as its route
// describes it, and writes the status and events of both kinds. Only the
// leading operator runs it. Start at [Controller.reconcile].
package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/workqueue"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/kube"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/internal/scaling"
	"rouse.example/rouse/operator/index"
)

const (
	// workers bounds the controller's requests to the API server; there is no other rate limit.
	workers = 16
	// settle gathers the steps of a wake into few status writes, and keeps those out of its first moments.
	settle = 250 * time.Millisecond
	// reconcileTimeout frees a worker whose request gets no answer.
	reconcileTimeout = 30 * time.Second

	firstRetry, lastRetry = 100 * time.Millisecond, 15 * time.Second

	fieldManager = "rouse"
)

// Config is what a controller needs.
type Config struct {
	Index  *index.Index
	Ledger *scaling.Ledger
	Client *kube.Client
	// Scales reaches workloads of the kinds that the index does not watch.
	Scales kube.Scales
	// ScalerAddress is where KEDA finds this installation's scaler.
	ScalerAddress      string
	Routing            route.Options
	AllowExternalNames bool
	Registerer         prometheus.Registerer
	Log                *slog.Logger
}

// Controller reconciles routes of both kinds.
type Controller struct {
	Config

	reconciles *prometheus.CounterVec
	// These exist while Run does.
	queue     workqueue.TypedRateLimitingInterface[keda.RouteRef]
	conflicts *conflicts
	wakes     *wakes
	events    *recorder

	// mu guards queue and conflicts against the listeners.
	mu sync.RWMutex
}

// New returns a controller that does nothing until it runs.
func New(config Config) *Controller {
	c := &Controller{
		Config: config,
		reconciles: promauto.With(config.Registerer).NewCounterVec(prometheus.CounterOpts{
			Name: "operator_reconciles_total",
			Help: "Looks at a route, by result: ok, stale (the cache was behind) or error.",
		}, []string{"result"}),
	}
	c.Index.Listen(index.Listener{Route: c.routeChanged, Context: c.contextChanged})
	c.Ledger.Listen(func(key route.Key, news scaling.News) {
		if news&(scaling.Starving|scaling.HoldChanged) != 0 {
			c.contextChanged(keda.RouteRef{Kind: route.HTTPScaledObject, Key: key})
			c.contextChanged(keda.RouteRef{Kind: route.InterceptorRoute, Key: key})
		}
	})
	return c
}

func (c *Controller) routeChanged(ref keda.RouteRef, _ *index.Resource, redefined bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.queue == nil {
		return
	}
	if redefined {
		c.conflicts.outdate()
	}
	c.queue.Add(ref)
}

func (c *Controller) contextChanged(ref keda.RouteRef) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.queue != nil {
		c.queue.AddAfter(ref, settle)
	}
}

// Run reconciles every route, and then those that change, until ctx ends. The
// index must be synced. It may be called again once it has returned.
func (c *Controller) Run(ctx context.Context) {
	events := newRecorder(c.Client, c.Log)
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[keda.RouteRef](firstRetry, lastRetry))
	c.mu.Lock()
	c.queue, c.conflicts, c.wakes, c.events = queue, newConflicts(), newWakes(), events
	c.mu.Unlock()

	var running sync.WaitGroup
	running.Go(func() { events.run(ctx) })
	// The first compilation finds every route new, which queues them all.
	running.Go(func() { c.conflicts.run(ctx, c.Index, c.Routing, queue.Add) })
	for range workers {
		running.Go(func() {
			for c.work(ctx) {
			}
		})
	}
	<-ctx.Done()
	queue.ShutDown()
	running.Wait()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue, c.conflicts, c.wakes = nil, nil, nil
}

func (c *Controller) work(ctx context.Context) (more bool) {
	ref, shutDown := c.queue.Get()
	if shutDown || ctx.Err() != nil {
		return false
	}
	defer c.queue.Done(ref)
	limited, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()

	switch err := c.reconcile(limited, ref); {
	case err == nil:
		c.reconciles.WithLabelValues("ok").Inc()
		c.queue.Forget(ref)
		return true
	case stale(err):
		c.reconciles.WithLabelValues("stale").Inc()
	case ctx.Err() == nil:
		c.reconciles.WithLabelValues("error").Inc()
		c.Log.Warn("Cannot reconcile a route; will try again", "kind", ref.Kind, "route", ref.Key, "error", err)
	}
	c.queue.AddRateLimited(ref)
	return true
}

// stale reports whether a write failed only because the index has yet to hear of another.
func stale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// reconcile brings one route's ScaledObject and status up to date. It writes only what differs.
func (c *Controller) reconcile(ctx context.Context, ref keda.RouteRef) error {
	resource := c.Index.Resource(ref)
	if resource == nil {
		c.wakes.forget(ref)
		return nil
	}
	var finalizerErr error
	if slices.Contains(resource.Finalizers, v1alpha1.AddOnFinalizer) {
		// On success the write brings the route back here.
		if finalizerErr = c.removeFinalizer(ctx, resource); finalizerErr == nil || stale(finalizerErr) {
			return finalizerErr
		}
	}
	between, current := c.conflicts.of(resource)
	if resource.Deleting || !current {
		return finalizerErr
	}

	seen := c.observe(ctx, resource)
	seen.problems = slices.Concat(resource.Problems, between)
	syncErr := c.syncScaledObject(ctx, resource, seen)
	if syncErr != nil && seen.unmanaged == nil {
		return syncErr
	}
	if again := c.diagnoseWake(ctx, resource, seen); again > 0 {
		c.queue.AddAfter(ref, again)
	}
	return errors.Join(finalizerErr, syncErr, c.writeStatus(ctx, resource, seen))
}

func (c *Controller) removeFinalizer(ctx context.Context, resource *index.Resource) error {
	rest := slices.DeleteFunc(slices.Clone(resource.Finalizers), func(name string) bool { return name == v1alpha1.AddOnFinalizer })
	patch := encode(object{"metadata": object{"resourceVersion": resource.ResourceVersion, "finalizers": rest}})
	_, err := c.routes(resource.Ref).Patch(ctx, resource.Ref.Key.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	if err != nil {
		return fmt.Errorf("remove the add-on's finalizer: %w", err)
	}
	return nil
}

func (c *Controller) routes(ref keda.RouteRef) dynamic.ResourceInterface {
	resource := v1alpha1.HTTPScaledObjectResource
	if ref.Kind == route.InterceptorRoute {
		resource = v1beta1.InterceptorRouteResource
	}
	return c.Client.Dynamic.Resource(resource).Namespace(ref.Key.Namespace)
}
