// Package api holds the resource kinds of the group http.keda.sh, one version
// in each subpackage, and the definitions that are generated from them.
package api

import "embed"

//go:generate ../tools/run controller-gen object crd paths=./v1alpha1 paths=./v1beta1 output:crd:dir=crds
//go:generate cp -R crds ../charts/rouse/files/

// CRDs holds one CustomResourceDefinition for each kind, as crds/*.yaml.
//
//go:embed crds/*.yaml
var CRDs embed.FS
