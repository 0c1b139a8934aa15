package inspect

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/kube"
)

// workload is the target of a ScaledObject. Its Workload is nil if it does not exist, or if err is set.
type workload struct {
	*diagnose.Workload

	namespace string
	target    keda.Target
	// template is nil for kinds that are known only by their scale subresource.
	template *corev1.PodTemplateSpec
	err      error
}

type workloadKey struct {
	namespace, name string
	kind            schema.GroupKind
}

// workloads has the Deployments and StatefulSets of a scope, and fetches other
// kinds, pods and events only when they are asked for.
type workloads struct {
	cluster *Cluster
	scales  *kube.ScaleClient
	listed  map[workloadKey]workload

	scaled memo[workloadKey, workload]
	pods   memo[string, []corev1.Pod]
	events memo[string, map[string][]corev1.Event]
}

var deploymentKind, statefulSetKind = schema.GroupKind{Group: "apps", Kind: "Deployment"}, schema.GroupKind{Group: "apps", Kind: "StatefulSet"}

func (c *Cluster) listWorkloads(ctx context.Context, scope Scope) (*workloads, error) {
	deployments, err := c.Deployments(scope.filter()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	statefulSets, err := c.StatefulSets(scope.filter()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	w := &workloads{cluster: c, scales: kube.NewScales(c.Client), listed: map[workloadKey]workload{}}
	for i := range deployments.Items {
		d := &deployments.Items[i]
		w.listed[workloadKey{d.Namespace, d.Name, deploymentKind}] = workload{Workload: diagnose.FromDeployment(d), template: &d.Spec.Template}
	}
	for i := range statefulSets.Items {
		s := &statefulSets.Items[i]
		w.listed[workloadKey{s.Namespace, s.Name, statefulSetKind}] = workload{Workload: diagnose.FromStatefulSet(s), template: &s.Spec.Template}
	}
	return w, nil
}

func (w *workloads) workload(ctx context.Context, namespace string, target keda.Target) workload {
	key := workloadKey{namespace, target.Name, target.GroupKind()}
	found := w.listed[key]
	if key.kind != deploymentKind && key.kind != statefulSetKind {
		var err error
		found, err = w.scaled.get(key, func() (workload, error) { return w.fetchScale(ctx, namespace, target) })
		if !apierrors.IsNotFound(err) {
			found.err = err
		}
	}
	found.namespace, found.target = namespace, target
	return found
}

func (w *workloads) fetchScale(ctx context.Context, namespace string, target keda.Target) (workload, error) {
	// KEDA refuses an apiVersion that lacks the kind, though it then scales at the preferred one.
	if err := w.scales.CheckVersion(ctx, schema.FromAPIVersionAndKind(target.APIVersion, target.Kind)); err != nil {
		return workload{}, err
	}
	scale, err := w.scales.Get(ctx, target.GroupKind(), namespace, target.Name)
	if err != nil {
		return workload{}, err
	}
	found := workload{Workload: diagnose.FromScale(scale), namespace: namespace}
	// The subresource counts pods whether or not they are ready.
	if found.Running > 0 && found.Selector != "" {
		if pods, err := w.podsOf(ctx, found); err == nil {
			found.Running = len(slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !isReady(&pod) }))
		}
	}
	return found, nil
}

func (w *workloads) podsOf(ctx context.Context, of workload) ([]corev1.Pod, error) {
	selector, err := labels.Parse(of.Selector)
	if err != nil || selector.Empty() {
		return nil, err
	}
	all, err := w.pods.get(of.namespace, func() ([]corev1.Pod, error) {
		list, err := w.cluster.Pods(of.namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	})
	var pods []corev1.Pod
	for i := range all {
		if selector.Matches(labels.Set(all[i].Labels)) {
			pods = append(pods, all[i])
		}
	}
	return pods, err
}

// warnings returns the warning events about the objects with a name. They only add detail, so a failure gives none.
func (w *workloads) warnings(ctx context.Context, namespace, name string) []corev1.Event {
	byName, _ := w.events.get(namespace, func() (map[string][]corev1.Event, error) {
		list, err := w.cluster.Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning"})
		if err != nil {
			return nil, err
		}
		byName := map[string][]corev1.Event{}
		for _, event := range list.Items {
			byName[event.InvolvedObject.Name] = append(byName[event.InvolvedObject.Name], event)
		}
		return byName, nil
	})
	return byName[name]
}

// stuck says why a workload has fewer working pods than it should, unless they are just starting.
func (w *workloads) stuck(ctx context.Context, of workload, serving bool) (*diagnose.Finding, error) {
	if of.Workload == nil || of.Replicas == 0 || serving && of.Running >= of.Replicas {
		return nil, nil
	}
	pods, err := w.podsOf(ctx, of)
	if err != nil {
		return nil, err
	}
	examine := func(pods ...corev1.Pod) *diagnose.Finding {
		return diagnose.Wake{
			Target: of.target, Workload: of.Workload, Pods: pods, Now: time.Now(),
			Events: func(name string) []corev1.Event { return w.warnings(ctx, of.namespace, name) },
		}.Finding()
	}
	var finding *diagnose.Finding
	if !serving {
		finding = examine(pods...)
	} else if len(pods) < of.Replicas {
		finding = examine()
	}
	for i := 0; serving && finding == nil && i < len(pods); i++ {
		if pods[i].DeletionTimestamp == nil && !isReady(&pods[i]) {
			finding = examine(pods[i])
		}
	}
	if finding != nil && (finding.Reason == diagnose.Unschedulable || finding.Reason == diagnose.OverQuota) {
		finding.Cause += fmt.Sprintf(". It was scaled to %d and has %d ready, so this is capacity, not scaling", of.Replicas, of.Running)
	}
	return finding, nil
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
