package admit

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/internal/route"
)

// sessionDigits is the length of a session cookie's value, which is in hexadecimal.
const sessionDigits = 16

// readSession returns the session in the first cookie of that name, which is the
// one with the longest path. Unlike net/http's parser it does not allocate.
func readSession(headers route.Headers, name string) gate.Session {
	for i := 0; ; i++ {
		line, ok := headers.Header("Cookie", i)
		if !ok {
			return 0
		}
		for pair := range strings.SplitSeq(line, ";") {
			key, value, _ := strings.Cut(strings.Trim(pair, " \t"), "=")
			if key != name || len(value) != sessionDigits {
				continue
			}
			if session, err := strconv.ParseUint(value, 16, 64); err == nil {
				return gate.Session(session)
			}
		}
	}
}

// sessionCookie binds the client to the request's pod. The cookie's path is the
// prefix that the request matched, so that routes on one host keep apart.
func (r *request) sessionCookie(session *route.Session) route.Field {
	_, matched := r.admitter.routing.Load().table.Explain(r.head.Host, r.head.Path, r.ex)
	proto, _ := r.ex.Header("X-Forwarded-Proto", 0)
	cookie := http.Cookie{
		Name:     session.Cookie,
		Value:    fmt.Sprintf("%0*x", sessionDigits, uint64(r.pod.Session())),
		Path:     (&url.URL{Path: "/" + strings.Trim(matched.Path, "/")}).EscapedPath(),
		MaxAge:   int((session.Lifetime + time.Second - 1) / time.Second),
		Secure:   r.head.TLS || strings.EqualFold(proto, "https"),
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
	}
	return route.Field{Name: "Set-Cookie", Value: cookie.String()}
}
