package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

var rollout = schema.GroupKind{Group: "shop.test", Kind: "Rollout"}

// scaleServer has the Rollout shop/cart in one version of two, and a ReplicationController.
type scaleServer struct {
	version     atomic.Value
	discoveries atomic.Int32
	written     chan string
	scale       string
}

func newScaleServer(t *testing.T) (*scaleServer, *ScaleClient) {
	s := &scaleServer{written: make(chan string, 1), scale: "{}"}
	s.version.Store("v1")
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	client, err := New(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	return s, NewScales(client)
}

func (s *scaleServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const resources = `{"kind": "APIResourceList", "apiVersion": "v1", "resources": [%s]}`
	w.Header().Set("Content-Type", "application/json")
	switch served := fmt.Sprint("/apis/shop.test/", s.version.Load()); r.URL.Path {
	case "/apis":
		s.discoveries.Add(1)
		fmt.Fprint(w, `{"kind": "APIGroupList", "apiVersion": "v1", "groups": [{"name": "shop.test", "versions": [{"version": "v2"}, {"version": "v1"}]}]}`)
	case served:
		fmt.Fprintf(w, resources, `{"name": "rollouts/status", "kind": "Rollout"}, {"name": "rollouts", "kind": "Rollout"}`)
	case "/apis/shop.test/v1", "/apis/shop.test/v2":
		fmt.Fprintf(w, resources, "")
	case "/api/v1":
		fmt.Fprint(w, `{"kind": "APIResourceList", "resources": [{"name": "replicationcontrollers", "kind": "ReplicationController"}]}`)
	case served + "/namespaces/shop/rollouts/cart/scale", "/api/v1/namespaces/shop/replicationcontrollers/cart/scale":
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPut {
			s.written <- string(body)
		}
		fmt.Fprint(w, s.scale)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func TestScaleIsWrittenAtTheVersionThatWasRead(t *testing.T) {
	for version, selector := range map[string]string{
		"autoscaling/v1":     `"selector": "app=cart"`,
		"extensions/v1beta1": `"selector": {"app": "cart"}, "targetSelector": "app=cart"`,
	} {
		server, scales := newScaleServer(t)
		head := `{"kind": "Scale", "apiVersion": "` + version + `", "metadata": {"namespace": "shop", "name": "cart", "resourceVersion": "7"}, `
		server.scale = head + `"spec": {"replicas": 2}, "status": {"replicas": 1, ` + selector + `}}`
		scale, err := scales.Get(t.Context(), rollout, "shop", "cart")
		require.NoError(t, err)
		assert.Equal(t, autoscalingv1.ScaleStatus{Replicas: 1, Selector: "app=cart"}, scale.Status)
		scale.Spec.Replicas++
		require.NoError(t, scales.Update(t.Context(), rollout, scale))
		assert.JSONEq(t, head+`"spec": {"replicas": 3}}`, <-server.written)
		assert.EqualValues(t, 1, server.discoveries.Load())
	}
}

func TestDiscoveryOutlastsACallerInAHurry(t *testing.T) {
	server, scales := newScaleServer(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := scales.Get(ended, rollout, "shop", "cart")
	require.ErrorIs(t, err, context.Canceled)
	require.Eventually(t, func() bool { return server.discoveries.Load() == 1 }, time.Minute, time.Millisecond)
}

func TestKindsAreFoundAsKEDAFindsThem(t *testing.T) {
	_, scales := newScaleServer(t)
	for kind, found := range map[schema.GroupKind]bool{
		{Group: "shop.test", Kind: "rollout"}:            true,
		{Kind: "ReplicationController"}:                  true,
		{Group: "shop.test", Kind: "Rolout"}:             false,
		{Group: "shop.test", Kind: "ROLLOUT"}:            false,
		{Group: "other.test", Kind: "Rollout"}:           false,
		{Group: "../api", Kind: "ReplicationController"}: false,
	} {
		_, err := scales.Get(t.Context(), kind, "shop", "cart")
		assert.True(t, found && err == nil || !found && apierrors.IsNotFound(err), "%s: %v", kind, err)
	}
}

func TestVersionMustHaveTheKind(t *testing.T) {
	_, scales := newScaleServer(t)
	require.NoError(t, scales.CheckVersion(t.Context(), rollout.WithVersion("v1")))
	for _, version := range []string{"v2", "v3"} {
		err := scales.CheckVersion(t.Context(), rollout.WithVersion(version))
		assert.True(t, apierrors.IsNotFound(err), "%s: %v", version, err)
	}
}

func TestNameThatNoObjectCanHaveIsNotFound(t *testing.T) {
	_, scales := newScaleServer(t)
	for _, name := range []string{"", "..", "shop/cart"} {
		_, err := scales.Get(t.Context(), rollout, "shop", name)
		assert.True(t, apierrors.IsNotFound(err), "%q: %v", name, err)
	}
}

func TestKindIsFoundAgainAfterItsVersionHasGone(t *testing.T) {
	server, scales := newScaleServer(t)
	_, err := scales.Get(t.Context(), rollout, "shop", "cart")
	require.NoError(t, err)
	server.version.Store("v2")
	_, err = scales.Get(t.Context(), rollout, "shop", "cart")
	require.True(t, apierrors.IsNotFound(err))
	_, err = scales.Get(t.Context(), rollout, "shop", "cart")
	require.NoError(t, err)
}
