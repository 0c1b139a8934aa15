package proxy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"rouse.example/rouse/interceptor/admit"
	"rouse.example/rouse/interceptor/socket/deadline"
)

var (
	errRequestTimeout = fmt.Errorf("the request's time ran out: %w", os.ErrDeadlineExceeded)
	errHeaderTimeout  = fmt.Errorf("no response header in time: %w", os.ErrDeadlineExceeded)
	errClientGone     = errors.New("the client has gone")
)

// attempt is one try at a backend.
type attempt struct {
	*exchange
	to *admit.Attempt
	// ctx ends when the client leaves or its body fails, or a time limit passes.
	ctx    context.Context
	cancel context.CancelCauseFunc
	upload *upload
	reused bool
	// unwatch and deadline are nil when not needed.
	unwatch  func() bool
	deadline *time.Timer

	mu          sync.Mutex
	headerTimer *time.Timer
	headArrived bool
}

func (e *exchange) newAttempt(to *admit.Attempt) *attempt {
	a := &attempt{exchange: e, to: to}
	if e.midHTTP1Body() {
		// Interrupting an HTTP/1 upload ends the request's context too, though the response must go on.
		a.ctx, a.cancel = context.WithCancelCause(context.Background())
		a.unwatch = context.AfterFunc(e.request.Context(), func() {
			if !e.body.interrupted.Load() {
				a.cancel(errClientGone)
			}
		})
	} else {
		a.ctx, a.cancel = context.WithCancelCause(e.request.Context())
	}
	if !to.Deadline.IsZero() {
		a.deadline = time.AfterFunc(time.Until(to.Deadline), func() { a.cancel(errRequestTimeout) })
	}
	return a
}

// awaitHead starts the response header timeout. A long upload does not count against it.
func (a *attempt) awaitHead() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.headArrived && a.headerTimer == nil && a.to.HeaderTimeout > 0 {
		a.headerTimer = time.AfterFunc(a.to.HeaderTimeout, func() { a.cancel(errHeaderTimeout) })
	}
}

func (a *attempt) stopHeaderTimer() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.headArrived = true
	stopTimer(a.headerTimer)
}

func (a *attempt) end() {
	a.stopHeaderTimer()
	if a.unwatch != nil {
		a.unwatch()
	}
	stopTimer(a.deadline)
	a.cancel(context.Canceled)
}

func stopTimer(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}

// result takes how far the attempt got with the backend, and finds out whether the backend is to blame.
func (a *attempt) result(outcome admit.Outcome, err error) admit.Result {
	if a.upload != nil {
		_ = a.upload.Close()
	}
	cause := context.Cause(a.ctx)
	timedOut := errors.Is(cause, os.ErrDeadlineExceeded) || deadline.Passed(a.to.Deadline)
	switch {
	case outcome == admit.Completed:
		a.response.complete = true
	case a.client.http1() && a.client.loan.BodyFault() != nil && a.response.status == 0:
		// The upload may have been stopped before it saw the error.
		outcome, err = admit.BadRequest, a.client.loan.BodyFault()
	case timedOut && outcome == admit.CutShort:
		err = errRequestTimeout
	case timedOut:
		outcome, err = admit.TimedOut, errors.Join(cause, err)
	case a.body.malformed() && a.response.status == 0 && (a.client.http1() || !a.hungUp()):
		outcome, err = admit.BadRequest, a.body.err
	case cause != nil || a.response.err != nil:
		outcome, err = admit.ClientGone, errClientGone
	}
	return admit.Result{
		Outcome: outcome, Err: err, Reused: a.reused,
		Status: a.response.status, BodyBytes: a.response.written,
		BodyInHand: a.body.inHand(),
	}
}
