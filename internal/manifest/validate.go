package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"rouse.example/rouse/api"
	"rouse.example/rouse/api/v1beta1"
)

// validate reports whether an object is meant as one of rouse's, and what the
// API server would refuse in it. It gives the object its namespace.
func validate(o object, namespace string) (ours bool, problems []Problem) {
	crd, problems := definition(o)
	if crd == nil {
		return false, problems
	}
	report := func(field, format string, args ...any) {
		problems = append(problems, o.problem(field, fmt.Sprintf(format, args...)))
	}
	validateMetadata(o, namespace, report)

	// The API server ignores the status of what is applied.
	fields := maps.Clone(o.Object)
	delete(fields, "metadata")
	delete(fields, "status")
	root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
	schemaCheck{root: root, report: report}.value("", fields, root)
	return true, problems
}

// definition returns the CRD of an object. A near miss is a problem, so that a typo does not pass for another kind.
func definition(o object) (*apiextensionsv1.CustomResourceDefinition, []Problem) {
	var kinds []string
	for _, crd := range api.CRDs() {
		kind, apiVersion := crd.Spec.Names.Kind, crd.Spec.Group+"/"+crd.Spec.Versions[0].Name
		kinds = append(kinds, kind)
		switch {
		case o.GetKind() == kind && o.GetAPIVersion() == apiVersion:
			return crd, nil
		case o.GetKind() == kind:
			return nil, []Problem{o.problem("apiVersion", fmt.Sprintf("must be %s, not %q", apiVersion, o.GetAPIVersion()))}
		}
	}
	ourGroup := strings.HasPrefix(strings.ToLower(o.GetAPIVersion()), v1beta1.GroupVersion.Group+"/")
	if ourGroup || slices.ContainsFunc(kinds, func(kind string) bool { return strings.EqualFold(kind, strings.TrimSpace(o.GetKind())) }) {
		return nil, []Problem{o.problem("kind", fmt.Sprintf("must be %s, not %q", strings.Join(kinds, " or "), o.GetKind()))}
	}
	return nil, nil
}

func validateMetadata(o object, namespace string, report reporter) {
	meta, found, unknown, err := objectmeta.GetObjectMetaWithOptions(o.Object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	switch {
	case err != nil:
		report(metadataField(err), "has a value of the wrong type: names, labels and annotations are strings, so quote numbers, true and false")
		return
	case !found || meta == nil || meta.Name == "":
		report("metadata.name", "is required")
		return
	}
	for _, path := range unknown {
		report(path, "unknown field: check its spelling and its indentation")
	}
	o.SetNamespace(namespace)
	meta.Namespace = namespace
	for _, fault := range validation.ValidateObjectMeta(meta, true, validation.NameIsDNSSubdomain, field.NewPath("metadata")) {
		// The library's messages end in examples and a regular expression.
		message, _, _ := strings.Cut(fault.ErrorBody(), " (e.g.")
		report(fault.Field, "%s", message)
	}
}

// metadataField finds the field in an error of the JSON decoder.
func metadataField(err error) string {
	if _, rest, ok := strings.Cut(err.Error(), "ObjectMeta."); ok {
		name, _, _ := strings.Cut(rest, " ")
		return "metadata." + name
	}
	return "metadata"
}
