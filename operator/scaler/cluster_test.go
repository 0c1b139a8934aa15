package scaler_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/operator/scaler/externalscaler"
)

const (
	podStart = time.Second
	// apiCall is the time that a write takes, and the lags are how long each cache stays behind it.
	apiCall, operatorLag, kedaLag = 5 * time.Millisecond, 3 * time.Millisecond, 10 * time.Millisecond

	hpaPeriod, hpaWindow = 15 * time.Second, 5 * time.Minute
)

// app models a workload with its ScaledObject, KEDA's loops for it and its HPA,
// after KEDA 2.21's scale_handler.go and scale_scaledobjects.go. Its fields are guarded by world.mu.
type app struct {
	w    *world
	name string
	ref  *externalscaler.ScaledObjectRef
	// turn is KEDA's scaling mutex, as a channel so that time can pass while it is held.
	turn chan struct{}

	object *keda.ScaledObject
	// replicas is the truth; the other two are what the caches hold.
	replicas, operatorSees, kedaSees int
	version                          int
	// unwatched makes it a kind that the operator does not watch.
	unwatched bool
	// otherPods are another workload's, behind the same Service.
	otherPods int
	// scaleHangs makes a read of /scale get no answer.
	scaleHangs bool
	// otherTrigger is a second trigger's activity.
	otherTrigger bool
	// deaf makes KEDA drop pushes, as it does before it has the metric names.
	deaf    bool
	pods    int
	startIn time.Duration
	open    map[*request]bool
	onSleep func()

	writes []write
	pushes []time.Time
}

// write is one change of replicas.
type write struct {
	at       time.Time
	by       string
	replicas int
}

// deploy adds a sleeping app and a ScaledObject that follows the route of its name.
func (w *world) deploy(name string, edits ...func(*app)) *app {
	metadata := map[string]string{keda.InterceptorRouteKey: name}
	a := &app{
		w: w, name: name, turn: make(chan struct{}, 1), open: map[*request]bool{}, startIn: podStart,
		ref: &externalscaler.ScaledObjectRef{Namespace: namespace, Name: name, ScalerMetadata: metadata},
		object: &keda.ScaledObject{
			Namespace: namespace, Name: name, Created: time.Now(), HPAName: "keda-hpa-" + name,
			Target:      keda.Target{APIVersion: "apps/v1", Kind: "Deployment", Name: name},
			MaxReplicas: 20, PollingInterval: 15 * time.Second, Cooldown: 5 * time.Minute,
			Triggers: []keda.Trigger{{Type: keda.ExternalPush, Metadata: metadata}},
		},
	}
	for _, edit := range edits {
		edit(a)
	}
	a.operatorSees, a.kedaSees, a.pods = a.replicas, a.replicas, a.replicas
	w.locked(func() {
		w.apps[name] = a
		for _, in := range w.interceptors {
			a.publish(in)
		}
	})
	w.tasks.Go(a.poll)
	w.tasks.Go(a.listen)
	w.tasks.Go(a.autoscale)
	return a
}

func cooldown(d time.Duration) func(*app) { return func(a *app) { a.object.Cooldown = d } }

func (w *world) ScaledObject(_, name string) (object *keda.ScaledObject) {
	w.locked(func() {
		if a := w.apps[name]; a != nil {
			object = a.object
		}
	})
	return object
}

func (w *world) Following(ref keda.RouteRef) (objects []*keda.ScaledObject) {
	w.locked(func() {
		for _, a := range w.apps {
			if named, _ := a.object.Triggers[0].Route(namespace); named == ref {
				objects = append(objects, a.object)
			}
		}
	})
	return objects
}

func (w *world) Replicas(object *keda.ScaledObject) (replicas int, exact bool) {
	w.locked(func() {
		a := w.apps[object.Name]
		if replicas, exact = a.operatorSees, !a.unwatched; !exact {
			replicas = a.pods + a.otherPods
		}
	})
	return replicas, exact
}

// publish gives an interceptor the app's pods. The caller holds mu.
func (a *app) publish(in *interceptor) {
	var service gate.Service
	for i := range a.pods {
		pod := fmt.Sprintf("%s-%d", a.name, i)
		service.Backends = append(service.Backends, gate.Backend{Address: pod + ":80", Pod: pod})
	}
	in.gates.Set(newRoute(a.name).Target, service)
}

func (a *app) setPods(n int) {
	a.pods = n
	for _, in := range a.w.interceptors {
		a.publish(in)
	}
}

// scale writes the replicas. The caller holds mu.
func (a *app) scale(by string, replicas int) {
	if replicas == a.replicas {
		return
	}
	a.replicas, a.version = replicas, a.version+1
	a.writes = append(a.writes, write{time.Now(), by, replicas})
	w := a.w
	w.after(kedaLag, func() { w.locked(func() { a.kedaSees = replicas }) })
	w.after(operatorLag, func() {
		unwatched := false
		w.locked(func() { a.operatorSees, unwatched = replicas, a.unwatched })
		if !unwatched {
			a.changed()
		}
	})
	w.after(2*apiCall, func() { w.locked(func() { a.setPods(min(a.pods, replicas)) }) })
	w.after(a.startIn, func() { w.locked(func() { a.setPods(max(a.pods, min(replicas, a.replicas))) }) })
}

func (a *app) changed() {
	for _, o := range a.w.runningOperators() {
		o.scaler.Changed(namespace, a.name)
	}
}

func (a *app) edit(change func(*keda.ScaledObject)) {
	a.w.locked(func() {
		object := *a.object
		change(&object)
		a.object = &object
	})
	a.changed()
}

// history returns the writes as "who replicas".
func (a *app) history() (history []string) {
	a.w.locked(func() {
		for _, write := range a.writes {
			history = append(history, write.by+" "+strconv.Itoa(write.replicas))
		}
	})
	return history
}

func (a *app) written(index int) (at time.Time) {
	a.w.locked(func() { at = a.writes[index].at })
	return at
}

func (a *app) pushed() (pushes []time.Time) {
	a.w.locked(func() { pushes = slices.Clone(a.pushes) })
	return pushes
}

func (w *world) scalerForKEDA() (*operator, error) {
	if operators := w.runningOperators(); len(operators) > 0 {
		return operators[0], nil
	}
	return nil, errors.New("connection refused")
}

func (a *app) poll() {
	w := a.w
	for tick := time.Tick(w.ScaledObject(namespace, a.name).PollingInterval); ; {
		a.turn <- struct{}{}
		var answer *externalscaler.IsActiveResponse
		o, err := w.scalerForKEDA()
		if err == nil {
			answer, err = o.IsActive(w.ctx, a.ref)
		}
		other := false
		w.locked(func() { other = a.otherTrigger })
		a.requestScale(answer.GetResult() || other, err != nil)
		<-a.turn
		select {
		case <-tick:
		case <-w.ctx.Done():
			return
		}
	}
}

func (a *app) listen() {
	for pause := 2 * time.Second; ; pause = min(2*pause, time.Minute) {
		if err := a.receivePushes(); errors.Is(err, io.EOF) {
			pause = 2 * time.Second
		}
		if !sleep(a.w.ctx, pause) {
			return
		}
	}
}

func (a *app) receivePushes() error {
	o, err := a.w.scalerForKEDA()
	if err != nil {
		return err
	}
	stream, err := o.StreamIsActive(a.w.ctx, a.ref)
	if err != nil {
		return err
	}
	for {
		push, err := stream.Recv()
		if err != nil {
			return err
		}
		if !push.GetResult() {
			a.w.t.Errorf("false was pushed for %s", a.name)
		}
		deaf := false
		a.w.locked(func() { a.pushes, deaf = append(a.pushes, time.Now()), a.deaf })
		if !deaf {
			a.turn <- struct{}{}
			a.requestScale(true, false)
			<-a.turn
		}
	}
}

// requestScale decides on the cached count and then writes without looking again.
func (a *app) requestScale(active, failed bool) {
	w, current := a.w, 0
	w.locked(func() { current = a.kedaSees })
	object := w.ScaledObject(namespace, a.name)
	status := keda.Condition{Status: metav1.ConditionFalse, Reason: "ScalerNotActive"}
	switch {
	case active:
		status = keda.Condition{Status: metav1.ConditionTrue}
		if current == 0 && object.WakePausedBy == "" {
			sleep(w.ctx, apiCall)
			w.locked(func() { a.scale("keda", 1) })
		}
	case failed || current == 0:
	case time.Since(object.LastActive) <= object.Cooldown:
		status.Reason = "ScalerCooldown"
	default:
		sleep(w.ctx, apiCall)
		w.locked(func() {
			a.scale("keda", 0)
			if a.onSleep != nil {
				a.onSleep()
			}
		})
	}
	if status != object.Active || active {
		sleep(w.ctx, apiCall)
		a.edit(func(object *keda.ScaledObject) {
			if object.Active = status; active && (!failed || current == 0) {
				object.LastActive = time.Now().Truncate(time.Second)
			}
		})
	}
}

// wantedByHPA asks the scaler as the HPA does, through KEDA.
func (a *app) wantedByHPA() (int, error) {
	o, err := a.w.scalerForKEDA()
	if err != nil {
		return 0, err
	}
	specs, err := o.GetMetricSpec(a.w.ctx, a.ref)
	if err != nil {
		return 0, err
	}
	wanted := 1
	for _, spec := range specs.GetMetricSpecs() {
		values, err := o.GetMetrics(a.w.ctx, &externalscaler.GetMetricsRequest{ScaledObjectRef: a.ref, MetricName: spec.GetMetricName()})
		if err != nil {
			return 0, err
		}
		wanted = max(wanted, int(math.Ceil(values.GetMetricValues()[0].GetMetricValueFloat()/spec.GetTargetSizeFloat())))
	}
	return wanted, nil
}

// autoscale is an HPA with no behavior set: only its own recommendations hold replicas up.
func (a *app) autoscale() {
	var recommended []write
	for sleep(a.w.ctx, hpaPeriod) {
		wanted, err := a.wantedByHPA()
		a.w.locked(func() {
			if err != nil || a.replicas == 0 {
				return
			}
			recommended = slices.DeleteFunc(recommended, func(r write) bool { return time.Since(r.at) > hpaWindow })
			recommended = append(recommended, write{at: time.Now(), replicas: wanted})
			highest := slices.MaxFunc(recommended, func(a, b write) int { return a.replicas - b.replicas }).replicas
			a.scale("hpa", min(highest, max(2*a.replicas, 4), a.object.MaxReplicas))
		})
	}
}

// leader is one operator's /scale client. Only the newest operator's works, so
// that with two, the one that surges is not the one that KEDA asks.
type leader struct {
	w *world
	o *operator
}

func (l leader) Get(ctx context.Context, _ schema.GroupKind, _, name string) (*autoscalingv1.Scale, error) {
	current, hangs := &autoscalingv1.Scale{}, false
	l.w.locked(func() {
		a := l.w.apps[name]
		hangs = a.scaleHangs
		current.Name, current.ResourceVersion = name, strconv.Itoa(a.version)
		current.Spec.Replicas = int32(a.replicas) //nolint:gosec // It is small.
	})
	if hangs {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return current, nil
}

func (l leader) Update(ctx context.Context, _ schema.GroupKind, update *autoscalingv1.Scale) (err error) {
	sleep(ctx, apiCall)
	l.w.locked(func() {
		switch a := l.w.apps[update.Name]; {
		case len(l.w.operators) == 0 || l.w.operators[len(l.w.operators)-1] != l.o:
		case update.ResourceVersion != strconv.Itoa(a.version):
			err = apierrors.NewConflict(schema.GroupResource{}, update.Name, errors.New("modified"))
		default:
			if int(update.Spec.Replicas) <= a.replicas || a.replicas == 0 {
				l.w.t.Errorf("surge wrote %d over %d", update.Spec.Replicas, a.replicas)
			}
			a.scale("surge", int(update.Spec.Replicas))
		}
	})
	return err
}
