package http1

import (
	"strings"

	"rouse.example/rouse/internal/route"
)

// maxConnectionOptions bounds the work of finding the fields that Connection names.
const maxConnectionOptions = 32

const keptFields = 64

// field locates one line of a section. Offsets keep a held request small.
type field struct {
	start, colon, end int32
	kind              kind
}

// section is the header fields of a head in the strict subset: every line ends
// in CRLF and has a token, a colon and a value without control characters.
type section struct {
	text   string
	fields []field
}

func (s *section) name(f field) string  { return s.text[f.start:f.colon] }
func (s *section) line(f field) string  { return s.text[f.start:f.end] }
func (s *section) value(f field) string { return trimSpace(s.text[f.colon+1 : f.end-2]) }

// Header implements [route.Headers].
func (s *section) Header(name string, index int) (string, bool) {
	for _, f := range s.fields {
		if int(f.colon-f.start) == len(name) && sameName(s.name(f), name) {
			if index == 0 {
				return s.value(f), true
			}
			index--
		}
	}
	return "", false
}

// Fields yields the names and values that are not hop-by-hop, as they were sent.
func (s *section) Fields(yield func(name, value string) bool) {
	for _, f := range s.fields {
		if f.kind < hopByHop && !yield(s.name(f), s.value(f)) {
			return
		}
	}
}

// emptied returns a section that aliases no head, and reuses the field list unless that grew large.
func (s *section) emptied() section {
	if cap(s.fields) > keptFields {
		return section{}
	}
	return section{fields: s.fields[:0]}
}

// parse reads text, which ends with the head's empty line.
func (s *section) parse(text string, maxFields int) bool {
	s.text = text
	if s.fields == nil {
		s.fields = make([]field, 0, keptFields/4)
	}
	for start := 0; text[start:] != crlf; {
		colon := start + tokenLength(text[start:])
		if colon == start || !strings.HasPrefix(text[colon:], ":") || len(s.fields) == maxFields {
			return false
		}
		end := colon + valueLength(text[colon:])
		if !strings.HasPrefix(text[end:], crlf) {
			return false
		}
		end += len(crlf)
		s.fields = append(s.fields, field{int32(start), int32(colon), int32(end), kindOf(text[start:colon])})
		start = end
	}
	return true
}

// connectionOptions is what the Connection field asks for.
type connectionOptions struct {
	close, keepAlive bool
	// named counts the options that name a field.
	named int
}

func (o *connectionOptions) read(list string) {
	for option := range strings.SplitSeq(list, ",") {
		switch option = trimSpace(option); {
		case sameName(option, "keep-alive"):
			o.keepAlive = true
		case sameName(option, "close"):
			o.close = true
		case option != "" && !isHopByHop(option):
			o.named++
		}
	}
}

// markNamed makes the fields that Connection names hop-by-hop.
func (s *section) markNamed() {
	for _, list := range s.fields {
		if list.kind != connection {
			continue
		}
		for option := range strings.SplitSeq(s.value(list), ",") {
			option = trimSpace(option)
			if option == "" || isHopByHop(option) {
				continue
			}
			for i, f := range s.fields {
				if f.kind.removable() && sameName(s.name(f), option) {
					s.fields[i].kind = hopByHop
				}
			}
		}
	}
}

// AppendFields appends header lines. A line break in a value becomes a space.
func AppendFields(dst []byte, fields ...route.Field) []byte {
	for _, field := range fields {
		dst = append(append(dst, field.Name...), ": "...)
		for value := field.Value; ; {
			valid := valueLength(value)
			dst = append(dst, value[:valid]...)
			if valid == len(value) {
				break
			}
			dst, value = append(dst, ' '), value[valid+1:]
		}
		dst = append(dst, crlf...)
	}
	return dst
}
