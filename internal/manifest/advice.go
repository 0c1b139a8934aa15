package manifest

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// otherNames maps the names that KEDA, the HPA and the other kind use to the fields that mean the same here.
var otherNames = map[string]string{
	"cooldownPeriod": "scaledownPeriod", "minReplicaCount": "min", "minReplicas": "min", "maxReplicaCount": "max", "maxReplicas": "max",
	"conditionWait": "readiness", "readiness": "conditionWait", "pathPrefixes": "paths", "paths": "pathPrefixes", "path": "pathPrefixes",
	"scaleTargetRef": "target", "target": "scaleTargetRef",
}

// adviseOnField says what to do about an unknown field of parent. It also returns the sibling that was probably meant, if any.
func adviseOnField(name string, parent, root *schema) (sibling, advice string) {
	siblings := slices.Sorted(maps.Keys(parent.Properties))
	if slices.Contains(siblings, otherNames[name]) {
		return otherNames[name], "did you mean " + otherNames[name] + "?"
	}
	if sibling = closest(name, siblings); sibling != "" {
		return sibling, "did you mean " + sibling + "?"
	}
	spec := root.Properties["spec"]
	for _, candidate := range []string{name, otherNames[name]} {
		if places := placesOf(candidate, "spec", &spec); len(places) > 0 && len(places) <= 3 {
			return "", "did you mean " + strings.Join(places, " or ") + "?"
		}
	}
	return "", "the fields here are " + strings.Join(siblings, ", ")
}

// closest returns the candidate that is within a typo or two of name, ignoring case.
func closest(name string, candidates []string) string {
	const longestField = 64
	if len(name) > longestField {
		return ""
	}
	best, least := "", min(2, len(name)/3)+1
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance < least {
			best, least = candidate, distance
		}
	}
	return best
}

// placesOf returns the paths of all fields with this name, for one that is indented wrongly.
func placesOf(name, path string, s *schema) []string {
	if s.Items != nil {
		return placesOf(name, path+"[]", s.Items.Schema)
	}
	var places []string
	for _, field := range slices.Sorted(maps.Keys(s.Properties)) {
		property := s.Properties[field]
		if field == name {
			places = append(places, join(path, field))
		}
		places = append(places, placesOf(name, join(path, field), &property)...)
	}
	return places
}
