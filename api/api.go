// Package api holds the resource kinds of the group http.keda.sh, one version
// in each subpackage, and the definitions that are generated from them.
//
// A CEL rule that the KEDA HTTP add-on lacks lets a stored value stand, by
// oldSelf. Before Kubernetes 1.33 it would otherwise block updates of the status.
package api

import (
	"embed"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:generate ../tools/run controller-gen object crd paths=./v1alpha1 paths=./v1beta1 output:crd:dir=crds
//go:generate cp -R crds ../charts/rouse/files/
//go:generate go run ./reference ../docs/reference

//go:embed crds/*.yaml
var files embed.FS

// CRDs returns the definitions of HTTPScaledObject and InterceptorRoute, each
// with one version. They are shared, so the caller must not change them.
var CRDs = sync.OnceValue(func() []*apiextensionsv1.CustomResourceDefinition {
	return []*apiextensionsv1.CustomResourceDefinition{definition("httpscaledobjects"), definition("interceptorroutes")}
})

func definition(plural string) *apiextensionsv1.CustomResourceDefinition {
	var crd apiextensionsv1.CustomResourceDefinition
	text, err := files.ReadFile("crds/http.keda.sh_" + plural + ".yaml")
	if err == nil {
		err = yaml.Unmarshal(text, &crd)
	}
	if err != nil {
		panic(err) // The file is generated and embedded.
	}
	return &crd
}
