package manifest

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// document is the text between two "---" lines, and what was found in it.
type document struct {
	file        string
	linesBefore int
	text        []byte
	tree        *yaml.Node

	objects  []object
	problems []Problem
}

// object is one Kubernetes object, and where it is written.
type object struct {
	*unstructured.Unstructured

	document *document
	// path leads from the document to the object, as "items[2]." does in a list.
	path string
}

// fault records a problem at a line of the document; 0 means that the line is not known.
func (d *document) fault(line int, message string) {
	d.problems = append(d.problems, Problem{File: d.file, Line: d.linesBefore + max(line, 1), Message: message})
}

// syntaxTree parses the text again, this time for positions, which only problems need.
func (d *document) syntaxTree() *yaml.Node {
	if d.tree == nil {
		d.tree = &yaml.Node{Line: 1}
		var root yaml.Node
		if yaml.Unmarshal(d.text, &root) == nil && len(root.Content) > 0 {
			d.tree = root.Content[0]
		}
	}
	return d.tree
}

func (o object) problem(field, message string) Problem {
	name := o.GetName()
	if name != "" && o.GetNamespace() != "" {
		name = o.GetNamespace() + "/" + name
	}
	return Problem{
		File: o.document.file, Line: o.line(field),
		Object: strings.TrimSpace(o.GetKind() + " " + name), Field: field, Message: message,
	}
}

// line returns the line of a field, or of as much of its path as is written.
func (o object) line(field string) int {
	node := o.document.syntaxTree()
	line := node.Line
	for step := range strings.FieldsFuncSeq(o.path+field, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		name, value := child(node, step)
		if value == nil {
			break
		}
		node, line = value, name.Line
	}
	return o.document.linesBefore + line
}

func child(node *yaml.Node, step string) (name, value *yaml.Node) {
	if i, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && 0 <= i && i < len(node.Content) {
		return node.Content[i], node.Content[i]
	}
	if node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == step {
				return pair[0], pair[1]
			}
		}
	}
	return nil, nil
}

// repeatedKey finds a key that a map has twice, unless both have the same plain value.
func repeatedKey(node *yaml.Node) (first, again *yaml.Node) {
	if node.Kind == yaml.MappingNode {
		seen := map[string][]*yaml.Node{}
		for pair := range slices.Chunk(node.Content, 2) {
			key, value := pair[0], pair[1]
			if earlier := seen[key.Value]; earlier != nil && key.Value != "<<" && (value.Kind != yaml.ScalarNode || value.Value != earlier[1].Value) {
				return earlier[0], key
			}
			seen[key.Value] = pair
		}
	}
	for _, inner := range node.Content {
		if first, again := repeatedKey(inner); again != nil {
			return first, again
		}
	}
	return nil, nil
}
