// Command values writes what derives from the chart's values.yaml: the reference page, and a
// copy without comments that templates can read (Helm hides values.yaml itself from them).
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

const preamble = `<!-- Generated from charts/rouse/values.yaml by make generate. -->

# Helm values

[Installing](../install.md) shows the common choices. The keys are the KEDA HTTP add-on's wherever it has
one; [Migrating](../migration.md) lists those of its keys that have no effect.

| Key | Default | Meaning |
|---|---|---|
`

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: values VALUES.yaml DEFAULTS.yaml REFERENCE.md")
	}
	if err := generate(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal("values: ", err)
	}
}

func generate(valuesPath, defaultsPath, referencePath string) error {
	source, err := os.ReadFile(valuesPath)
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(source, &document); err != nil {
		return err
	}
	reference, defaults := bytes.NewBufferString(preamble), bytes.NewBufferString("# Generated from values.yaml by make generate.\n")
	if err := describe(reference, "", document.Content[0]); err != nil {
		return err
	}
	encoder := yaml.NewEncoder(defaults)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return err
	}
	if err := os.WriteFile(defaultsPath, defaults.Bytes(), 0o644); err != nil {
		return err
	}
	return os.WriteFile(referencePath, reference.Bytes(), 0o644)
}

// describe writes a row for each key that has a comment, and takes the comment off the key.
func describe(table *bytes.Buffer, prefix string, mapping *yaml.Node) error {
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		path := prefix + key.Value
		switch {
		case key.HeadComment != "":
			value.Style |= yaml.FlowStyle
			text, err := yaml.Marshal(value)
			if err != nil {
				return err
			}
			meaning := strings.ReplaceAll(strings.TrimPrefix(key.HeadComment, "# "), "\n# ", " ")
			fmt.Fprintf(table, "| `%s` | `%s` | %s |\n", path, bytes.TrimSpace(text), meaning)
			key.HeadComment = ""
		case value.Kind == yaml.MappingNode && len(value.Content) > 0:
			if err := describe(table, path+".", value); err != nil {
				return err
			}
		default:
			return fmt.Errorf("%s has no comment", path)
		}
	}
	return nil
}
