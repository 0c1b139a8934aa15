package proxy

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/internal/route"
)

// fieldsOf returns the fields that follow the first line of text, which package http1 has checked.
func fieldsOf(text string) []route.Field {
	_, text, _ = strings.Cut(text, "\n")
	fields := make([]route.Field, 0, strings.Count(text, "\n"))
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			fields = append(fields, route.Field{Name: name, Value: strings.Trim(value, " \t\r\n")})
		}
	}
	return fields
}

func headerOf(fields []route.Field) http.Header {
	header := make(http.Header, len(fields))
	for _, field := range fields {
		header.Add(field.Name, field.Value)
	}
	return header
}

// appendHeader writes header out, and empties it. The names that like has come first, in its order and spelling.
func appendHeader(dst []byte, header http.Header, like []route.Field) []byte {
	for _, field := range like {
		name := http.CanonicalHeaderKey(field.Name)
		if values := header[name]; len(values) > 1 {
			dst, header[name] = http1.AppendFields(dst, route.Field{Name: field.Name, Value: values[0]}), values[1:]
		} else if len(values) == 1 {
			dst = http1.AppendFields(dst, route.Field{Name: field.Name, Value: values[0]})
			delete(header, name)
		}
	}
	for name, values := range header {
		for _, value := range values {
			dst = http1.AppendFields(dst, route.Field{Name: name, Value: value})
		}
	}
	clear(header)
	return append(dst, "\r\n"...)
}

// declareTrailers puts back the Trailer field that net/http's HTTP/2 turns into the keys of trailer.
func declareTrailers(header, trailer http.Header) {
	if len(trailer) > 0 {
		header["Trailer"] = []string{strings.Join(slices.Sorted(maps.Keys(trailer)), ", ")}
	}
}

// declaredTrailers returns the names that header announces, as it spells them.
func declaredTrailers(header http.Header) (names []route.Field) {
	for _, list := range header["Trailer"] {
		for name := range strings.SplitSeq(list, ",") {
			names = append(names, route.Field{Name: strings.TrimSpace(name)})
		}
	}
	return names
}
