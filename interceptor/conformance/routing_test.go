package conformance

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/route"
)

// routed is a request, and the route that should get it; none means 404.
type routed struct {
	host, target, header, want string
}

func TestRouting(t *testing.T) {
	t.Parallel()
	beta := "on"
	catchAll := []routed{{host: "b.example.com", want: "b"}, {host: "any.example.org", want: "a"}}
	b := route.Rule{Hosts: []string{"b.example.com"}}
	for name, c := range map[string]struct {
		rules    map[string]route.Rule
		requests []routed
	}{
		"hosts compare as DNS names": {
			map[string]route.Rule{"shop": {Hosts: []string{"shop.example.com"}}},
			[]routed{
				{host: "shop.example.com:8080", want: "shop"}, {host: "SHOP.Example.com", want: "shop"},
				{host: "shop.example.com.:80", want: "shop"}, {host: "shop.example.com.evil.test"},
			},
		},
		"no hosts":     {map[string]route.Rule{"a": {}, "b": b}, catchAll},
		"empty hosts":  {map[string]route.Rule{"a": {Hosts: []string{}}, "b": b}, catchAll},
		"star":         {map[string]route.Rule{"a": {Hosts: []string{"*"}}, "b": b}, catchAll},
		"no catch-all": {map[string]route.Rule{"b": b}, []routed{{host: "any.example.org"}}},
		"wildcards": {
			map[string]route.Rule{
				"first": {Hosts: []string{"*.example.com"}}, "second": {Hosts: []string{"*.eu.example.com"}},
				"third": {Hosts: []string{"api.eu.example.com"}},
			},
			[]routed{
				{host: "example.com"}, {host: "a.example.com", want: "first"}, {host: "a.b.example.com", want: "first"},
				{host: "a.eu.example.com", want: "second"}, {host: "api.eu.example.com", want: "third"},
			},
		},
		"one host and two apps": {
			map[string]route.Rule{"a": {Paths: []string{"/"}}, "b": {Paths: []string{"/media"}}},
			[]routed{{target: "/media", want: "b"}, {target: "/media/1?x", want: "b"}, {target: "/mediakit", want: "a"}, {want: "a"}},
		},
		"dot segments": {
			map[string]route.Rule{"public": {Paths: []string{"/public"}}},
			[]routed{
				{target: "/public/../private"}, {target: "/public/%2e%2E/private"},
				{target: "/private/../public/./a", want: "public"}, {target: "/public?/../private", want: "public"},
			},
		},
		"shorter prefix when headers differ": {
			map[string]route.Rule{
				"stable": {Paths: []string{"/"}},
				"beta":   {Paths: []string{"/api"}, Headers: []route.HeaderMatch{{Name: "X-Beta", Value: &beta}}},
			},
			[]routed{{target: "/api/x", want: "stable"}, {target: "/api/x", header: "off", want: "stable"}, {target: "/api/x", header: "on", want: "beta"}},
		},
	} {
		for _, p := range []protocol{h1, h2} {
			t.Run(name+" over "+string(p), func(t *testing.T) {
				run(t, plainModes, func(t *testing.T, r *rig) {
					for name, rule := range c.rules {
						r.app(name, h1, func(w http.ResponseWriter, r *http.Request) {
							_, _ = io.WriteString(w, name+" "+r.Host+" "+r.RequestURI)
						}, func(added *route.Route) { added.Rules = []route.Rule{rule} })
					}
					r.checkRouting(r.client(p), c.requests)
				})
			})
		}
	}
}

func (r *rig) checkRouting(client *http.Client, requests []routed) {
	t := r.t
	var wanted []string
	for _, c := range requests {
		request := newRequest(t, http.MethodGet, r.url("/"), nil)
		request.URL.Opaque = c.target
		if c.host != "" {
			request.Host = c.host
		}
		if c.header != "" {
			request.Header["x-beta"] = []string{"other", c.header}
		}
		response, body := do(t, client, request)
		if c.want == "" {
			require.Equal(t, http.StatusNotFound, response.StatusCode, "%+v", c)
		} else {
			require.Equal(t, c.want+" "+request.Host+" "+request.URL.RequestURI(), body)
			wanted = append(wanted, c.want)
		}
		require.Subset(t, wanted, r.wakes(), "%+v woke another app", c)
	}
}

func TestProxyPortServesNothingAdministrative(t *testing.T) {
	run(t, []mode{{}, {noRelay: true}, {tls: true}}, func(t *testing.T, r *rig) {
		for _, p := range []protocol{h1, h2} {
			client := r.client(p)
			for _, path := range []string{"/livez", "/readyz", "/queue", "/metrics", "/demand/v1", "/debug/pprof/"} {
				response, _ := get(t, client, r.url(path))
				require.Equal(t, "no-route", response.Header.Get("X-Rouse-Reason"), path)
			}
		}
	})
}
