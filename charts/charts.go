// Package charts holds the Helm chart's tests and generates what derives from its values.
package charts

//go:generate ../tools/run values rouse/values.yaml rouse/files/defaults.yaml ../docs/reference/helm-values.md
