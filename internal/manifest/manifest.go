// Package manifest reads routes from files, as kubectl and the API server would
// between them, and says where in a file each problem is. Start at Read.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rouse.example/rouse/api/v1beta1"
	"rouse.example/rouse/internal/route"
)

// Set is what some manifests hold.
type Set struct {
	Routes []*route.Route
	// ConfigMaps holds the data of those that are labelled as response bodies.
	ConfigMaps map[route.Key]map[string]string
	// Problems are those of single files and objects. Compile finds the ones between routes.
	Problems []Problem

	sources map[identity]object
}

type identity struct {
	kind route.Kind
	key  route.Key
}

// Problem is a fault in a manifest. Object and Field are empty, and Line is 0, where they do not apply.
type Problem struct {
	File    string
	Line    int
	Object  string
	Field   string
	Message string
	// Warning marks what may be as intended, or made good by objects that are not in these files.
	Warning bool
}

// String returns one line of the form "file:line: object: field: message".
func (p Problem) String() string {
	parts := []string{p.File, "", p.Object, p.Field, p.Message}
	if p.Line > 0 {
		parts[0] = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	if p.Warning {
		parts[1] = "warning"
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Read reads files, the manifests directly in folders, and standard input for
// "-". An object with no namespace gets the one given, or "default". Kinds that
// are not rouse's are skipped. The error is for input that cannot be read at all.
func Read(paths []string, stdin io.Reader, namespace string) (*Set, error) {
	files, err := Files(paths, false)
	if err != nil {
		return nil, err
	}
	set := &Set{ConfigMaps: map[route.Key]map[string]string{}, sources: map[identity]object{}}
	var objects []object
	for _, file := range files {
		name, text, err := readText(file, stdin)
		if err != nil {
			return nil, err
		}
		found, problems := parse(name, text)
		objects = append(objects, found...)
		set.Problems = append(set.Problems, problems...)
	}
	if len(objects) == 0 && len(set.Problems) == 0 {
		return nil, errors.New("the input holds no objects")
	}
	set.add(objects, cmp.Or(namespace, "default"))
	slices.SortStableFunc(set.Problems, func(a, b Problem) int { return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line) })
	return set, nil
}

func (s *Set) add(objects []object, namespace string) {
	var order []identity
	for _, o := range objects {
		key := route.Key{Namespace: cmp.Or(o.GetNamespace(), namespace), Name: o.GetName()}
		if o.GetKind() == "ConfigMap" && o.GetLabels()[v1beta1.ResponseBodyLabel] == "true" {
			data, _, err := unstructured.NestedNullCoercingStringMap(o.Object, "data")
			if err != nil {
				s.Problems = append(s.Problems, o.problem("data", "every value must be a string: quote numbers, true and false"))
			}
			s.ConfigMaps[key] = data
		}
		ours, problems := validate(o, key.Namespace)
		s.Problems = append(s.Problems, problems...)
		if !ours || len(problems) > 0 {
			continue
		}
		id := identity{route.Kind(o.GetKind()), key}
		if earlier, repeated := s.sources[id]; !repeated {
			order = append(order, id)
		} else if !reflect.DeepEqual(earlier.Object, o.Object) {
			problem := o.problem("metadata.name", fmt.Sprintf("replaces the object of the same name at %s:%d; rename one to keep both", earlier.document.file, earlier.line("")))
			problem.Warning = true
			s.Problems = append(s.Problems, problem)
		}
		s.sources[id] = o
	}
	for _, id := range order {
		r, problems := route.FromUnstructured(s.sources[id].Unstructured)
		if r != nil {
			s.Routes = append(s.Routes, r)
		}
		s.Problems = append(s.Problems, s.locate(problems)...)
	}
}

// Compile builds the table of the routes, and returns the problems between them.
func (s *Set) Compile(options route.Options) (*route.Table, []Problem) {
	table, problems := route.Compile(s.Routes, options)
	return table, s.locate(problems)
}

func (s *Set) locate(problems []route.Problem) []Problem {
	var located []Problem
	for _, p := range problems {
		problem := s.sources[identity{p.Kind, p.Key}].problem(p.Field, p.Message)
		problem.Warning = p.Reason == route.ReasonDependencyNotFound || p.Reason == route.ReasonHidden
		located = append(located, problem)
	}
	return located
}

// Err joins the problems that are more than warnings.
func (s *Set) Err() error {
	var faults []error
	for _, problem := range s.Problems {
		if !problem.Warning {
			faults = append(faults, errors.New(problem.String()))
		}
	}
	return errors.Join(faults...)
}
