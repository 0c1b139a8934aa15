package mirror

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/runtime"
)

// A list in protobuf is a magic number and a [runtime.Unknown], whose Raw field holds the list's own message.
const (
	magicSize                   = 4
	rawField   protowire.Number = 2
	itemsField protowire.Number = 2
)

func splitProtobuf(list io.Reader, items collector) ([]byte, error) {
	magic := make([]byte, magicSize)
	if _, err := io.ReadFull(list, magic); err != nil {
		return nil, err
	}
	var item bytes.Buffer
	decodeItem := func(into runtime.Object) error {
		message, ok := into.(interface{ Unmarshal(data []byte) error })
		if !ok {
			return fmt.Errorf("%T has no protobuf form", into)
		}
		return message.Unmarshal(item.Bytes())
	}
	found := false
	rest, err := rewriteField(list, rawField, func(raw io.Reader) ([]byte, error) {
		found = true
		return rewriteField(raw, itemsField, func(value io.Reader) ([]byte, error) {
			item.Reset()
			if _, err := item.ReadFrom(value); err != nil {
				return nil, err
			}
			return nil, items.collect(decodeItem)
		})
	})
	if err == nil && !found {
		err = io.ErrUnexpectedEOF // the client would take it for an empty list
	}
	return slices.Concat(magic, rest), err
}

// rewriteField copies a message whose fields all have a length. Each value of one
// field is replaced by what rewrite makes of it, or left out if that is nil.
func rewriteField(message io.Reader, field protowire.Number, rewrite func(io.Reader) ([]byte, error)) ([]byte, error) {
	in := bufio.NewReader(message)
	var out []byte
	for {
		tag, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return out, nil
		} else if err != nil {
			return nil, err
		}
		size, err := binary.ReadUvarint(in)
		if err != nil {
			return nil, err
		}
		number, wireType := protowire.DecodeTag(tag)
		if wireType != protowire.BytesType || size > math.MaxInt64 {
			return nil, fmt.Errorf("protobuf field %d has no valid length", number)
		}
		read, source := io.ReadAll, &io.LimitedReader{R: in, N: int64(size)}
		if number == field {
			read = rewrite
		}
		switch value, err := read(source); {
		case err != nil:
			return nil, err
		case source.N > 0:
			return nil, io.ErrUnexpectedEOF
		case value != nil:
			out = protowire.AppendBytes(protowire.AppendVarint(out, tag), value)
		}
	}
}
