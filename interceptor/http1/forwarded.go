package http1

import (
	"net/http"
	"net/netip"

	"rouse.example/rouse/internal/route"
)

// Origin is where a request came from, as X-Forwarded-* tells the backend.
type Origin struct {
	Client netip.Addr
	Host   string
	TLS    bool
}

// SetForwarded appends the client to X-Forwarded-For, sets X-Forwarded-Host
// and -Proto unless an earlier proxy has, and drops Forwarded.
func SetForwarded(header http.Header, origin Origin) {
	received := headerMap(header)
	delete(header, "Forwarded")
	header["X-Forwarded-For"] = []string{string(origin.appendChain(nil, received))}
	for _, field := range origin.defaults() {
		if _, ok := received.Header(field.Name, 0); !ok {
			header[field.Name] = []string{field.Value}
		}
	}
}

// appendForwarded is SetForwarded for a head that is being written.
func (o Origin) appendForwarded(dst []byte, received route.Headers) []byte {
	dst = append(dst, "X-Forwarded-For: "...)
	dst = append(o.appendChain(dst, received), crlf...)
	for _, field := range o.defaults() {
		if _, ok := received.Header(field.Name, 0); !ok {
			dst = AppendFields(dst, field)
		}
	}
	return dst
}

// appendChain appends the value of X-Forwarded-For.
func (o Origin) appendChain(dst []byte, received route.Headers) []byte {
	for line := 0; ; line++ {
		earlier, ok := received.Header("X-Forwarded-For", line)
		if !ok {
			return o.Client.Unmap().WithZone("").AppendTo(dst)
		}
		if earlier != "" {
			dst = append(append(dst, earlier...), ", "...)
		}
	}
}

func (o Origin) defaults() [2]route.Field {
	proto := "http"
	if o.TLS {
		proto = "https"
	}
	return [2]route.Field{{Name: "X-Forwarded-Host", Value: o.Host}, {Name: "X-Forwarded-Proto", Value: proto}}
}

type headerMap http.Header

func (h headerMap) Header(name string, index int) (string, bool) {
	if lines := h[name]; index < len(lines) {
		return lines[index], true
	}
	return "", false
}
