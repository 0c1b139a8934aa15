// Package diagnose names what keeps a route from working, and the remedy. It
// does no I/O: the operator's conditions and `rouse doctor` bring the facts,
// so they cannot disagree. Start at [Chain.Findings] for how a route is set
// up, and at [Wake.Finding] for pods that do not become ready.
package diagnose

import (
	"fmt"
	"strconv"
	"strings"
)

// Reason is a finding's stable name, used in conditions and events.
type Reason string

// Reasons why a route cannot work as it is set up.
const (
	ServiceNotFound      Reason = "ServiceNotFound"
	ServiceExternalName  Reason = "ServiceExternalName"
	PortNotFound         Reason = "PortNotFound"
	TargetPortNotFound   Reason = "TargetPortNotFound"
	SelectorMismatch     Reason = "SelectorMismatch"
	WorkloadNotFound     Reason = "WorkloadNotFound"
	KEDANotInstalled     Reason = "KEDANotInstalled"
	ScaledObjectNotFound Reason = "ScaledObjectNotFound"
	ScaledObjectPending  Reason = "ScaledObjectPending"
	ScaledObjectNotReady Reason = "ScaledObjectNotReady"
	ScaledObjectConflict Reason = "ScaledObjectConflict"
	ScaledObjectRejected Reason = "ScaledObjectRejected"
)

// Reasons why a wake is stuck.
const (
	Paused              Reason = "Paused"
	WakeNotStarted      Reason = "WakeNotStarted"
	OverQuota           Reason = "OverQuota"
	PodRejected         Reason = "PodRejected"
	Unschedulable       Reason = "Unschedulable"
	ImagePull           Reason = "ImagePull"
	ContainerNotCreated Reason = "ContainerNotCreated"
	CrashLoop           Reason = "CrashLoop"
	ProbeFailing        Reason = "ProbeFailing"
	NoEndpoints         Reason = "NoEndpoints"
	ConnectionRefused   Reason = "ConnectionRefused"
)

// Finding is one fault. Its texts hold nothing that changes while the fault
// lasts, such as a pod's name or a count of tries, so that status can settle.
type Finding struct {
	Reason     Reason
	Cause, Fix string
}

// Message joins the cause and the fix.
func (f Finding) Message() string { return f.Cause + "; " + f.Fix }

// maxQuoted bounds text that is taken from another component's message.
const maxQuoted = 600

// quote fits another component's message into one of ours.
func quote(message string) string {
	message = strings.TrimRight(strings.Join(strings.Fields(message), " "), ".")
	if len(message) > maxQuoted {
		return strings.ToValidUTF8(message[:maxQuoted], "") + "..."
	}
	return message
}

func portText(number int32, name string) string {
	if name != "" {
		return strconv.Quote(name)
	}
	return fmt.Sprint(number)
}
