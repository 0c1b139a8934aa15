package admit

import (
	"net/http"
	"time"

	"rouse.example/rouse/interceptor/socket/deadline"
	"rouse.example/rouse/interceptor/waitingpage"
	"rouse.example/rouse/internal/route"
)

const (
	// pageDelay spares a browser the page if the wake is quick.
	pageDelay = time.Second
	// pollSpan is how long a poll is held: less than an ingress would wait for it.
	pollSpan = 20 * time.Second
)

// pageDue returns when the request gets the waiting page, or zero if it never does.
func (r *request) pageDue() time.Time {
	switch {
	case r.polling:
		return deadline.Earliest(r.start.Add(pollSpan), r.waitEnds())
	case r.plan.route.WaitingPage && waitingpage.IsNavigation(r.head.Method, r.ex):
		return r.start.Add(pageDelay)
	}
	return time.Time{}
}

func (r *request) showWaitingPage(wake progress) {
	r.answer = Answer{Status: http.StatusServiceUnavailable}
	r.answer.Header, r.answer.Body = waitingpage.Render(r.head.Host, wake.age, wake.usual)
	r.answer.Header = append(r.answer.Header, route.Field{Name: ReasonHeader, Value: string(WaitingPage)})
	r.send(WaitingPage)
}

// endPoll tells the waiting page that loading the address again will get something else.
func (r *request) endPoll() {
	if r.record.ColdStart != Warm && !lacksPod(r.to.gate) {
		r.record.ColdStart = ColdReady
	}
	r.answer = Answer{Status: http.StatusNoContent, Header: append(r.added[:0], route.Field{Name: "Cache-Control", Value: "no-store"})}
	r.send(WaitingPage)
}
