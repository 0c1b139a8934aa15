package controller

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// object is a JSON object.
type object = map[string]any

// encode is for values of this package, none of which can fail to marshal.
func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

// decode is for JSON objects that this program has encoded.
func decode(text []byte) *unstructured.Unstructured {
	var decoded unstructured.Unstructured
	if err := utiljson.Unmarshal(text, &decoded.Object); err != nil {
		panic(err)
	}
	return &decoded
}
