package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type schema = apiextensionsv1.JSONSchemaProps

type reporter func(field, format string, args ...any)

// schemaCheck holds a value against a CRD's schema, and words each fault with its fix.
//
// The API server's validator is not used: linking it and CEL would cost every
// pod some 9 MiB. The route package enforces the CEL rules, as it must for
// objects stored under a laxer CRD, and a test holds both to that validator.
type schemaCheck struct {
	root   *schema
	report reporter
}

func (c schemaCheck) value(path string, value any, s *schema) {
	switch value := value.(type) {
	case map[string]any:
		if s.Type == "object" {
			c.object(path, value, s)
			return
		}
	case []any:
		if s.Type == "array" {
			c.list(path, value, s)
			return
		}
	case string:
		if s.Type == "string" {
			c.text(path, value, s)
			return
		}
	case int64:
		if s.Type == "integer" {
			c.number(path, value, s)
			return
		}
	case bool:
		if s.Type == "boolean" {
			return
		}
	}
	c.report(path, "%s", wrongType(value, s))
}

func (c schemaCheck) object(path string, fields map[string]any, s *schema) {
	// The API server drops nulls, which is what a key with nothing after it is.
	maps.DeleteFunc(fields, func(name string, value any) bool {
		_, known := s.Properties[name]
		return value == nil && (known || s.AdditionalProperties != nil)
	})
	var meant []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if property, known := s.Properties[name]; known {
			c.value(join(path, name), fields[name], &property)
		} else if s.AdditionalProperties != nil {
			c.value(path+"["+name+"]", fields[name], s.AdditionalProperties.Schema)
		} else {
			similar, advice := adviseOnField(name, s, c.root)
			meant = append(meant, similar)
			c.report(join(path, visible(name)), "unknown field: %s", advice)
		}
	}
	for _, name := range s.Required {
		if _, set := fields[name]; !set && !slices.Contains(meant, name) {
			c.report(join(path, name), "is required. %s", s.Properties[name].Description)
		}
	}
}

func join(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

// visible spells out the characters of a name that look like others, or like nothing.
func visible(name string) string { return strings.Trim(strconv.QuoteToASCII(name), `"`) }

func (c schemaCheck) list(path string, items []any, s *schema) {
	if s.MinItems != nil && int64(len(items)) < *s.MinItems {
		c.report(path, "needs at least %d item", *s.MinItems)
	}
	if s.MaxItems != nil && int64(len(items)) > *s.MaxItems {
		c.report(path, "has %d items, and the limit is %d", len(items), *s.MaxItems)
	}
	seen := map[string]bool{}
	for i, item := range items {
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		c.value(itemPath, item, s.Items.Schema)
		if s.XListType == nil || *s.XListType == "atomic" {
			continue
		}
		if fields, ok := item.(map[string]any); ok && len(s.XListMapKeys) > 0 {
			item = fields[s.XListMapKeys[0]]
		}
		if key, ok := item.(string); ok {
			if seen[key] {
				c.report(itemPath, "%q is in the list twice: remove one", key)
			}
			seen[key] = true
		}
	}
}

func (c schemaCheck) text(path, value string, s *schema) {
	var choices []string
	for _, choice := range s.Enum {
		choices = append(choices, strings.Trim(string(choice.Raw), `"`))
	}
	switch length := int64(utf8.RuneCountInString(value)); {
	case choices != nil && !slices.Contains(choices, value):
		c.report(path, "must be %s, not %q", strings.Join(choices, " or "), value)
	case s.MinLength != nil && length < *s.MinLength:
		c.report(path, "must not be empty")
	case s.MaxLength != nil && length > *s.MaxLength:
		c.report(path, "has %d characters, and the limit is %d", length, *s.MaxLength)
	}
}

func (c schemaCheck) number(path string, value int64, s *schema) {
	switch {
	case s.Minimum != nil && float64(value) < *s.Minimum:
		c.report(path, "must be at least %.0f, not %d", *s.Minimum, value)
	case s.Maximum != nil && float64(value) > *s.Maximum:
		c.report(path, "must be at most %.0f, not %d", *s.Maximum, value)
	case s.Format == "int32" && (value > math.MaxInt32 || value < math.MinInt32):
		c.report(path, "%d does not fit in 32 bits", value)
	}
}

var typeNames = map[string]string{
	"object": "a map of fields", "array": "a list", "string": "a string", "integer": "a whole number", "boolean": "true or false",
	"": "a number or a string",
}

func wrongType(value any, s *schema) string {
	var found, fix string
	switch value := value.(type) {
	case nil:
		return "is empty: give it a value, or remove it"
	case map[string]any:
		found = "a map of fields"
	case []any:
		found = "a list"
	case string:
		found = fmt.Sprintf("the string %.60q", value)
		if _, err := strconv.Atoi(value); s.Type == "integer" && err == nil || s.Type == "boolean" && (value == "true" || value == "false") {
			fix = "remove the quotes"
		}
	default:
		text, _ := json.Marshal(value)
		found = string(text)
		if s.Type == "string" {
			fix = "put it in quotes"
		}
		if isDuration(s) {
			fix = "give it a unit, as in " + found + "s"
		}
	}
	if s.Type == "array" {
		fix = "start each item with a dash"
	}
	if s.Type == "object" && len(s.Properties) > 0 {
		fix = "its fields are " + strings.Join(slices.Sorted(maps.Keys(s.Properties)), ", ")
	}
	message := fmt.Sprintf("must be %s, not %s", typeNames[s.Type], found)
	if fix == "" {
		return strings.TrimSpace(message + ". " + s.Description)
	}
	return message + ": " + fix
}

func isDuration(s *schema) bool {
	return slices.ContainsFunc(s.XValidations, func(rule apiextensionsv1.ValidationRule) bool { return strings.Contains(rule.Message, "duration") })
}
