package inspect

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"rouse.example/rouse/internal/route"
)

// maxRivals bounds the other routes that an explanation names.
const maxRivals = 5

type headerLines http.Header

func (h headerLines) Header(name string, index int) (string, bool) {
	if index < len(h[name]) {
		return h[name][index], true
	}
	return "", false
}

// request is what routing sees of a URL.
type request struct {
	host, path string
	header     headerLines
}

func parseRequest(text string, header http.Header) (*request, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return nil, err
	}
	if u.Hostname() == "" {
		return nil, fmt.Errorf("the URL %q has no host", u.Redacted())
	}
	host := cmp.Or(header.Get("Host"), u.Host)
	if ascii, err := idna.ToASCII(strings.ToLower(host)); err == nil {
		host = ascii
	}
	return &request{host: host, path: cmp.Or(u.EscapedPath(), "/"), header: headerLines(header)}, nil
}

// explain says which route gets a request and why. It returns that route, or nil.
func (d *doctor) explain(r *request) (*section, *route.Route) {
	s := &section{object: "Request for " + r.host + r.path}
	if clean := route.CleanPath(r.path); clean != cmp.Or(strings.TrimSuffix(r.path, "/"), "/") {
		s.ok("The path is matched as %s, and forwarded as it was sent", clean)
	}
	// The URL does not say which installation it leads to, so the one for the user's namespace is asked first.
	installations := []*installation{d.installationFor(d.scope.Namespace)}
	if !d.scope.Explicit {
		installations = slices.Concat(installations, d.installations, []*installation{nil})
	}
	var routes []*route.Route
	for i, in := range installations {
		table := d.tables[in]
		if table == nil || slices.Index(installations, in) < i {
			continue
		}
		routes = append(routes, table.Routes()...)
		if winner, selector := table.Explain(r.host, r.path, r.header); winner != nil {
			s.ok("%s %s gets it, by its rule %s", winner.Kind, winner.Key, selector)
			explainStatic(s, r, winner)
			explainRivals(s, r, table.Routes(), winner, selector)
			return s, winner
		}
	}
	s.add(Fail, noRoute, "No route matches, so the interceptor answers 404", "add the host and path to a route, or correct the URL; -H gives the request a header")
	explainRivals(s, r, routes, nil, route.Selector{})
	return s, nil
}

func explainStatic(s *section, r *request, winner *route.Route) {
	if static := winner.MatchStatic(r.host, r.path, r.header); static != nil {
		when := "while no pod is ready"
		if static.Always {
			when = "always"
		}
		s.ok("It matches a static route, so it is not counted and wakes nothing; the interceptor answers %d %s", static.Response.Status, when)
	}
}

// explainRivals says why the other routes for the request's host do not get it. The winner may be nil.
func explainRivals(s *section, r *request, routes []*route.Route, winner *route.Route, winning route.Selector) {
	address := url.URL{Host: r.host}
	onHost := route.Rule{Hosts: []string{strings.TrimSuffix(address.Hostname(), ".")}}
	named := 0
	for _, rival := range routes {
		i := slices.IndexFunc(rival.Rules, onHost.Overlaps)
		if rival == winner || i < 0 {
			continue
		}
		if named++; named > maxRivals {
			s.ok("More routes have this host")
			return
		}
		alone, _ := route.Compile([]*route.Route{rival}, route.Options{})
		if match, selector := alone.Explain(r.host, r.path, r.header); match != nil {
			s.ok("%s %s also matches, by %s, but %s", rival.Kind, rival.Key, selector, whyItLoses(selector, winning))
			continue
		}
		rule := rival.Rules[i]
		wants := route.Selector{Path: strings.Join(rule.AllPaths()[:min(len(rule.AllPaths()), maxRivals)], " or "), Headers: rule.Headers}
		s.ok("%s %s has this host, but only for %s", rival.Kind, rival.Key, wants)
	}
}

func whyItLoses(loser, winner route.Selector) string {
	const claimed = "another namespace claimed these requests first"
	if winner.Host == "" {
		return claimed
	}
	if loser.Host != winner.Host {
		if loser.Host[0] == '*' && (winner.Host[0] != '*' || len(winner.Host) > len(loser.Host)) {
			return "the more exact host wins"
		}
		return claimed
	}
	switch path, headers := len(winner.Path)-len(loser.Path), len(winner.Headers)-len(loser.Headers); {
	case path > 0:
		return "the longer path wins"
	case path < 0 || headers < 0:
		return claimed
	case headers > 0:
		return "the rule with more headers wins"
	}
	return "the rule with more header values, or else the earlier one, wins"
}
