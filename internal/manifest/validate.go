package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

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
	meta := new(metav1.ObjectMeta)
	text, _ := json.Marshal(o.Object["metadata"]) // it was decoded from JSON
	unknown, err := kjson.UnmarshalStrict(text, meta)
	switch {
	case err != nil:
		field, message := metadataFault(err)
		report(field, "%s", message)
		return
	case meta.Name == "":
		report("metadata.name", "is required")
		return
	}
	for _, err := range unknown {
		if field, ok := errors.AsType[kjson.FieldError](err); ok {
			report("metadata."+field.FieldPath(), "unknown field: check its spelling and its indentation")
		}
	}
	o.SetNamespace(namespace)
	meta.Namespace = namespace
	for _, fault := range validation.ValidateObjectMeta(meta, true, validation.NameIsDNSSubdomain, field.NewPath("metadata")) {
		// The library's messages end in examples and a regular expression.
		message, _, _ := strings.Cut(fault.ErrorBody(), " (e.g.")
		report(fault.Field, "%s", message)
	}
}

// typeMismatch takes apart the JSON decoder's error, whose type Kubernetes keeps internal.
var typeMismatch = regexp.MustCompile(`cannot unmarshal (\w+).* ObjectMeta\.(\S+) of type (\S+)`)

func metadataFault(err error) (field, message string) {
	if parse, ok := errors.AsType[*time.ParseError](err); ok {
		return "metadata", fmt.Sprintf("%q is not a time such as 2026-03-02T09:00:00Z: remove that field, which the API server sets", parse.Value)
	}
	match := typeMismatch.FindStringSubmatch(err.Error())
	switch {
	case match == nil:
		return "metadata", "must be a map of fields, such as name and namespace"
	case match[3] == "string":
		return "metadata." + match[2], "has a " + match[1] + " where a string must be: put it in quotes"
	}
	return "metadata." + match[2], "must be of type " + match[3] + ", not " + match[1]
}
