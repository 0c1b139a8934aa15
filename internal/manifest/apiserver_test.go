package manifest_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"rouse.example/rouse/api"
)

// apiServer judges objects with the API server's own code, and returns its reasons to refuse one.
func apiServer(t *testing.T, crd *apiextensionsv1.CustomResourceDefinition) (*schema.Structural, func(map[string]any) []string) {
	t.Helper()
	var props apiextensions.JSONSchemaProps
	require.NoError(t, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil))
	structural, err := schema.NewStructural(&props)
	require.NoError(t, err)
	validator, _, err := validation.NewSchemaValidator(&props)
	require.NoError(t, err)
	rules := cel.NewValidator(structural, true, celconfig.PerCallLimit)

	return structural, func(object map[string]any) []string {
		object = runtime.DeepCopyJSON(object)
		refusals := pruning.PruneWithOptions(object, structural, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
		defaulting.PruneNonNullableNullsWithoutDefaults(object, structural)
		defaulting.Default(object, structural)
		errs := slices.Concat(validation.ValidateCustomResource(nil, object, validator), listtype.ValidateListSetsAndMaps(nil, structural, object))
		if len(errs) == 0 {
			errs, _ = rules.Validate(t.Context(), nil, structural, object, nil, celconfig.RuntimeCELCostBudget)
		}
		for _, err := range errs {
			refusals = append(refusals, err.Error())
		}
		return refusals
	}
}

// mutate changes one place of a value at a time, calling try for each change. It draws new fields from the schema.
func mutate(value any, s *schema.Structural, set func(any), try func()) {
	wrong := []any{nil, "", "x", "30", "-1s", "1.5h", strings.Repeat("x", 300), true, 0.5, []any{}, map[string]any{}}
	for _, n := range []int64{-1, 0, 1, 101, 600, 65536, 1 << 31} {
		wrong = append(wrong, n)
	}
	if items, ok := value.([]any); ok {
		wrong = append(wrong, slices.Repeat(items, 2))
	}
	for _, replacement := range wrong {
		set(replacement)
		try()
	}
	set(value)
	switch value := value.(type) {
	case []any:
		for i := range value {
			mutate(value[i], s.Items, func(v any) { value[i] = v }, try)
		}
	case map[string]any:
		names := slices.Concat(slices.Collect(maps.Keys(value)), slices.Collect(maps.Keys(s.Properties)), []string{"unknown"})
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			before, present := value[name]
			property := s.Properties[name]
			mutate(before, &property, func(v any) { value[name] = v }, try)
			delete(value, name)
			if try(); present {
				value[name] = before
			}
		}
	}
}

func ruleMessages(s *schema.Structural) []string {
	var messages []string
	for _, rule := range s.XValidations {
		messages = append(messages, rule.Message)
	}
	for _, property := range s.Properties {
		messages = append(messages, ruleMessages(&property)...)
	}
	if s.Items != nil {
		messages = append(messages, ruleMessages(s.Items)...)
	}
	return messages
}

func TestWhateverTheAPIServerRefusesIsAProblem(t *testing.T) {
	for _, crd := range api.CRDs() {
		t.Run(crd.Spec.Names.Kind, func(t *testing.T) {
			t.Parallel()
			structural, refusals := apiServer(t, crd)
			text, err := os.ReadFile("testdata/every-field-" + crd.Spec.Names.Singular + ".yaml")
			require.NoError(t, err)
			var object map[string]any
			require.NoError(t, yaml.Unmarshal(text, &object))
			require.Empty(t, refusals(object))

			var all strings.Builder
			try := func() {
				refused := refusals(object)
				if len(refused) == 0 {
					return
				}
				all.WriteString(strings.Join(refused, "\n"))
				text, err := json.Marshal(object)
				require.NoError(t, err)
				assert.Error(t, read(t, string(text)).Err(), "%q", refused)
			}
			spec := structural.Properties["spec"]
			mutate(object["spec"], &spec, func(v any) { object["spec"] = v }, try)
			for _, message := range ruleMessages(&spec) {
				assert.Positive(t, strings.Count(all.String(), message), "no change broke the rule %q", message)
			}
		})
	}
}

// Before Kubernetes 1.33, an update of the status runs every rule on the whole object, with no ratcheting.
func TestRulesLetStoredValuesStand(t *testing.T) {
	structural, _ := apiServer(t, api.CRDs()[0])
	rules := cel.NewValidator(structural, true, celconfig.PerCallLimit)
	var stored map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(`spec: {host: a, hosts: [b], replicas: {min: 6, max: 2}, timeouts: {conditionWait: "30"},
  scaleTargetRef: {name: a, deployment: a, service: a, port: 80}}`), &stored))

	created, _ := rules.Validate(t.Context(), nil, structural, stored, nil, celconfig.RuntimeCELCostBudget)
	assert.Len(t, created, 4)
	updated, _ := rules.Validate(t.Context(), nil, structural, stored, stored, celconfig.RuntimeCELCostBudget)
	assert.Empty(t, updated)
}
