// Package e2e tests rouse, installed from its chart, on a real cluster with KEDA.
// The tests have the build tag e2e; README.md says how to run them.
package e2e
