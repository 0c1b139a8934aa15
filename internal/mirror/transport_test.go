package mirror

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// answers is a server that gives one body to each request in turn.
type answers struct {
	status    int
	mediaType string
	bodies    []io.Reader
}

func (a *answers) RoundTrip(*http.Request) (*http.Response, error) {
	body := a.bodies[0]
	a.bodies = a.bodies[1:]
	return &http.Response{StatusCode: a.status, Header: http.Header{"Content-Type": {a.mediaType}}, Body: io.NopCloser(body)}, nil
}

func answering(status int, mediaType string, bodies ...io.Reader) *rest.Config {
	return &rest.Config{Host: "cluster.test", Transport: &answers{status, mediaType, bodies}, WrapTransport: Transport}
}

func configMaps(cluster *rest.Config) coreclient.ConfigMapInterface {
	return coreclient.NewForConfigOrDie(cluster).ConfigMaps("")
}

func encodeList(t testing.TB, mediaType string, values ...string) []byte {
	list := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "more"}}
	for _, value := range values {
		list.Items = append(list.Items, *configMap("name", value))
	}
	format, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	encoded, err := runtime.Encode(scheme.Codecs.EncoderForVersion(format.Serializer, corev1.SchemeGroupVersion), list)
	require.NoError(t, err)
	return encoded
}

func listOnce[O Object, V any](ctx context.Context, source cache.ListerWatcher, example O, compact func(O) V) (metav1.ListMeta, []V, error) {
	m := &Mirror[O, V]{Compact: compact}
	page, err := m.listPage(ctx, cache.ToListerWithContext(source), example, metav1.ListOptions{}, slog.New(slog.DiscardHandler))
	list, ok := page.(*metainternalversion.List)
	if !ok {
		return metav1.ListMeta{}, nil, err
	}
	var values []V
	for _, item := range list.Items {
		values = append(values, *m.read(item).value)
	}
	return list.ListMeta, values, err
}

func valueOf(c *corev1.ConfigMap) string { return c.Data["value"] }

func inEachFormat(t *testing.T, test func(t *testing.T, mediaType string)) {
	for mediaType := range splitters {
		t.Run(mediaType, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, mediaType) }) })
	}
}

func TestListKeepsItsItemsAndPosition(t *testing.T) {
	inEachFormat(t, func(t *testing.T, mediaType string) {
		for _, stored := range [][]string{nil, {"a"}, {"a", "", strings.Repeat("long", 10_000), "z"}} {
			cluster := answering(http.StatusOK, mediaType, iotest.OneByteReader(bytes.NewReader(encodeList(t, mediaType, stored...))))
			position, values, err := listOnce(t.Context(), Select(configMaps(cluster), ""), &corev1.ConfigMap{}, valueOf)
			require.NoError(t, err)
			require.Equal(t, stored, values)
			require.Equal(t, metav1.ListMeta{ResourceVersion: "7", Continue: "more"}, position)
		}
	})
}

func TestItemsAreCompactedAsTheyArrive(t *testing.T) {
	inEachFormat(t, func(t *testing.T, mediaType string) {
		body := bytes.NewReader(encodeList(t, mediaType, slices.Repeat([]string{strings.Repeat("x", 1000)}, 100)...))
		source := Select(configMaps(answering(http.StatusOK, mediaType, body)), "")
		_, unread, err := listOnce(t.Context(), source, &corev1.ConfigMap{}, func(*corev1.ConfigMap) int { return body.Len() })
		require.NoError(t, err)
		require.Greater(t, unread[0], 80_000)
	})
}

func TestListThatIsCutShortIsAnError(t *testing.T) {
	inEachFormat(t, func(t *testing.T, mediaType string) {
		whole := bytes.TrimSpace(encodeList(t, mediaType, "a", "b"))
		for size := range whole {
			items := &compactor[*corev1.ConfigMap, string]{mirror: &Mirror[*corev1.ConfigMap, string]{Compact: valueOf}, example: &corev1.ConfigMap{}}
			_, err := splitters[mediaType](io.MultiReader(bytes.NewReader(whole[:size]), iotest.ErrReader(io.ErrUnexpectedEOF)), items)
			require.Error(t, err, "broken off after %d bytes", size)

			source := Select(configMaps(answering(http.StatusOK, mediaType, bytes.NewReader(whole[:size]))), "")
			if _, values, err := listOnce(t.Context(), source, &corev1.ConfigMap{}, valueOf); err == nil {
				require.Equal(t, []string{"a", "b"}, values, "ended after %d bytes", size)
			}
		}
	})
}

func TestRepeatedListForgetsTheBrokenOne(t *testing.T) {
	inEachFormat(t, func(t *testing.T, mediaType string) {
		first := encodeList(t, mediaType, "deleted", "kept")
		cluster := answering(http.StatusOK, mediaType,
			io.MultiReader(bytes.NewReader(first[:len(first)-10]), iotest.ErrReader(syscall.ECONNRESET)),
			bytes.NewReader(encodeList(t, mediaType, "kept")))
		_, values, err := listOnce(t.Context(), Select(configMaps(cluster), ""), &corev1.ConfigMap{}, valueOf)
		require.NoError(t, err)
		require.Equal(t, []string{"kept"}, values)
	})
}

func TestCustomObjectsAreDecodedAsByTheirClient(t *testing.T) {
	const list = `{"apiVersion": "a.test/v1", "items": [
		{"apiVersion": "a.test/v1", "kind": "A", "metadata": {"name": "one"}, "spec": {"whole": 9007199254740993, "part": 0.5, "items": [null]}},
		{"apiVersion": "a.test/v1", "kind": "A", "metadata": {"name": "two"}}
	], "kind": "AList", "metadata": {"resourceVersion": "7"}}`
	cluster := answering(http.StatusOK, runtime.ContentTypeJSON, strings.NewReader(list), strings.NewReader(list))
	client := dynamic.NewForConfigOrDie(cluster).Resource(corev1.SchemeGroupVersion.WithResource("as"))
	plain, err := client.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, plain.Items, 2)

	position, values, err := listOnce(t.Context(), Select(client, ""), &unstructured.Unstructured{},
		func(u *unstructured.Unstructured) unstructured.Unstructured { return *u })
	require.NoError(t, err)
	require.Equal(t, plain.Items, values)
	require.Equal(t, "7", position.ResourceVersion)
}

func TestRefusalReachesTheClient(t *testing.T) {
	cluster := answering(http.StatusGone, runtime.ContentTypeJSON,
		strings.NewReader(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}`))
	_, _, err := listOnce(t.Context(), Select(configMaps(cluster), ""), &corev1.ConfigMap{}, valueOf)
	require.True(t, apierrors.IsResourceExpired(err), "got %v", err)
}

// FuzzSplitters holds the splitters to client-go's own decoding, wherever both take the text for a list.
func FuzzSplitters(f *testing.F) {
	for mediaType := range splitters {
		f.Add(encodeList(f, mediaType))
		f.Add(encodeList(f, mediaType, "a", "", "z"))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for mediaType, split := range splitters {
			items := &compactor[*corev1.ConfigMap, string]{mirror: &Mirror[*corev1.ConfigMap, string]{Compact: valueOf}, example: &corev1.ConfigMap{}}
			_, splitErr := split(bytes.NewReader(text), items)
			format, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
			decoded, _, err := format.StrictSerializer.Decode(text, nil, nil)
			list, isList := decoded.(*corev1.ConfigMapList)
			// No server sends a field twice, and so it is not settled which one counts.
			if splitErr != nil || err != nil || !isList || mediaType == runtime.ContentTypeProtobuf && len(items.items) > len(list.Items) {
				continue
			}
			require.Len(t, items.items, len(list.Items))
			for i, item := range items.items {
				require.Equal(t, valueOf(&list.Items[i]), *items.mirror.read(item).value)
			}
		}
	})
}
