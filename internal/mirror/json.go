package mirror

import (
	"encoding/json"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"
)

func splitJSON(list io.Reader, items collector) ([]byte, error) {
	decoder := kjson.NewDecoderCaseSensitivePreserveInts(list)
	decodeItem := func(into runtime.Object) error {
		if custom, ok := into.(*unstructured.Unstructured); ok {
			return decoder.Decode(&custom.Object) // its own UnmarshalJSON would parse the text thrice more
		}
		return decoder.Decode(into)
	}
	rest := map[string]json.RawMessage{}
	err := eachMember(decoder, '{', func() error {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		if key == "items" {
			return eachMember(decoder, '[', func() error { return items.collect(decodeItem) })
		}
		var value json.RawMessage
		err = decoder.Decode(&value)
		rest[fmt.Sprint(key)] = value
		return err
	})
	if err != nil {
		return nil, err
	}
	return json.Marshal(rest)
}

// eachMember has read consume each member of the object or array that comes next. Null has none.
func eachMember(decoder kjson.Decoder, opening json.Delim, read func() error) error {
	token, err := decoder.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return fmt.Errorf("found %v in place of %v", token, opening)
	}
	for decoder.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
