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
	var claims []Claim
	if status.ObservedGeneration == 0 && len(status.Claims) == 0 {
		for _, rule := range r.Rules {
			claims = append(claims, Claim{Rule: rule, Since: r.Created})
		}
		return claims
	}
	selectors := 0
	for _, recorded := range status.Claims {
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

// RecordClaims returns the claims to write to the route's status. What a
// recorded claim covers keeps its date, and the rest is claimed now. Once
// written, the result stays the same until the rules change.
func (r *Route) RecordClaims(now time.Time) []v1beta1.Claim {
	type group struct {
		since int64
		paths string
	}
	book := newClaimBook(r)
	var claims []v1beta1.Claim
	for _, rule := range r.Rules {
		var headers []v1beta1.HeaderMatch
		for _, header := range rule.Headers {
			headers = append(headers, v1beta1.HeaderMatch(header))
		}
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
type claimBook struct {
	route  *Route
	claims map[place][]*Claim
}

type place struct {
	host, path string
}

func newClaimBook(r *Route) claimBook {
	book := claimBook{route: r, claims: map[place][]*Claim{}}
	for i := range r.Claims {
		for s := range r.Claims[i].Selectors() {
			at := place{s.Host, strings.TrimSuffix(s.Path, "/")}
			book.claims[at] = append(book.claims[at], &r.Claims[i])
		}
	}
	return book
}

// since returns the date of the earliest claim that covers s. A claim on any host covers nothing.
func (b claimBook) since(s Selector) time.Time {
	earliest := unrecorded
	for host, more := s.Host, true; more; {
		for path := strings.TrimSuffix(s.Path, "/"); ; path = path[:max(strings.LastIndexByte(path, '/'), 0)] {
			for _, claim := range b.claims[place{host, path}] {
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
