//go:build !go1.27

package proxy

import "net/http"

// liftFieldCount has nothing to do: this net/http does not count fields.
func liftFieldCount(*http.Server) {}
