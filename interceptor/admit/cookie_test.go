package admit

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

type cookieLine string

func (l cookieLine) Header(_ string, index int) (string, bool) { return string(l), index == 0 }

func FuzzReadSession(f *testing.F) {
	for _, seed := range []string{"", "pod=0123456789abcdef", "a=b;pod=zz; pod=00000000000000ff ;", "pod==;;=", "xpod=0123456789abcdef"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		session := readSession(cookieLine(line), "pod")
		if session == 0 {
			return
		}
		var known []uint64
		for _, cookie := range (&http.Request{Header: http.Header{"Cookie": {line}}}).CookiesNamed("pod") {
			value, _ := strconv.ParseUint(cookie.Value, 16, 64)
			known = append(known, value)
		}
		assert.Contains(t, known, uint64(session), "net/http sees no such cookie")
	})
}
