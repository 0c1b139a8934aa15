package route

import "time"

// The size limits of one route. Past one, the route has a problem that names it.
const (
	// MaxMatches bounds the pairs of a host and a path, summed over all rules, static ones included.
	MaxMatches = 20_000
	// MaxHeaderMatches bounds the headers of one rule.
	MaxHeaderMatches = 32
	// MaxHostLength is the length of the longest DNS name.
	MaxHostLength = 253
	// MaxPathLength bounds a path prefix, in bytes.
	MaxPathLength = 1024
	// MaxRateWindow bounds the time over which a request rate is averaged.
	MaxRateWindow = 7 * 24 * time.Hour
)
