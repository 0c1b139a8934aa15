package proxy

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

type statusLog struct {
	http.ResponseWriter
	statuses []int
}

func (*statusLog) Header() http.Header      { return http.Header{} }
func (l *statusLog) WriteHeader(status int) { l.statuses = append(l.statuses, status) }

func TestHintsDoNotKeepAnHTTP2ClientWaitingToSendItsBody(t *testing.T) {
	for name, c := range map[string]struct {
		length, taken int64
		want          []int
	}{
		"body awaited":   {4, 0, []int{100, 103, 103}},
		"body under way": {4, 1, []int{103, 103}},
		"no body":        {0, 0, []int{103, 103}},
	} {
		var e exchange
		log, request := new(statusLog), &http.Request{ProtoMajor: 2, ContentLength: c.length}
		e.response.init(log, request, new(stallLimits))
		e.body.init(request, &e.response)
		e.body.taken.Store(c.taken)
		e.response.interim(http.StatusEarlyHints, nil)
		e.response.interim(http.StatusEarlyHints, nil)
		require.Equal(t, c.want, log.statuses, name)
	}
}
