package controller

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/diagnose"
)

// reasonReconciled is the add-on's reason for a true Ready condition.
const reasonReconciled = "Reconciled"

// maxFaults bounds how many faults one message lists.
const maxFaults = 3

// fault is a reason for a condition, with its message.
type fault struct {
	reason, message string
}

func faultOf(finding diagnose.Finding) fault { return fault{string(finding.Reason), finding.Message()} }

// assessment is a route's state and its two conditions.
type assessment struct {
	state         v1beta1.State
	ready, active metav1.Condition
}

// assess judges a route. Zero replicas is healthy, and so is a pause.
func assess(seen *observation) assessment {
	var routing, setup []fault
	for _, problem := range seen.problems {
		routing = append(routing, fault{problem.Reason, problem.String()})
	}
	if seen.chain.Route == nil {
		return assessment{v1beta1.StateStuck, condition(v1beta1.ConditionReady, metav1.ConditionFalse, routing...), condition(v1beta1.ConditionActive, metav1.ConditionUnknown, routing...)}
	}

	var pending []fault
	if seen.unmanaged != nil {
		setup = append(setup, faultOf(*seen.unmanaged))
	}
	for _, finding := range seen.chain.Findings() {
		if finding.Reason == diagnose.ScaledObjectPending {
			pending = append(pending, faultOf(finding))
		} else {
			setup = append(setup, faultOf(finding))
		}
	}
	var a assessment
	var stuck []fault
	a.state, a.active, stuck = activity(seen, setup)

	switch faults := distinct(routing, stuck, setup); {
	case len(faults) > 0:
		a.ready = condition(v1beta1.ConditionReady, metav1.ConditionFalse, faults...)
	case len(pending) > 0:
		a.ready = condition(v1beta1.ConditionReady, metav1.ConditionUnknown, pending...)
	default:
		a.ready = condition(v1beta1.ConditionReady, metav1.ConditionTrue, fault{reasonReconciled, "The Service, its port, the workload and the ScaledObject exist and agree"})
	}
	return a
}

// activity returns the state, the Active condition and, if the route is stuck, the fault to blame.
func activity(seen *observation, setup []fault) (v1beta1.State, metav1.Condition, []fault) {
	inactive := func(f fault) metav1.Condition { return condition(v1beta1.ConditionActive, metav1.ConditionFalse, f) }
	stuck := func(f fault) (v1beta1.State, metav1.Condition, []fault) {
		return v1beta1.StateStuck, inactive(f), []fault{f}
	}
	var pause *diagnose.Finding
	if replicas, _ := seen.replicas(); replicas == 0 && seen.chain.ScaledObject != nil {
		pause = diagnose.Pause(seen.chain.ScaledObject)
	}
	blocker, blocked := blocking(seen, setup)

	switch {
	case blocked:
		return stuck(blocker)
	case seen.awake() && seen.stuck == nil:
		return v1beta1.StateAwake, condition(v1beta1.ConditionActive, metav1.ConditionTrue, fault{string(v1beta1.StateAwake), "A pod is serving"}), nil
	case pause != nil && seen.wanted:
		return v1beta1.StateStuck, inactive(faultOf(*pause)), nil
	case pause != nil:
		return v1beta1.StateAsleep, inactive(faultOf(*pause)), nil
	case seen.stuck != nil && seen.stuck.Reason == diagnose.WakeNotStarted && len(setup) > 0:
		return stuck(setup[0]) // It tells more than that KEDA is silent.
	case seen.stuck != nil:
		return stuck(faultOf(*seen.stuck))
	case seen.waking():
		return v1beta1.StateWaking, inactive(fault{string(v1beta1.StateWaking), "Waiting for a ready pod"}), nil
	default:
		return v1beta1.StateAsleep, inactive(fault{string(v1beta1.StateAsleep), "The workload has no replicas; a request wakes it"}), nil
	}
}

// blocking returns the fault of the set-up, if any, with which no request can be served.
func blocking(seen *observation, setup []fault) (fault, bool) {
	if finding := seen.chain.Unreachable(); finding != nil {
		return faultOf(*finding), true
	}
	if seen.awake() {
		return fault{}, false
	}
	for _, f := range setup {
		switch diagnose.Reason(f.reason) {
		case diagnose.WorkloadNotFound, diagnose.SelectorMismatch, diagnose.TargetPortNotFound:
			return f, true
		case diagnose.KEDANotInstalled, diagnose.ScaledObjectNotFound, diagnose.ScaledObjectConflict, diagnose.ScaledObjectRejected:
			if seen.chain.ScaledObject == nil && seen.phase() != forPod {
				return f, true
			}
		}
	}
	return fault{}, false
}

func distinct(lists ...[]fault) []fault {
	var all []fault
	seen := map[fault]bool{}
	for _, list := range lists {
		for _, f := range list {
			if !seen[f] {
				seen[f] = true
				all = append(all, f)
			}
		}
	}
	return all
}

// maxMessage is well below the API's limit for a condition, whatever a user's text in it.
const maxMessage = 4096

// condition takes its reason from the first fault, and names a few more so that they can be fixed in one go.
func condition(kind string, status metav1.ConditionStatus, faults ...fault) metav1.Condition {
	var messages []string
	for _, f := range faults[:min(len(faults), maxFaults)] {
		messages = append(messages, f.message)
	}
	message := strings.Join(messages, ". Also: ")
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "..."
	}
	if more := len(faults) - maxFaults; more > 0 {
		message += fmt.Sprintf(". And %d more", more)
	}
	return metav1.Condition{Type: kind, Status: status, Reason: faults[0].reason, Message: message}
}
