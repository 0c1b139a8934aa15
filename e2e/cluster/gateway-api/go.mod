module rouse.example/rouse/e2e/cluster/gateway-api

go 1.26.0

// The version that the tests' Traefik is built with. Only its CRDs are used, so `go mod tidy` would drop it.
require sigs.k8s.io/gateway-api v1.5.1
