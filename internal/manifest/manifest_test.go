package manifest_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"rouse.example/rouse/internal/manifest"
	"rouse.example/rouse/internal/route"
)

func read(tb testing.TB, text string) *manifest.Set {
	tb.Helper()
	set, err := manifest.Read([]string{"-"}, strings.NewReader(text), "")
	require.NoError(tb, err)
	return set
}

func samples(tb testing.TB) map[string]string {
	tb.Helper()
	files, err := filepath.Glob("testdata/*.yaml")
	require.NoError(tb, err)
	require.NotEmpty(tb, files)
	texts := map[string]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(tb, err)
		texts[file] = string(text)
	}
	return texts
}

func TestSamplesGiveTheResultOnTheirExpectLine(t *testing.T) {
	expectation := regexp.MustCompile(`(?m)^# expect: (?:ok|error mentioning (\w+))$`)
	for file, text := range samples(t) {
		expected := expectation.FindStringSubmatch(text)
		require.NotNil(t, expected, file)
		set := read(t, text)
		if word := expected[1]; word != "" {
			assert.ErrorContains(t, set.Err(), word, file)
			continue
		}
		assert.Empty(t, set.Problems, file)
		assert.Len(t, set.Routes, 1, file)
	}
}

const shop = `apiVersion: http.keda.sh/v1alpha1
kind: HTTPScaledObject
metadata:
  name: shop
spec:
  hosts:
    - shop.example.com
  scaleTargetRef:
    name: shop
    service: shop
    port: 80
`

const service = "apiVersion: v1\nkind: Service\nmetadata:\n  name: shop\n"

func edit(old, replacement string) string { return strings.Replace(shop, old, replacement, 1) }

func TestEveryWayOfSavingGivesTheSameRoute(t *testing.T) {
	asJSON, err := yaml.YAMLToJSON([]byte(shop))
	require.NoError(t, err)
	json, both := string(asJSON), service+"---\n"+shop
	_, afterKind, _ := strings.Cut(json, `"metadata"`)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(both)
	require.NoError(t, err)
	want := read(t, shop).Routes
	require.Len(t, want, 1)
	assert.Equal(t, route.Key{Namespace: "default", Name: "shop"}, want[0].Key)

	for name, text := range map[string]string{
		"CRLF":                 strings.ReplaceAll(both, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(both, "\n", "\r"),
		"byte order mark":      "\ufeff" + both,
		"UTF-16":               utf16,
		"no last line end":     strings.TrimSpace(shop),
		"empty documents":      "---\n--- # one\n# two\n---\n" + shop + "...\n---\n",
		"JSON":                 json,
		"JSON with tabs":       strings.ReplaceAll(json, "{", "{\n\t"),
		"JSON stream":          `{"apiVersion":"v1","kind":"Service"}` + json,
		"flow style":           strings.ReplaceAll(strings.ReplaceAll(json, `"`, ""), ":", ": "),
		"list":                 `{"apiVersion":"v1","kind":"List","items":[` + json + `]}`,
		"typed list":           `{"apiVersion":"http.keda.sh/v1alpha1","kind":"HTTPScaledObjectList","items":[{"metadata"` + afterKind + `]}`,
		"after an empty list":  "{apiVersion: v1, kind: List, items: null}\n---\n" + shop,
		"keys with no value":   edit("spec:", "  labels:\n  creationTimestamp: null\nstatus:\nspec:\n  replicas:"),
		"merge key":            edit("    port: 80", "    <<: {port: 1}\n    port: 80"),
		"same key, same value": edit("  name: shop", "  name: shop\n  name: shop"),
		"twice":                shop + "---\n" + shop,
		"whole float":          edit("80", "80.0"),
	} {
		set := read(t, text)
		assert.Empty(t, set.Problems, name)
		assert.Equal(t, want, set.Routes, name)
	}
}

func TestProblemNamesThePlaceAndTheFix(t *testing.T) {
	const object = "HTTPScaledObject default/shop: "
	tests := map[string]string{
		edit("hosts", "hostss"):                                   ":6: " + object + "spec.hostss: unknown field: did you mean hosts?",
		edit("scaleTargetRef", "scaletargetref"):                  ":8: " + object + "spec.scaletargetref: unknown field: did you mean scaleTargetRef?",
		shop + "  cooldownPeriod: 5":                              ":12: " + object + "spec.cooldownPeriod: unknown field: did you mean scaledownPeriod?",
		shop + "    replicas: {max: 1}":                           ":12: " + object + "spec.scaleTargetRef.replicas: unknown field: did you mean spec.replicas or",
		shop + "waitingPage: true":                                ":12: " + object + "waitingPage: unknown field: did you mean spec.waitingPage?",
		edit("hosts", "h\u043ests"):                               `spec.h\u043ests: unknown field: did you mean hosts?`,
		service + "---\n\n" + edit("80", `"80"`):                  ":17: " + object + `spec.scaleTargetRef.port: must be a whole number, not the string "80": remove the quotes`,
		edit("\n    - shop", " shop"):                             "spec.hosts: must be a list, not the string \"shop.example.com\": start each item with a dash",
		edit("    service: shop\n", ""):                           ":8: " + object + "spec.scaleTargetRef.service: is required",
		shop + "  headers: [{name: Beta, value: yes}]":            "spec.headers[0].value: must be a string, not true: put it in quotes",
		shop + "  timeouts: {conditionWait: 30}":                  "give it a unit, as in 30s",
		shop + "  scaledownPeriod: 5m":                            `must be a whole number, not the string "5m". Seconds without a request`,
		edit("- shop", "- a.test\n    - https://shop"):            ":8: " + object + "spec.hosts[1]: ",
		edit("v1alpha1", "v1beta1"):                               `apiVersion: must be http.keda.sh/v1alpha1, not "http.keda.sh/v1beta1"`,
		edit("http.keda.sh", "keda.sh"):                           "apiVersion: must be http.keda.sh/v1alpha1",
		edit("HTTPScaled", "HttpScaled"):                          "kind: must be HTTPScaledObject or InterceptorRoute",
		edit("kind: HTTPScaledObject\n", ""):                      "kind: is required",
		edit("name: shop", "name: Shop"):                          "metadata.name: Invalid value",
		edit("name: shop", "name: shop\n  label: {}"):             ":5: HTTPScaledObject shop: metadata.label: unknown field",
		edit("spec:", "  annotations: {a: true}\nspec:"):          "metadata.annotations: has a bool where a string must be: put it in quotes",
		edit("spec:", "  creationTimestamp: yesterday\nspec:"):    `"yesterday" is not a time`,
		shop + service:                                            `:12: "apiVersion" is already set on line 1: remove one, or put --- between two objects`,
		service + "---\n" + edit("    port", "\tport"):            ":16: not valid YAML or JSON: found a tab character that violates indentation: indent with spaces",
		edit("shop.example", "*.example"):                         "put quotes around a value that starts with *",
		edit("kind: ", "kind:\u00a0"):                             "no-break spaces",
		"```yaml\n" + shop:                                        "remove the Markdown fence",
		"# caf\xe9\n" + shop:                                      "save the file as UTF-8",
		"{{- if .Values.enabled }}\n" + shop:                      "render the template first",
		"just some text":                                          "this is not a Kubernetes object",
		shop + "--- text":                                         "put --- on a line of its own",
		"a: &a [x, x, x, x, x, x, x, x]\n" + aliasBomb("abcdefg"): "excessive aliasing",
	}
	for text, want := range tests {
		var got []string
		for _, problem := range read(t, text).Problems {
			got = append(got, problem.String())
		}
		if assert.NotEmpty(t, got, want) {
			assert.Contains(t, got[len(got)-1], want)
			assert.Len(t, got, 1, "one mistake is one problem")
		}
	}
}

func aliasBomb(names string) string {
	var text strings.Builder
	for i := 1; i < len(names); i++ {
		text.WriteString(names[i:i+1] + ": &" + names[i:i+1] + " [" + strings.Repeat("*"+names[i-1:i]+",", 9) + "]\n")
	}
	return text.String()
}

func TestOneBadObjectLeavesTheOthers(t *testing.T) {
	set := read(t, ": [\n---\n"+edit("name: shop", "name: bad")+"  nonsense: 1\n---\n"+shop)
	assert.Len(t, set.Problems, 2)
	require.Len(t, set.Routes, 1)
	assert.Equal(t, "shop", set.Routes[0].Key.Name)
}

func TestWarningsAreNoError(t *testing.T) {
	set := read(t, shop+"---\n"+shop+"  dependsOn: [{name: elsewhere}]")
	require.NoError(t, set.Err())
	require.Len(t, set.Problems, 1)
	assert.Contains(t, set.Problems[0].String(), ":16: warning: HTTPScaledObject default/shop: metadata.name: replaces the object of the same name at <stdin>:1")

	_, problems := set.Compile(route.Options{})
	require.Len(t, problems, 1)
	assert.Contains(t, problems[0].String(), ":24: warning: HTTPScaledObject default/shop: spec.dependsOn[0].name")
}

func TestOnlyLabelledConfigMapsAreKept(t *testing.T) {
	set := read(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: pages, labels: {http.keda.sh/response-body: "true"}}, data: {a: b}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: private}, data: {a: b}}`)
	assert.Equal(t, map[route.Key]map[string]string{{Namespace: "default", Name: "pages"}: {"a": "b"}}, set.ConfigMaps)
}

func TestFolders(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"b.YML", "a.json", "notes.txt", ".a.yaml", "sub/c.yaml", ".git/d.yaml", "empty/.keep"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), nil, 0o600))
	}
	t.Chdir(root)
	files, err := manifest.Files([]string{"."}, false)
	require.NoError(t, err)
	assert.Equal(t, []string{"a.json", "b.YML"}, files)
	files, err = manifest.Files([]string{".", "notes.txt"}, true)
	require.NoError(t, err)
	assert.Equal(t, []string{"a.json", "b.YML", "sub/c.yaml", "notes.txt"}, files)

	for path, want := range map[string]string{"empty": "has no .yaml", "missing.yaml": "no such file", ".": "holds no objects", "https://a.test/a.yaml": "is a URL"} {
		_, err := manifest.Read([]string{path}, nil, "")
		assert.ErrorContains(t, err, want)
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range samples(f) {
		f.Add(text)
	}
	f.Add(shop + service)
	f.Fuzz(func(t *testing.T, text string) {
		set, err := manifest.Read([]string{"-"}, strings.NewReader(text), "")
		if err != nil {
			return
		}
		_, between := set.Compile(route.Options{})
		for _, problem := range append(between, set.Problems...) {
			require.NotEmpty(t, problem.File)
			require.NotEmpty(t, problem.Message)
		}
	})
}
