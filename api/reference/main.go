// Command reference writes a page for each resource kind, from its CRD, into the folder that it is given.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"rouse.example/rouse/api"
)

type schema = apiextensionsv1.JSONSchemaProps

const preamble = `<!-- Generated from the types in api/ by make generate. -->

# %s

%s

API version ` + "`%s`" + `, namespaced, resource names %s. [Routing](../routing.md) explains how requests are
matched, and [Troubleshooting](../troubleshooting.md) lists the reasons of the conditions. A required field is
required only if its parent is set.
`

func main() {
	for _, crd := range api.CRDs() {
		if err := os.WriteFile(filepath.Join(os.Args[1], crd.Spec.Names.Singular+".md"), []byte(page(crd)), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

func page(crd *apiextensionsv1.CustomResourceDefinition) string {
	version, names := crd.Spec.Versions[0], crd.Spec.Names
	root := version.Schema.OpenAPIV3Schema
	var text strings.Builder
	fmt.Fprintf(&text, preamble, names.Kind, root.Description, crd.Spec.Group+"/"+version.Name, code(append([]string{names.Plural}, names.ShortNames...)))
	for _, part := range []string{"spec", "status"} {
		fields := root.Properties[part]
		fmt.Fprintf(&text, "\n## %s\n\n%s\n\n| Field | Type | Default | Description |\n|---|---|---|---|\n", part, describe(&fields))
		writeRows(&text, "", &fields)
	}
	return text.String()
}

// foreign are the fields whose types Kubernetes itself documents.
var foreign = []string{"conditions"}

func writeRows(text *strings.Builder, prefix string, parent *schema) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field, path := parent.Properties[name], prefix+name
		fallback := ""
		if field.Default != nil {
			fallback = code([]string{strings.Trim(string(field.Default.Raw), `"`)})
		} else if slices.Contains(parent.Required, name) {
			fallback = "required"
		}
		fmt.Fprintf(text, "| `%s` | %s | %s | %s |\n", path, typeOf(&field), fallback, describe(&field))
		switch {
		case slices.Contains(foreign, path):
		case field.Items != nil:
			writeRows(text, path+"[].", field.Items.Schema)
		default:
			writeRows(text, path+".", &field)
		}
	}
}

func isDuration(s *schema) bool { return s.Type == "string" && len(s.XValidations) > 0 }

func typeOf(s *schema) string {
	switch {
	case isDuration(s):
		return "duration"
	case s.Enum != nil:
		var choices []string
		for _, choice := range s.Enum {
			choices = append(choices, strings.Trim(string(choice.Raw), `"`))
		}
		return code(choices)
	case s.Items != nil && s.MaxItems != nil:
		return fmt.Sprintf("list of up to %d %ss", *s.MaxItems, s.Items.Schema.Type)
	case s.Items != nil:
		return "list of " + s.Items.Schema.Type + "s"
	case s.AdditionalProperties != nil:
		return "map of strings"
	case s.Minimum != nil && s.Maximum != nil:
		return fmt.Sprintf("integer, %.0f to %.0f", *s.Minimum, *s.Maximum)
	case s.Minimum != nil:
		return fmt.Sprintf("integer, at least %.0f", *s.Minimum)
	case s.MaxLength != nil:
		return fmt.Sprintf("string of up to %d characters", *s.MaxLength)
	}
	return s.Type
}

func describe(s *schema) string {
	words := strings.Fields(s.Description)
	for _, rule := range s.XValidations {
		if !isDuration(s) {
			words = append(words, "Rule: "+rule.Message+".")
		}
	}
	return strings.ReplaceAll(strings.Join(words, " "), "*", `\*`)
}

func code(words []string) string { return "`" + strings.Join(words, "`, `") + "`" }
