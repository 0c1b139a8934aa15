package inspect

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"rouse.example/rouse/internal/keda"
)

// Reading is one metric of a trigger, as the HPA last saw it.
type Reading struct {
	// Trigger is the trigger's name, or else its type; rouse's own is "http".
	Trigger string `json:"trigger"`
	Metric  string `json:"metric,omitempty"`
	// Value is per replica unless Type is Value. It is nil if the HPA has none, as at zero replicas.
	Value  *float64                       `json:"value"`
	Target *float64                       `json:"target"`
	Type   autoscalingv2.MetricTargetType `json:"type,omitempty"`
	// Active says that KEDA counts the trigger as keeping the workload awake. Older KEDA does not tell.
	Active bool `json:"active"`

	// unknown says that the HPA has the metric but no word of it.
	unknown bool
	// resource says that the trigger is cpu or memory, which keeps nothing awake.
	resource bool
}

func (r Reading) String() string {
	if r.Target == nil {
		return r.Trigger
	}
	unit, value := "", "-"
	if r.Type == autoscalingv2.UtilizationMetricType {
		unit = "%"
	}
	if r.Value != nil {
		value = plain(*r.Value) + unit
	}
	return fmt.Sprintf("%s %s/%s%s", r.Trigger, value, plain(*r.Target), unit)
}

// plain writes a number with no suffix or exponent, to Kubernetes' precision.
func plain(number float64) string { return strconv.FormatFloat(thousandths(number), 'f', -1, 64) }

func thousandths(number float64) float64 { return math.Round(number*1000) / 1000 }

func triggerName(so *keda.ScaledObject, trigger keda.Trigger) string {
	if _, ours := trigger.Route(so.Namespace); ours {
		return cmp.Or(trigger.Name, "http")
	}
	return cmp.Or(trigger.Name, trigger.Type)
}

func isResource(trigger keda.Trigger) bool { return trigger.Type == "cpu" || trigger.Type == "memory" }

// formulaMetric is the one external metric of a ScaledObject with scalingModifiers.
const formulaMetric = "composite-metric"

// readings pairs a ScaledObject's triggers with the metrics of its HPA, which may be nil.
func readings(so *keda.ScaledObject, hpa *autoscalingv2.HorizontalPodAutoscaler) []Reading {
	metrics := hpaMetrics(hpa)
	var all []Reading
	for i, trigger := range so.Triggers {
		prefix, before := fmt.Sprintf("s%d-", i), len(all)
		for _, reading := range metrics {
			if isResource(trigger) && reading.Metric == resourceMetric(trigger.Type, trigger.Metadata["containerName"]) || strings.HasPrefix(reading.Metric, prefix) {
				all = append(all, reading)
			}
		}
		if len(all) == before {
			all = append(all, Reading{})
		}
		for j := before; j < len(all); j++ {
			all[j].Trigger, all[j].resource = triggerName(so, trigger), isResource(trigger)
			if len(all)-before > 1 && strings.HasSuffix(all[j].Metric, "_rate") {
				all[j].Trigger += "-rate"
			}
			all[j].Active = slices.ContainsFunc(so.ActiveTriggers, func(name string) bool { return strings.HasPrefix(name, prefix) })
		}
	}
	for _, reading := range metrics {
		if reading.Metric == formulaMetric {
			reading.Trigger = "formula"
			all = append(all, reading)
		}
	}
	return all
}

func resourceMetric(resource, container string) string {
	return strings.TrimSuffix(resource+"/"+container, "/")
}

func hpaMetrics(hpa *autoscalingv2.HorizontalPodAutoscaler) []Reading {
	if hpa == nil {
		return nil
	}
	current := map[string]autoscalingv2.MetricValueStatus{}
	for _, m := range hpa.Status.CurrentMetrics {
		switch {
		case m.External != nil:
			current[m.External.Metric.Name] = m.External.Current
		case m.Resource != nil:
			current[string(m.Resource.Name)] = m.Resource.Current
		case m.ContainerResource != nil:
			current[resourceMetric(string(m.ContainerResource.Name), m.ContainerResource.Container)] = m.ContainerResource.Current
		}
	}
	var metrics []Reading
	add := func(name string, t autoscalingv2.MetricTarget) {
		target := autoscalingv2.MetricValueStatus{Value: t.Value, AverageValue: t.AverageValue, AverageUtilization: t.AverageUtilization}
		value, known := current[name]
		reading := Reading{Metric: name, Type: t.Type, Value: number(value, t.Type), Target: number(target, t.Type), unknown: !known}
		// With no pod yet, the HPA divides by zero and stores an overflow.
		if reading.Value != nil && math.Abs(*reading.Value) >= math.MaxInt64/1001 {
			reading.Value = nil
		}
		metrics = append(metrics, reading)
	}
	for _, m := range hpa.Spec.Metrics {
		switch {
		case m.External != nil:
			add(m.External.Metric.Name, m.External.Target)
		case m.Resource != nil:
			add(string(m.Resource.Name), m.Resource.Target)
		case m.ContainerResource != nil:
			add(resourceMetric(string(m.ContainerResource.Name), m.ContainerResource.Container), m.ContainerResource.Target)
		}
	}
	return metrics
}

func number(value autoscalingv2.MetricValueStatus, kind autoscalingv2.MetricTargetType) *float64 {
	switch {
	case kind == autoscalingv2.UtilizationMetricType && value.AverageUtilization != nil:
		return new(float64(*value.AverageUtilization))
	case kind == autoscalingv2.AverageValueMetricType && value.AverageValue != nil:
		return new(thousandths(value.AverageValue.AsApproximateFloat64()))
	case kind == autoscalingv2.ValueMetricType && value.Value != nil:
		return new(thousandths(value.Value.AsApproximateFloat64()))
	}
	return nil
}

// driver names what sets the replica count: the trigger that is highest against its target, or the minimum.
func driver(so *keda.ScaledObject, readings []Reading, replicas int) string {
	if replicas == 0 {
		return ""
	}
	name, highest := "", 0.0
	for _, r := range readings {
		switch {
		case r.Value != nil && r.Target != nil && *r.Value / *r.Target > highest:
			name, highest = r.Trigger, *r.Value / *r.Target
		case r.Active && name == "":
			name = r.Trigger
		}
	}
	if replicas == so.MinReplicas && math.Ceil(highest*float64(replicas)) < float64(replicas) {
		return "minimum"
	}
	return name
}
