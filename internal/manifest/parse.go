package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"rouse.example/rouse/api/v1beta1"
)

// parse splits a file into documents with kubectl's own reader, and those into objects.
func parse(file string, text []byte) ([]object, []Problem) {
	var documents []*document
	var problems []Problem
	// A lone CR ends a line in YAML, but the reader would miss a separator after one.
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	reader := kubeyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(lines)))
	for linesBefore := 0; ; {
		part, err := reader.Read()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				problems = append(problems, Problem{File: file, Message: fmt.Sprintf("%v; put --- on a line of its own", err)})
			}
			break
		}
		documents = append(documents, &document{file: file, linesBefore: linesBefore, text: part})
		linesBefore += bytes.Count(part, []byte("\n")) + 1
	}

	// A goroutine for each document would spend a tenth of its time growing its stack.
	var group sync.WaitGroup
	for share := range slices.Chunk(documents, len(documents)/runtime.GOMAXPROCS(0)+1) {
		group.Go(func() {
			for _, d := range share {
				d.decode()
			}
		})
	}
	group.Wait()

	var objects []object
	for _, d := range documents {
		objects = append(objects, d.objects...)
		problems = append(problems, d.problems...)
	}
	return objects, problems
}

func (d *document) decode() {
	if !kubeyaml.IsJSONBuffer(d.text) {
		if converted, err := yaml.YAMLToJSONStrict(d.text); err == nil {
			d.addJSON(converted)
			return
		}
	}
	// This is JSON, or broken, or has a key twice.
	decoder := kubeyaml.NewYAMLOrJSONDecoder(bytes.NewReader(d.text), len(d.text))
	for {
		var converted json.RawMessage
		if err := decoder.Decode(&converted); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			d.syntaxError(err)
			return
		}
		d.addJSON(converted)
	}
	// kubectl keeps the last value without a word, and so a forgotten --- loses an object.
	if bytes.Contains(d.text, []byte(v1beta1.GroupVersion.Group)) {
		if first, again := repeatedKey(d.syntaxTree()); again != nil {
			d.objects, d.problems = nil, nil
			d.fault(again.Line, fmt.Sprintf("%q is already set on line %d: remove one, or put --- between two objects", again.Value, d.linesBefore+first.Line))
		}
	}
}

func (d *document) addJSON(text []byte) {
	var value any
	if len(text) == 0 {
		return
	}
	if err := kubejson.Unmarshal(text, &value); err != nil {
		d.syntaxError(err)
	} else if value != nil {
		d.add(value, "", nil)
	}
}

// add adds an object, or the items of a list. Those of a typed list take their kind from it.
func (d *document) add(value any, path string, list *unstructured.Unstructured) {
	fields, _ := value.(map[string]any)
	o := object{Unstructured: &unstructured.Unstructured{Object: fields}, document: d, path: path}
	if fields == nil {
		d.problems = append(d.problems, o.problem("", "this is not a Kubernetes object: expected fields such as apiVersion and kind"))
		return
	}
	if list != nil && o.GetKind() == "" && o.GetAPIVersion() == "" {
		o.SetKind(strings.TrimSuffix(list.GetKind(), "List"))
		o.SetAPIVersion(list.GetAPIVersion())
	}
	items, hasItems := fields["items"].([]any)
	switch {
	case o.GetKind() == "":
		d.problems = append(d.problems, o.problem("kind", "is required in every Kubernetes object"))
	case o.GetAPIVersion() == "":
		d.problems = append(d.problems, o.problem("apiVersion", "is required in every Kubernetes object"))
	case hasItems:
		for i, item := range items {
			d.add(item, fmt.Sprintf("%sitems[%d].", path, i), o.Unstructured)
		}
	case strings.HasSuffix(o.GetKind(), "List") && o.GetName() == "":
		if fields["items"] != nil {
			d.problems = append(d.problems, o.problem("items", "must be a list: start each item with a dash"))
		}
	default:
		d.objects = append(d.objects, o)
	}
}

var yamlErrorLine = regexp.MustCompile(`^(?:error converting YAML to JSON: )?(?:yaml: )?(?:line (\d+): )?`)

// syntaxError reports a parser's error, with the cause if it is one that an editor does not show.
func (d *document) syntaxError(err error) {
	prefix := yamlErrorLine.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(prefix[1])
	message := strings.TrimPrefix(err.Error(), prefix[0])
	if syntax, ok := errors.AsType[kubeyaml.JSONSyntaxError](err); ok {
		line = 1 + bytes.Count(d.text[:min(int(syntax.Offset), len(d.text))], []byte("\n"))
		message = syntax.Err.Error()
	}
	for i, text := range strings.Split(string(d.text), "\n") {
		if cause := hiddenCause(text); cause != "" && (line == 0 || i+1 >= line-1 && i+1 <= line+1) {
			line, message = i+1, message+": "+cause
			break
		}
	}
	d.objects = nil
	d.fault(line, "not valid YAML or JSON: "+message)
}

func hiddenCause(line string) string {
	indent := line[:len(line)-len(strings.TrimLeftFunc(line, unicode.IsSpace))]
	switch {
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return "save the file as UTF-8"
	case strings.Contains(indent, "\t"):
		return "indent with spaces, not tabs"
	case strings.Contains(line, "\u00a0"):
		return "replace the no-break spaces with plain ones"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fence"
	case strings.Contains(line, "{{"):
		return "render the template first, as with helm template"
	case strings.Contains(line, "- *") || strings.Contains(line, "[*") || strings.Contains(line, ": *."):
		return "put quotes around a value that starts with *"
	}
	return ""
}
