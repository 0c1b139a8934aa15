package route

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.example/rouse/api/v1beta1"
)

// Claim says since when a route has asked for the requests of a rule. It is kept
// by path and header as well as by host, so that a route with one path of a
// shared host cannot be edited to take its neighbour's.
type Claim struct {
	Rule

	Since time.Time
}

// unrecorded is later than any recorded claim.
var unrecorded = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// readClaims dates the rules of an object that the operator has never seen
// from its creation. The operator will record the same, so the order of such
// objects, like those taken over from the add-on, holds while it gets to each.
func readClaims(r *Route, status *v1beta1.RouteStatus) []Claim {
	if status.ObservedGeneration != 0 || len(status.Claims) > 0 {
		return decodeClaims(status.Claims)
	}
	var claims []Claim
	for _, rule := range r.Rules {
		claims = append(claims, Claim{Rule: rule, Since: r.Created})
	}
	return claims
}

func decodeClaims(stored []v1beta1.Claim) []Claim {
	var claims []Claim
	selectors := 0
	for _, recorded := range stored {
		claim := Claim{Rule: Rule{Hosts: recorded.Hosts, Paths: recorded.Paths}, Since: recorded.Since.Time}
		if selectors += len(claim.AllHosts()) * len(claim.AllPaths()); selectors > MaxMatches {
			break
		}
		for _, header := range recorded.Headers {
			claim.Headers = append(claim.Headers, HeaderMatch(header))
		}
		claims = append(claims, claim)
	}
	return claims
}

// Inherit returns the route with the claims of the HTTPScaledObject that it hides, which may be nil.
// Without them, a move from one kind to the other would hand its requests to a later namespace.
func (r *Route) Inherit(hidden *Route) *Route {
	if hidden == nil {
		return r
	}
	heir := *r
	heir.Claims = slices.Concat(r.Claims, hidden.Claims)
	return &heir
}

// RecordClaims returns the claims to write to the route's status. What a
// recorded claim covers keeps its date, and the rest is claimed now. Once
// written, the result stays the same until the rules change.
func (r *Route) RecordClaims(now time.Time) []v1beta1.Claim {
	claims := r.claimRules(now)
	if !r.faulty {
		return claims
	}
	// A typing error must not cost a route its place in the queue for a host.
	book := newClaimBook(decodeClaims(claims))
	for _, old := range r.Claims {
		for s := range old.Selectors() {
			if s.Host != AnyHost && book.since(s).Equal(unrecorded) {
				claims = append(claims, v1beta1.Claim{Hosts: old.Hosts, Paths: old.AllPaths(), Headers: apiHeaders(old.Headers), Since: metav1.NewTime(old.Since)})
				break
			}
		}
	}
	return claims
}

func apiHeaders(matches []HeaderMatch) []v1beta1.HeaderMatch {
	var headers []v1beta1.HeaderMatch
	for _, header := range matches {
		headers = append(headers, v1beta1.HeaderMatch(header))
	}
	return headers
}

func (r *Route) claimRules(now time.Time) []v1beta1.Claim {
	type group struct {
		since int64
		paths string
	}
	book := newClaimBook(r.Claims)
	var claims []v1beta1.Claim
	for _, rule := range r.Rules {
		headers := apiHeaders(rule.Headers)
		// Hosts with the same paths and dates share a claim, so an unedited rule has one.
		positions := map[group]int{}
		for _, host := range rule.AllHosts() {
			if host == AnyHost {
				continue
			}
			var dates []int64
			paths := map[int64][]string{}
			for _, path := range rule.AllPaths() {
				since := book.since(Selector{Host: host, Path: path, Headers: rule.Headers})
				if since.Equal(unrecorded) {
					since = now
				}
				if !slices.Contains(dates, since.Unix()) {
					dates = append(dates, since.Unix())
				}
				paths[since.Unix()] = append(paths[since.Unix()], path)
			}
			for _, since := range dates {
				key := group{since, strings.Join(paths[since], "//")}
				if _, known := positions[key]; !known {
					positions[key] = len(claims)
					claims = append(claims, v1beta1.Claim{Paths: paths[since], Headers: headers, Since: metav1.Unix(since, 0)})
				}
				claim := &claims[positions[key]]
				claim.Hosts = append(claim.Hosts, host)
			}
		}
	}
	return claims
}

// claimBook finds the claims of one route that cover a selector.
type claimBook map[place][]*Claim

type place struct {
	host, path string
}

func newClaimBook(claims []Claim) claimBook {
	book := claimBook{}
	for i := range claims {
		for s := range claims[i].Selectors() {
			at := place{s.Host, strings.TrimSuffix(s.Path, "/")}
			book[at] = append(book[at], &claims[i])
		}
	}
	return book
}

// since returns the date of the earliest claim that covers s. A claim on any host covers nothing.
func (b claimBook) since(s Selector) time.Time {
	earliest := unrecorded
	for host, more := s.Host, true; more; {
		for path := strings.TrimSuffix(s.Path, "/"); ; path = path[:max(strings.LastIndexByte(path, '/'), 0)] {
			for _, claim := range b[place{host, path}] {
				if claim.Since.Before(earliest) && headersCover(claim.Headers, s.Headers) {
					earliest = claim.Since
				}
			}
			if path == "" {
				break
			}
		}
		_, host, more = strings.Cut(strings.TrimPrefix(host, "*."), ".")
		host = "*." + host
	}
	return earliest
}
