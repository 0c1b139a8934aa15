package route

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// withoutMistyped returns a copy of a stored value with null in place of each part that
// does not fit the Go type, and reports those parts. encoding/json would skip them too,
// but it names only the first, and leaves empty values that a rule reads as "any".
func (b *builder) withoutMistyped(field string, value any, t reflect.Type) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch value := value.(type) {
	case nil:
		return nil
	case string:
		if t.Kind() == reflect.String {
			return value
		}
	case []any:
		if t.Kind() == reflect.Slice {
			items := make([]any, len(value))
			for i, element := range value {
				if element == nil {
					b.mistype(item(field, i), t.Elem(), "null")
				}
				items[i] = b.withoutMistyped(item(field, i), element, t.Elem())
			}
			return items
		}
	case map[string]any:
		fields := maps.Clone(value)
		if t.Kind() == reflect.Map {
			for _, key := range slices.Sorted(maps.Keys(value)) {
				fields[key] = b.withoutMistyped(field+"["+key+"]", value[key], t.Elem())
			}
			return fields
		}
		if t.Kind() == reflect.Struct {
			for _, declared := range reflect.VisibleFields(t) {
				if name, _, _ := strings.Cut(declared.Tag.Get("json"), ","); name != "" && value[name] != nil {
					fields[name] = b.withoutMistyped(field+"."+name, value[name], declared.Type)
				}
			}
			return fields
		}
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](decode(value, reflect.New(t).Interface())); ok {
		b.mistype(field, t, mismatch.Value)
		return nil
	}
	return value
}

func (b *builder) mistype(field string, want reflect.Type, got string) {
	b.report(field, "must be %s, not %s", describeType(want), got)
	if b.mistyped == nil {
		b.mistyped, b.incomplete = map[string]bool{}, map[string]bool{}
	}
	b.mistyped[field] = true
	for ; field != ""; field = parent(field) {
		b.incomplete[field] = true
	}
}

// unread reports whether a field, or one that it is part of, has the wrong type.
func (b *builder) unread(field string) bool {
	for ; b.mistyped != nil && field != ""; field = parent(field) {
		if b.mistyped[field] {
			return true
		}
	}
	return false
}

func parent(field string) string { return field[:max(strings.LastIndexAny(field, ".["), 0)] }

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a map of fields"
	default:
		return "a whole number"
	}
}
