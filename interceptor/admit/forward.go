package admit

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"rouse.example/rouse/interceptor/socket/deadline"
	"rouse.example/rouse/internal/route"
)

// ColdStartHeader says whether the request waited for a wake.
const ColdStartHeader = "X-Keda-Http-Cold-Start"

const (
	// coldDialTimeout is the first limit on connecting to a pod that has just
	// come up. Its network may not be ready, or its backlog full, and a new
	// dial is quicker than the kernel's second SYN. It doubles with each failure.
	coldDialTimeout = 100 * time.Millisecond
	// minDialTimeout is what a short readiness timeout still leaves a dial.
	minDialTimeout = 500 * time.Millisecond
)

// forward makes one attempt at the request's pod, and reports whether to try again.
func (r *request) forward() bool {
	r.prepare()
	var result Result
	if r.trace != nil {
		result = r.trace.Forward(r.ex, &r.attempt)
	} else {
		result = r.ex.Forward(&r.attempt)
	}
	if result.Outcome == NotSent {
		return r.notSent(&result)
	}
	if acc := r.counted; acc != nil && acc.wake.unreported.Load() && result.Status != 0 && !r.onFallback() {
		acc.wake.served(r.admitter.now())
	}
	r.record.Status, r.record.BodyBytes = result.Status, result.BodyBytes
	if result.Outcome != Completed {
		return r.failed(&result)
	}
	if r.onFallback() {
		r.record.Reason = Fallback
	}
	return false
}

func (r *request) prepare() {
	attempt := &r.attempt
	attempt.Address, attempt.H2C = r.pod.Address, r.pod.H2C
	if r.head.TLS {
		attempt.ServerName = r.to.serverName
	}
	attempt.Deadline, attempt.HeaderTimeout = r.deadline(), r.plan.headerTimeout
	attempt.DialTimeout = r.dialTimeout()
	attempt.Replayable = !r.replayed && isSafe(r.head.Method)

	attempt.AddToResponse = r.addColdStart(r.added[:0])
	if session := r.plan.route.Session; session != nil && r.static == nil && !r.onFallback() && r.pod.Session() != r.waiter.Wish.Session {
		attempt.AddToResponse = append(attempt.AddToResponse, r.sessionCookie(session))
	}
}

// dialTimeout keeps a dial within the readiness timeout, whatever the connect timeout is.
func (r *request) dialTimeout() time.Duration {
	switch {
	case r.hasty():
		return coldDialTimeout << r.failedDials
	case r.plan.readinessTimeout == 0:
		return 0
	case r.paced || r.failedDials > 0:
		return max(r.patience().Sub(r.admitter.now()), minDialTimeout)
	}
	return max(r.plan.readinessTimeout, minDialTimeout)
}

// hasty reports whether the request's dial gets less time than a healthy pod may need.
func (r *request) hasty() bool {
	return r.record.ColdStart == ColdReady && coldDialTimeout<<min(r.failedDials, 8) < minDialTimeout
}

func (r *request) addColdStart(header []route.Field) []route.Field {
	switch {
	case !r.admitter.config.ColdStartHeader || r.static != nil || r.onFallback():
		return header
	case r.record.ColdStart == Warm:
		return append(header, route.Field{Name: ColdStartHeader, Value: "false"})
	}
	return append(header, route.Field{Name: ColdStartHeader, Value: "true"})
}

// isSafe reports whether a method only reads (RFC 9110, section 9.2.1).
func isSafe(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}

// notSent deals with an attempt of which no byte reached the pod, and reports whether to try again.
func (r *request) notSent(result *Result) bool {
	pod := r.pod
	switch err := result.Err; {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		// Not the pod's fault, and waiting would keep a descriptor.
		r.fail(Overloaded, err)
		return false
	case isTLSMismatch(err):
		r.failAtBackend(BackendTLS, err)
		return false
	case result.Reused && !r.attempt.Fresh:
		r.attempt.Fresh, r.pod = true, nil
		pod.Release()
		return true
	}
	if r.counted != nil && !r.onFallback() && (!r.hasty() || errors.Is(result.Err, syscall.ECONNREFUSED)) {
		r.counted.meter.Refused()
	}
	r.failedDials++
	r.dialErr, r.pod = result.Err, nil
	pod.Unreachable()
	if deadline.PassedAt(r.waitEnds(), r.admitter.now()) {
		r.paced = true // so that it meets its deadline on the way to the next pod
	}
	return true
}

// isTLSMismatch reports whether a handshake failed in a way that waiting does not mend.
func isTLSMismatch(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, isOp := errors.AsType[*net.OpError](err)
	return untrusted || notTLS || isOp && (op.Op == "remote error" || op.Op == "local error")
}

// failed deals with an attempt that may have reached the pod, and reports whether to try again.
func (r *request) failed(result *Result) bool {
	pod := r.pod
	r.pod = nil
	if result.Outcome == NoResponse && isUnreachable(result.Err) {
		pod.Unreachable()
	} else {
		pod.Release()
	}

	switch result.Outcome {
	case NoResponse:
		if r.attempt.Replayable && result.BodyInHand {
			r.replayed, r.attempt.Fresh, r.waiter.Wish.Avoid = true, true, pod
			if deadline.PassedAt(r.patience(), r.admitter.now()) {
				r.paced = false // It may wait no longer, but can still take a pod that is free.
			}
			return true
		}
		r.failAtBackend(BackendClosed, result.Err)
	case BadResponse:
		r.failAtBackend(BackendNotHTTP, result.Err)
	case TimedOut:
		if deadline.PassedAt(r.deadline(), r.admitter.now()) {
			r.failAtBackend(RequestTimeout, result.Err)
		} else {
			r.failAtBackend(ResponseTimeout, result.Err)
		}
	case BadRequest:
		if errors.Is(result.Err, os.ErrDeadlineExceeded) {
			r.fail(BodyTimeout, result.Err)
		} else {
			r.fail(MalformedRequest, result.Err)
		}
	case CutShort:
		r.record.Reason = ResponseCutShort
		r.logFailure(ResponseCutShort, result.Err)
	case ClientGone:
		// A client may leave a stream that has begun; that keeps its status.
		r.record.Reason = ClientLeft
		if result.Status == 0 {
			r.record.Status = StatusClientGone
		}
	}
	return false
}

// isUnreachable reports whether the kernel gave up on an open connection.
func isUnreachable(err error) bool {
	return errors.Is(err, syscall.ETIMEDOUT) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH)
}

func (r *request) failAtBackend(reason Reason, err error) {
	r.logFailure(reason, err)
	r.answer = reason.answer()
	r.answer.Header = r.addColdStart(r.answer.Header)
	r.send(reason)
}
