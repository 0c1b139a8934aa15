package route

import (
	"cmp"
	"time"

	"rouse.example/rouse/api/v1alpha1"
)

const defaultFailoverSeconds = 30

func (b *builder) httpScaledObject(object *v1alpha1.HTTPScaledObject) (*Route, []Problem) {
	r, spec := b.route, &object.Spec

	hosts := b.fieldValues("spec.hosts", "", spec.Hosts)
	if spec.Host != "" || b.unread("spec.host") {
		if len(hosts) > 0 {
			b.invalid("spec.host", "set host or hosts, not both: move host into hosts")
		}
		hosts = append(hosts, fieldValue{"spec.host", spec.Host})
	}
	if rule, ok := b.rule("spec", hosts, b.fieldValues("spec.pathPrefixes", "", spec.PathPrefixes), spec.Headers); ok {
		r.Rules = []Rule{rule}
	}
	b.target("spec.scaleTargetRef", spec.ScaleTargetRef.Target)
	b.metrics(spec)
	workload := b.workload(spec)
	if object.Annotations[v1alpha1.SkipScaledObjectAnnotation] != "true" && object.Annotations[v1alpha1.OrphanScaledObjectAnnotation] != "true" {
		r.Scaling.Workload = workload
		if workload.Name == "" {
			b.invalid("spec.scaleTargetRef.name", "is required: name the %s to scale", workload.Kind)
		}
		b.workloadKind(workload)
	}

	if timeouts := spec.Timeouts; timeouts != nil {
		r.Timeouts.Readiness = b.positiveDuration("spec.timeouts.conditionWait", timeouts.ConditionWait)
		r.Timeouts.ResponseHeader = b.positiveDuration("spec.timeouts.responseHeader", timeouts.ResponseHeader)
	}
	if failover := spec.ColdStartTimeoutFailoverRef; failover != nil {
		b.fallback("spec.coldStartTimeoutFailoverRef", "service", failover.Service, failover.PortRef)
		wait := b.atLeast("spec.coldStartTimeoutFailoverRef.timeoutSeconds", failover.TimeoutSeconds, 0, defaultFailoverSeconds)
		if r.Fallback != nil && wait > 0 {
			r.Timeouts.Readiness = new(seconds(wait))
		}
	}
	return b.finish(&object.ObjectMeta, &spec.RouteOptions, &object.Status.RouteStatus)
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func (b *builder) metrics(spec *v1alpha1.HTTPScaledObjectSpec) {
	metric := cmp.Or(spec.ScalingMetric, &v1alpha1.ScalingMetric{})
	if rate := metric.RequestRate; rate != nil {
		b.rate("spec.scalingMetric.requestRate", cmp.Or(rate.TargetValue, defaultTarget), rate.RateWindow)
	}
	if metric.Concurrency != nil {
		b.route.Scaling.Concurrency = b.targetValue("spec.scalingMetric.concurrency", cmp.Or(metric.Concurrency.TargetValue, defaultTarget))
	} else if metric.RequestRate == nil {
		b.route.Scaling.Concurrency = b.atLeast("spec.targetPendingRequests", spec.TargetPendingRequests, 1, defaultTarget)
	}
}
