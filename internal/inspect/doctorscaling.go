package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
)

func (d *doctor) checkOtherScaledObject(ctx context.Context, so *keda.ScaledObject) *section {
	s := &section{object: keda.Kind + " " + scaledObjectKey(so).String()}
	w := d.workload(ctx, so.Namespace, so.Target)
	if w.Workload == nil && w.err == nil {
		s.add(Fail, diagnose.WorkloadNotFound, fmt.Sprintf("%s does not exist, or cannot be scaled", so.Target), "create it, or correct scaleTargetRef")
	} else {
		s.found(Fail, d.notReady(ctx, so, diagnose.Readiness(so)))
	}
	d.checkScaling(ctx, s, so, w)
	d.checkPods(ctx, s, so, w, w.Workload != nil && w.Running > 0)
	return s
}

// checkScaling checks a ScaledObject's triggers and its HPA.
func (d *doctor) checkScaling(ctx context.Context, s *section, so *keda.ScaledObject, w workload) {
	pauseLevel := Warn
	if len(so.Routes()) > 0 && w.Workload != nil && w.Replicas == 0 {
		pauseLevel = Fail
	}
	s.found(pauseLevel, diagnose.Pause(so))

	for i, trigger := range so.Triggers {
		place := fmt.Sprintf("Trigger %d (%s) of ScaledObject %s", i+1, triggerName(so, trigger), so.Name)
		d.checkRemovedFields(s, place, trigger)
		if isResource(trigger) {
			d.checkResourceTrigger(ctx, s, place, trigger, w)
		}
		ref, ours := trigger.Route(so.Namespace)
		if !ours {
			continue
		}
		if d.byRef[ref] == nil {
			s.add(Fail, routeNotFound, fmt.Sprintf("%s names %s %s, which does not exist", place, ref.Kind, ref.Key), "correct the name or the key, or create that route")
		}
		if trigger.Type != keda.ExternalPush {
			s.add(Warn, triggerNotPush, fmt.Sprintf("%s is of type %s, so a request waits up to %s for KEDA's next poll", place, trigger.Type, so.PollingInterval), "change its type to "+keda.ExternalPush)
		}
		d.checkScalerAddress(s, so, trigger)
	}
	if w.Workload != nil && w.Replicas > 0 {
		d.checkMetrics(ctx, s, so)
	}
}

// removedFields are the settings that KEDA's scalers refuse, from its source. An empty key stands for the whole scaler.
var removedFields = []struct {
	trigger, key string
	since        *version.Version
	instead      string
}{
	{"cpu", "type", version.MajorMinor(2, 18), "metricType, beside metadata"},
	{"memory", "type", version.MajorMinor(2, 18), "metricType, beside metadata"},
	{"stan", "", version.MajorMinor(2, 19), "the nats-jetstream scaler"},
	{"gcp-pubsub", "subscriptionSize", version.MajorMinor(2, 20), "mode and value"},
	{"huawei-cloudeye", "minMetricValue", version.MajorMinor(2, 20), "activationTargetMetricValue"},
	{"influxdb", "authToken", version.MajorMinor(2, 20), "authTokenFromEnv or a TriggerAuthentication"},
	{"temporal", "buildId", version.MajorMinor(2, 21), "workerDeploymentName and workerDeploymentBuildId"},
}

func (d *doctor) checkRemovedFields(s *section, place string, trigger keda.Trigger) {
	for _, removed := range removedFields {
		if trigger.Type != removed.trigger || removed.key != "" && trigger.Metadata[removed.key] == "" {
			continue
		}
		level, what := Warn, "is of a type that"
		if removed.key != "" {
			what = "has metadata." + removed.key + ", which"
		}
		// Of a KEDA whose version is not known, a ScaledObject that is not ready says the rest.
		if d.kedaVersion != nil && d.kedaVersion.AtLeast(removed.since) || d.kedaVersion == nil && s.has(diagnose.ScaledObjectNotReady) {
			level = Fail
		}
		s.add(level, triggerFieldRemoved, fmt.Sprintf("%s %s KEDA %s and later refuse", place, what, removed.since), "use "+removed.instead)
	}
}

func (d *doctor) checkResourceTrigger(ctx context.Context, s *section, place string, trigger keda.Trigger, w workload) {
	if err := d.resourceMetricsErr; apierrors.IsForbidden(err) {
		s.skip("the resource metrics API", err)
	} else if err != nil {
		s.add(Fail, resourceMetricsMissing, fmt.Sprintf("%s needs the API %s, which does not answer: %v", place, resourceMetricsAPI, err), "install metrics-server, or see why it is not ready")
	}
	// Only a utilization is measured against the requests.
	if w.template == nil || cmp.Or(string(trigger.MetricType), trigger.Metadata["type"]) != string(autoscalingv2.UtilizationMetricType) {
		return
	}
	resource, pod := corev1.ResourceName(trigger.Type), &w.template.Spec
	// A request that is left out is the limit.
	has := func(r *corev1.ResourceRequirements) bool {
		return r != nil && (!r.Requests.Name(resource, "").IsZero() || !r.Limits.Name(resource, "").IsZero())
	}
	var lacking []string
	for _, container := range pod.Containers {
		if only := trigger.Metadata["containerName"]; (only == container.Name || only == "" && !has(pod.Resources)) && !has(&container.Resources) {
			lacking = append(lacking, container.Name)
		}
	}
	if len(lacking) > 0 && !d.hasDefaultRequest(ctx, w.namespace, resource) {
		s.add(Fail, requestsMissing, fmt.Sprintf("%s measures against requests, but %s requests no %s for %s", place, w.target, resource, strings.Join(lacking, ", ")),
			fmt.Sprintf("set resources.requests.%s there", resource))
	}
}

func (d *doctor) hasDefaultRequest(ctx context.Context, namespace string, resource corev1.ResourceName) bool {
	ranges, _ := d.limitRanges.get(namespace, func() ([]corev1.LimitRange, error) {
		list, err := d.cluster.LimitRanges(namespace).List(ctx, metav1.ListOptions{})
		return list.Items, err
	})
	return slices.ContainsFunc(ranges, func(r corev1.LimitRange) bool {
		return slices.ContainsFunc(r.Spec.Limits, func(limit corev1.LimitRangeItem) bool { return !limit.DefaultRequest.Name(resource, "").IsZero() })
	})
}

// checkMetrics finds what kubectl get hpa shows as <unknown>.
func (d *doctor) checkMetrics(ctx context.Context, s *section, so *keda.ScaledObject) {
	hpa := d.hpa(so)
	if hpa == nil {
		return
	}
	i := slices.IndexFunc(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
		return c.Type == autoscalingv2.ScalingActive
	})
	if i < 0 || hpa.Status.Conditions[i].Reason == "ScalingDisabled" {
		return // The HPA has not looked since the workload woke.
	}
	for _, reading := range readings(so, hpa) {
		if !reading.unknown {
			continue
		}
		cause := fmt.Sprintf("HPA %s shows <unknown> for trigger %s, and scales nothing down meanwhile", hpa.Name, reading.Trigger)
		if reading.resource {
			s.add(Fail, metricUnknown, cause+d.lastWarning(ctx, "HorizontalPodAutoscaler", keyOf(hpa), "ResourceMetric"),
				"give every container a request and check metrics-server; a new pod has no metrics for about a minute")
		} else {
			s.add(Fail, metricUnknown, cause+d.lastWarning(ctx, keda.Kind, scaledObjectKey(so), "KEDAScalerFailed"), "check the trigger's address, query and credentials")
		}
	}
}

// lastWarning returns, as a sentence to append, an object's latest warning event whose reason has this ending.
func (d *doctor) lastWarning(ctx context.Context, kind string, key route.Key, reasonSuffix string) string {
	message := diagnose.LastMessage(d.warnings(ctx, key.Namespace, key.Name), func(event *corev1.Event) bool {
		return event.InvolvedObject.Kind == kind && strings.HasSuffix(event.Reason, reasonSuffix)
	})
	if message == "" {
		return ""
	}
	return fmt.Sprintf(". Its last warning: %.600s", message)
}

// notReady adds KEDA's own error, which is in an event, to the finding that a ScaledObject is not ready.
func (d *doctor) notReady(ctx context.Context, so *keda.ScaledObject, finding *diagnose.Finding) *diagnose.Finding {
	if finding != nil && finding.Reason == diagnose.ScaledObjectNotReady {
		finding.Cause += d.lastWarning(ctx, keda.Kind, scaledObjectKey(so), "KEDAScalerFailed")
	}
	return finding
}

// checkPods ends a section with the state of the workload. The ScaledObject may be nil.
func (d *doctor) checkPods(ctx context.Context, s *section, so *keda.ScaledObject, w workload, serving bool) {
	stuck, err := d.stuck(ctx, w, serving)
	switch {
	case w.err != nil:
		s.skip(w.target.String(), w.err)
	case err != nil:
		s.skip("the pods of "+w.target.String(), err)
	case stuck != nil:
		s.found(Fail, stuck)
	case w.Workload == nil:
	case w.Replicas == 0:
		s.ok("%s is asleep", w.target)
	default:
		s.ok("%s has %d of %s ready%s", w.target, w.Running, plural(w.Replicas, "pod"), d.whyAwake(so))
	}
}

func (d *doctor) whyAwake(so *keda.ScaledObject) string {
	if so == nil {
		return ""
	}
	var active, nonZero []string
	for _, reading := range readings(so, d.hpa(so)) {
		if reading.Active {
			active = append(active, reading.Trigger)
		} else if reading.Value != nil && *reading.Value > 0 && !reading.resource {
			nonZero = append(nonZero, reading.Trigger)
		}
	}
	switch {
	case so.Paused():
		return "; it stays awake because scaling is paused"
	case so.MinReplicas > 0:
		return fmt.Sprintf("; it stays awake because its minimum is %d", so.MinReplicas)
	case len(active) > 0:
		return "; kept awake by trigger " + strings.Join(active, ", ")
	case so.Active.Status == metav1.ConditionTrue && len(nonZero) > 0:
		return "; kept awake by trigger " + strings.Join(nonZero, " or ") // Older KEDA does not say which is active.
	case so.Active.Status == metav1.ConditionTrue:
		return "; KEDA finds a trigger active"
	case so.Ready.Status != metav1.ConditionTrue:
		return ""
	}
	return fmt.Sprintf("; no trigger is active, and it sleeps in about %s", max(time.Until(so.LastActive.Add(so.Cooldown)), 0).Round(time.Second)+so.PollingInterval)
}
