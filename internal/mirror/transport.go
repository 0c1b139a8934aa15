package mirror

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
)

// Transport wraps the transport of the clients that mirrors read from. The server's cache
// sends a list whole, and a client would hold all of it, decoded, at once. Transport hands
// each item to the mirror as it arrives, and leaves the client a list without items.
// Requests that are not a mirror's list pass untouched.
func Transport(next http.RoundTripper) http.RoundTripper { return transport{next} }

// collector takes the items of a list.
type collector interface {
	// reset forgets the items so far, since a client repeats a request that broke off.
	reset()
	// collect takes one item, which decode writes into an empty object.
	collect(decode func(into runtime.Object) error) error
}

type collectorKey struct{}

func withCollector(ctx context.Context, items collector) context.Context {
	return context.WithValue(ctx, collectorKey{}, items)
}

// splitters give a list's items to a collector and return the rest of it, by media type.
var splitters = map[string]func(io.Reader, collector) ([]byte, error){
	runtime.ContentTypeJSON:     splitJSON,
	runtime.ContentTypeProtobuf: splitProtobuf,
}

type transport struct{ next http.RoundTripper }

// WrappedRoundTripper lets client-go reach the connections underneath.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	items, listing := request.Context().Value(collectorKey{}).(collector)
	if !listing {
		return t.next.RoundTrip(request)
	}
	items.reset()
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	split, known := splitters[mediaType]
	if !known {
		return response, nil
	}
	whole := response.Body
	defer whole.Close()
	rest, err := split(whole, items)
	if err != nil {
		return nil, fmt.Errorf("read a list: %w", err)
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(rest)), int64(len(rest))
	return response, nil
}
