//go:build go1.27

package proxy

import "net/http"

// liftFieldCount leaves a head bounded by its size alone, as in the relay. net/http would refuse one of over 500 fields.
func liftFieldCount(server *http.Server) { server.MaxHeaderValueCount = server.MaxHeaderBytes }
