package controller

import (
	"io"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"rouse.example/rouse/internal/kube/kubetest"
)

func TestRepeatedEventsAreCountedAndLimitedByReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := fake.NewSimpleClientset()
		stored := api.CoreV1().Events("shop")
		r := newRecorder(kubetest.Client(api, nil), slog.New(slog.DiscardHandler))
		go r.run(t.Context())
		record := func(times int, reason, message string) map[string]int32 {
			for range times {
				r.record(&corev1.ObjectReference{Namespace: "shop", Name: "cart", UID: "cart"}, corev1.EventTypeNormal, reason, message)
			}
			synctest.Wait()
			list, err := stored.List(t.Context(), metav1.ListOptions{})
			require.NoError(t, err)
			counts := map[string]int32{}
			for _, event := range list.Items {
				counts[event.Message] = event.Count
			}
			return counts
		}
		require.Equal(t, map[string]int32{"awake": eventBurst}, record(100, "Awake", "awake"))
		away := true
		api.PrependReactor("create", "events", func(clienttesting.Action) (bool, runtime.Object, error) {
			defer func() { away = false }()
			return away, nil, io.EOF
		})
		record(1, "ImagePull", "one image")
		time.Sleep(time.Second)
		require.Equal(t, map[string]int32{"awake": eventBurst, "one image": 1, "another": 1}, record(1, "ImagePull", "another"))

		time.Sleep(2 * eventInterval)
		require.EqualValues(t, 101, record(1, "Awake", "awake")["awake"])

		list, err := stored.List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		for _, event := range list.Items {
			require.NoError(t, stored.Delete(t.Context(), event.Name, metav1.DeleteOptions{}))
		}
		require.Equal(t, map[string]int32{"awake": 1}, record(1, "Awake", "awake"), "after the first has expired")
	})
}
