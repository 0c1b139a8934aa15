package admit

import (
	"fmt"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"rouse.example/rouse/internal/route"
)

// bodies holds the data of the ConfigMaps that responses may name.
type bodies struct {
	mu         sync.RWMutex
	configMaps map[route.Key]map[string]string
}

// SetBodies supplies the data of a ConfigMap that is labelled as holding
// response bodies. Nil says that it is gone. The caller must not change data later.
func (a *Admitter) SetBodies(namespace, configMap string, data map[string]string) {
	b, key := &a.bodies, route.Key{Namespace: namespace, Name: configMap}
	b.mu.Lock()
	defer b.mu.Unlock()
	if data == nil {
		delete(b.configMaps, key)
		return
	}
	if b.configMaps == nil {
		b.configMaps = map[route.Key]map[string]string{}
	}
	b.configMaps[key] = data
}

// find returns a response's body, and the ConfigMap key that it is under.
func (b *bodies) find(namespace string, response *route.Response, escapedPath string) (body, key string, err error) {
	if response.ConfigMap == "" {
		return response.Body, "", nil
	}
	configMap := route.Key{Namespace: namespace, Name: response.ConfigMap}
	b.mu.RLock()
	data, found := b.configMaps[configMap]
	b.mu.RUnlock()
	if !found {
		return "", "", fmt.Errorf("ConfigMap %s is missing, or lacks the label http.keda.sh/response-body=true", configMap)
	}
	if key = response.ConfigMapKey; key != "" {
		if body, found = data[key]; !found {
			return "", "", fmt.Errorf("ConfigMap %s has no key %q", configMap, key)
		}
		return body, key, nil
	}
	if key = strings.TrimPrefix(route.CleanPath(escapedPath), "/"); key == "" {
		key = "index.html"
	}
	return data[key], key, nil
}

// respond gives the client a response that its route defines.
func (r *request) respond(response *route.Response, reason Reason) {
	body, key, err := r.admitter.bodies.find(r.plan.route.Key.Namespace, response, r.head.Path)
	if err != nil {
		r.fail(BodyNotFound, err)
		return
	}
	r.answer = Answer{Status: response.Status, Header: response.Header, Body: body}
	if body != "" && !slices.ContainsFunc(response.Header, isContentType) {
		r.answer.Header = append(append(r.added[:0], response.Header...), route.Field{Name: "Content-Type", Value: contentType(key, body)})
	}
	r.send(reason)
}

func isContentType(field route.Field) bool { return strings.EqualFold(field.Name, "Content-Type") }

func contentType(key, body string) string {
	if byExtension := mime.TypeByExtension(path.Ext(key)); byExtension != "" {
		return byExtension
	}
	const sniffed = 512
	return http.DetectContentType([]byte(body[:min(len(body), sniffed)]))
}
