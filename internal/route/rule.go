package route

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/idna"

	"rouse.example/rouse/api/v1beta1"
)

const (
	notAHeaderName  = "%q is not a header's name: use letters, digits and -, with no colon or space"
	notAHeaderValue = "has a line break or a control character: write it on one line"
)

// fieldValue is a string of a spec, and where it stands.
type fieldValue struct {
	field, value string
}

func (b *builder) fieldValues(list, suffix string, values []string) []fieldValue {
	if b.unread(list) {
		return []fieldValue{{field: list}} // An empty list would match everything.
	}
	fields := make([]fieldValue, len(values))
	for i, value := range values {
		fields[i] = fieldValue{item(list, i) + suffix, value}
	}
	return fields
}

// rule puts a rule into normal form. It leaves out what is wrong, and refuses
// the whole rule where that would make it match more.
func (b *builder) rule(field string, hosts, paths []fieldValue, headers []v1beta1.HeaderMatch) (Rule, bool) {
	if b.matches += max(len(hosts), 1) * max(len(paths), 1); b.matches > MaxMatches {
		if !b.unusable {
			b.report(field, "the route has more than %d pairs of a host and a path: use wildcards or shorter prefixes, or split it", MaxMatches)
		}
		b.unusable = true
		return Rule{}, false
	}
	rule := Rule{
		Hosts:   b.normalize(hosts, normalHost),
		Paths:   b.normalize(paths, normalPrefix),
		Headers: b.headers(field+".headers", headers),
	}
	widened := len(hosts) > 0 && len(rule.Hosts) == 0 || len(paths) > 0 && len(rule.Paths) == 0 || len(rule.Headers) < len(headers)
	return rule, !widened && !b.incomplete[field+".headers"]
}

// normalize returns the distinct normal forms of the values that have one.
func (b *builder) normalize(values []fieldValue, normal func(string) (string, error)) []string {
	var forms []string
	seen := map[string]bool{}
	for _, v := range values {
		if b.unread(v.field) {
			continue
		}
		form, err := normal(v.value)
		if err != nil {
			b.invalid(v.field, "%.100q %v", v.value, err)
		} else if !seen[form] {
			seen[form] = true
			forms = append(forms, form)
		}
	}
	return forms
}

// Underscores are not legal in host names, but DNS serves them and clients send them.
var dnsName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

func normalHost(written string) (string, error) {
	host := strings.TrimSpace(written)
	if host == "" {
		return AnyHost, nil
	}
	switch {
	case strings.Contains(host, "/"):
		return "", errors.New("is not a host name: leave out the scheme and the path")
	case strings.ContainsAny(host, ", ;"):
		return "", errors.New("is not a host name: give each host its own list item")
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return address.String(), nil
	}
	host = hostName(host)
	if address, err := netip.ParseAddr(host); err == nil {
		return address.String(), nil
	}
	if host == AnyHost {
		return host, nil
	}
	name, wildcard := strings.CutPrefix(host, "*.")
	if strings.Contains(name, "*") {
		return "", errors.New("has a misplaced *: a wildcard is a whole first label, as in *.example.com")
	}
	// Clients send an international name in its ASCII form.
	if utf8.RuneCountInString(name) != len(name) {
		ascii, err := idna.Lookup.ToASCII(name)
		if err != nil {
			return "", fmt.Errorf("is not a host name: %w", err)
		}
		name = ascii
	}
	name = strings.ToLower(name)
	if len(name) > MaxHostLength || !dnsName.MatchString(name) {
		return "", fmt.Errorf("is not a host name: use letters, digits, - and dots, %d at most", MaxHostLength)
	}
	if wildcard {
		return "*." + name, nil
	}
	return name, nil
}

func normalPrefix(written string) (string, error) {
	prefix := strings.TrimSpace(written)
	switch {
	case len(prefix) >= MaxPathLength:
		return "", fmt.Errorf("is too long: a prefix must be under %d bytes", MaxPathLength)
	case strings.Contains(prefix, "://"):
		return "", errors.New("is not a path: leave out the scheme and the host")
	case strings.ContainsAny(prefix, "?#"):
		return "", errors.New("has a query or a fragment, which routing never sees: give the path alone")
	case strings.Contains(prefix, "*"):
		return "", errors.New("is a pattern: give a plain prefix, which covers everything below it (a literal * is %2A)")
	}
	return CleanPath(prefix), nil
}

func (b *builder) headers(field string, specs []v1beta1.HeaderMatch) []HeaderMatch {
	if len(specs) > MaxHeaderMatches {
		b.invalid(field, "has %d items, and the limit is %d", len(specs), MaxHeaderMatches)
		return nil
	}
	var headers []HeaderMatch
	for i, spec := range specs {
		header := HeaderMatch{Name: http.CanonicalHeaderKey(spec.Name)}
		if spec.Value != nil {
			// HTTP strips the white space around a value, so none could match.
			header.Value = new(strings.TrimSpace(*spec.Value))
		}
		switch {
		case !httpguts.ValidHeaderFieldName(spec.Name):
			b.invalid(item(field, i)+".name", notAHeaderName, spec.Name)
		case header.Name == "Host":
			b.invalid(item(field, i)+".name", "Host is matched by hosts: move the value there")
		case header.Value != nil && !httpguts.ValidHeaderFieldValue(*header.Value):
			b.invalid(item(field, i)+".value", notAHeaderValue)
		default:
			headers = append(headers, header)
		}
	}
	slices.SortFunc(headers, compareHeaderMatch)
	return headers
}

func compareHeaderMatch(a, b HeaderMatch) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.String(), b.String()))
}

// String returns "Name: value", or the name alone if any value will do.
func (h HeaderMatch) String() string {
	if h.Value == nil {
		return h.Name
	}
	return h.Name + ": " + *h.Value
}

// AllHosts returns Hosts, with AnyHost for none.
func (r Rule) AllHosts() []string { return orElse(r.Hosts, anyHost) }

// AllPaths returns Paths, with the root for none.
func (r Rule) AllPaths() []string { return orElse(r.Paths, anyPath) }

var anyHost, anyPath = []string{AnyHost}, []string{"/"}

func orElse(values, otherwise []string) []string {
	if len(values) == 0 {
		return otherwise
	}
	return values
}

// Hosts returns the distinct hosts of all rules, in the order written.
func (r *Route) Hosts() []string {
	var hosts []string
	seen := map[string]bool{}
	for _, rule := range r.Rules {
		for _, host := range rule.AllHosts() {
			if !seen[host] {
				seen[host] = true
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// HostSummary returns the first hosts and the number of others, short enough for a table.
func (r *Route) HostSummary() string {
	const shown = 2
	hosts := r.Hosts()
	if len(hosts) <= shown {
		return strings.Join(hosts, ",")
	}
	return fmt.Sprintf("%s +%d more", strings.Join(hosts[:shown], ","), len(hosts)-shown)
}
