package admit

import (
	"net/http"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/route"
)

// Reason says why a request did not end with a pod's whole response. Reasons
// are stable: people match on them in headers, metrics and logs.
type Reason string

// ReasonHeader carries the reason on every error that rouse answers.
const ReasonHeader = "X-Rouse-Reason"

// Errors that rouse answers. A failing gate may bring a reason of its own.
const (
	MalformedRequest Reason = "malformed-request"
	HeadTooLarge     Reason = "head-too-large"
	HeadTimeout      Reason = "head-timeout"
	BodyTimeout      Reason = "body-timeout"
	NoRoute          Reason = "no-route"

	ServiceNotFound Reason = gate.ServiceNotFound
	PortNotFound    Reason = gate.PortNotFound
	BodyNotFound    Reason = "body-not-found"

	TooManyHeld        Reason = "too-many-held"
	Overloaded         Reason = "overloaded"
	TooManyConnections Reason = "too-many-connections"

	WakeTimeout         Reason = "wake-timeout"
	DependencyTimeout   Reason = "dependency-timeout"
	QueueTimeout        Reason = "queue-timeout"
	BackendUnreachable  Reason = "backend-unreachable"
	FallbackUnavailable Reason = "fallback-unavailable"
	RequestTimeout      Reason = "request-timeout"
	ResponseTimeout     Reason = "response-timeout"

	BackendTLS     Reason = "backend-tls"
	BackendClosed  Reason = "backend-closed"
	BackendNotHTTP Reason = "backend-not-http"
)

// Failures that leave no chance to answer.
const (
	ResponseCutShort Reason = "response-cut-short"
	ClientLeft       Reason = "client-left"
)

// Ends that a route's owner has asked for.
const (
	StaticResponse Reason = "static"
	Placeholder    Reason = "placeholder"
	WaitingPage    Reason = "waiting-page"
	Fallback       Reason = "fallback"
)

// IsError reports whether the reason is a failure on the side of rouse or of a
// pod, or a request that could not be served as it was sent.
func (r Reason) IsError() bool {
	switch r {
	case "", StaticResponse, Placeholder, WaitingPage, Fallback, ClientLeft:
		return false
	}
	return true
}

// Status returns the status code with which the error is answered.
func (r Reason) Status() int {
	switch r {
	case MalformedRequest:
		return http.StatusBadRequest
	case HeadTooLarge:
		return http.StatusRequestHeaderFieldsTooLarge
	case HeadTimeout, BodyTimeout:
		return http.StatusRequestTimeout
	case NoRoute:
		return http.StatusNotFound
	case PortNotFound, BodyNotFound:
		return http.StatusInternalServerError
	case TooManyHeld, Overloaded, TooManyConnections:
		return http.StatusServiceUnavailable
	case WakeTimeout, DependencyTimeout, QueueTimeout, BackendUnreachable, FallbackUnavailable, RequestTimeout, ResponseTimeout:
		return http.StatusGatewayTimeout
	}
	return http.StatusBadGateway
}

// answer words the error for a client, who learns nothing of the cluster from it.
func (r Reason) answer() Answer {
	status := r.Status()
	answer := Answer{Status: status, Body: http.StatusText(status) + "\n", Header: []route.Field{
		{Name: "Content-Type", Value: "text/plain; charset=utf-8"},
		{Name: "X-Content-Type-Options", Value: "nosniff"},
		{Name: "Cache-Control", Value: "no-store"},
		{Name: ReasonHeader, Value: string(r)},
	}}
	if status == http.StatusServiceUnavailable {
		answer.Body = "too many pending requests\n"
		answer.Header = append(answer.Header, route.Field{Name: "Retry-After", Value: "1"})
	}
	return answer
}
