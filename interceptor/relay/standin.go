package relay

import (
	"errors"

	"rouse.example/rouse/interceptor/admit"
)

// standIn is the general front's exchange for a request that the relay had
// begun to serve when its backend turned out to speak HTTP/2. The request keeps
// its place, its deadline and its count.
type standIn struct {
	admit.Exchange
	loan      *Loan
	dismissed chan struct{}
}

func (c *client) forwardThroughStandIn(attempt *admit.Attempt) admit.Result {
	if c.standIn == nil && !c.findStandIn() {
		return admit.Result{Outcome: admit.ClientGone, Err: errors.New("net/http did not take the request")}
	}
	return c.standIn.Forward(attempt)
}

func (c *client) findStandIn() bool {
	c.server.admitter.HandedOff("h2c_backend")
	loan := newLoan(c, c.request.Body)
	loan.standIns = make(chan *standIn)
	c.server.handOffs.give(loan)
	select {
	case <-loan.returned:
		loan.reclaim()
		c.fate = closeGently
		return false
	case standIn := <-loan.standIns:
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.standIn = standIn; c.unparked {
			standIn.Unpark()
		}
		return true
	}
}

func (c *client) dismissStandIn() {
	standIn := c.standIn
	c.standIn = nil
	close(standIn.dismissed)
	c.fate = standIn.loan.reclaim()
}

// Resume must be offered each lent request's exchange, before anything is
// written. If the relay has already begun to serve the request, Resume finishes
// it through the exchange, from another goroutine, and returns true. Otherwise
// the request is the caller's to serve.
func (l *Loan) Resume(exchange admit.Exchange) bool {
	l.handled.Store(true)
	if l.standIns == nil {
		return false
	}
	standIn := &standIn{Exchange: exchange, loan: l, dismissed: make(chan struct{})}
	select {
	case l.standIns <- standIn:
		<-standIn.dismissed
	case <-l.returned:
	}
	return true
}
