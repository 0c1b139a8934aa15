package inspect

import (
	"bufio"
	"fmt"
	"io"

	"rouse.example/rouse/internal/diagnose"
)

// Level says how much a result matters.
type Level string

// The levels of results. Only Fail makes a report an error.
const (
	OK      Level = "ok"
	Skipped Level = "skipped"
	Warn    Level = "warning"
	Fail    Level = "FAILED"
)

// The reasons that only doctor gives. It also gives those of the route and diagnose packages.
const (
	kubernetesTooOld       diagnose.Reason = "KubernetesTooOld"
	kedaNotRunning         diagnose.Reason = "KEDANotRunning"
	kedaTooOld             diagnose.Reason = "KEDATooOld"
	externalMetricsMissing diagnose.Reason = "ExternalMetricsUnavailable"
	resourceMetricsMissing diagnose.Reason = "ResourceMetricsUnavailable"
	notInstalled           diagnose.Reason = "NotInstalled"
	interceptorNotRunning  diagnose.Reason = "InterceptorNotRunning"
	operatorNotRunning     diagnose.Reason = "OperatorNotRunning"
	interceptorSilent      diagnose.Reason = "InterceptorSilent"
	noRoute                diagnose.Reason = "NoRoute"
	bypassed               diagnose.Reason = "InterceptorBypassed"
	backendNotResolved     diagnose.Reason = "BackendNotResolved"
	meshNeedsService       diagnose.Reason = "MeshNeedsServiceAddress"
	routeNotFound          diagnose.Reason = "RouteNotFound"
	wrongScalerAddress     diagnose.Reason = "WrongScalerAddress"
	triggerNotPush         diagnose.Reason = "TriggerNotPush"
	triggerFieldRemoved    diagnose.Reason = "TriggerFieldRemoved"
	requestsMissing        diagnose.Reason = "ResourceRequestsMissing"
	metricUnknown          diagnose.Reason = "MetricUnknown"
)

// Result is the outcome of one check.
type Result struct {
	Level Level `json:"level"`
	// Object is what the result is about, such as "KEDA" or "HTTPScaledObject shop/cart".
	Object  string          `json:"object"`
	Reason  diagnose.Reason `json:"reason,omitempty"`
	Message string          `json:"message"`
	Fix     string          `json:"fix,omitempty"`
}

// Report is the results of a Doctor run, in the order of the chain.
type Report struct {
	Results []Result `json:"results"`
}

// Err says how many links are broken, if any is.
func (r *Report) Err() error {
	if failed := r.count(Fail); failed > 0 {
		return fmt.Errorf("found %s", plural(failed, "broken link"))
	}
	return nil
}

func (r *Report) count(level Level) int {
	count := 0
	for _, result := range r.Results {
		if result.Level == level {
			count++
		}
	}
	return count
}

// Print writes the results under the objects that they are about.
func (r *Report) Print(out io.Writer, format Format) error {
	if format == JSON || format == YAML {
		return format.encode(out, r)
	}
	text := bufio.NewWriter(out)
	object := ""
	for _, result := range r.Results {
		if result.Object != object {
			object = result.Object
			fmt.Fprintln(text, printable(object))
		}
		if result.Reason != "" {
			result.Message = string(result.Reason) + ": " + result.Message
		}
		fmt.Fprintf(text, "  %-8s %s\n", result.Level, printable(result.Message))
		if result.Fix != "" {
			fmt.Fprintf(text, "  %-8s Fix: %s\n", "", printable(result.Fix))
		}
	}
	if r.Err() == nil {
		fmt.Fprintf(text, "\nNo broken link found; %s, %s skipped.\n", plural(r.count(Warn), "warning"), plural(r.count(Skipped), "check"))
	}
	return text.Flush()
}

// section collects the results about one object.
type section struct {
	object string
	Report
}

func (s *section) ok(format string, args ...any) {
	s.Results = append(s.Results, Result{Level: OK, Object: s.object, Message: fmt.Sprintf(format, args...)})
}

func (s *section) skip(what string, err error) {
	s.Results = append(s.Results, Result{Level: Skipped, Object: s.object, Message: fmt.Sprintf("Could not check %s: %v", what, err)})
}

func (s *section) add(level Level, reason diagnose.Reason, cause, fix string) {
	s.Results = append(s.Results, Result{Level: level, Object: s.object, Reason: reason, Message: cause, Fix: fix})
}

func (s *section) found(level Level, finding *diagnose.Finding) {
	if finding != nil {
		s.add(level, finding.Reason, finding.Cause, finding.Fix)
	}
}

func (s *section) has(reason diagnose.Reason) bool {
	for _, result := range s.Results {
		if result.Reason == reason {
			return true
		}
	}
	return false
}
