package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

func TestMain(m *testing.M) {
	// The default handlers pace errors by the real clock, which would stall a synctest bubble.
	utilruntime.ErrorHandlers = nil //nolint:reassign // see above
	m.Run()
}

// server has ConfigMaps named by number, and cannot stream a list.
type server struct {
	mu    sync.Mutex
	count int
	err   error
	// uncached makes it page every list, as a server without a watch cache does.
	uncached bool
	// versions holds the resource version that each list asked for.
	versions []string
	watcher  *watch.RaceFreeFakeWatcher
}

func configMap(name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: "2"}, Data: map[string]string{"value": value}}
}

func (s *server) List(_ context.Context, options metav1.ListOptions) (*corev1.ConfigMapList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first, _ := strconv.Atoi(options.Continue)
	list, end := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}}, s.count
	// Like the real server's cache, it ignores the limit when given a resource version.
	if limit := first + int(options.Limit); (s.uncached || options.ResourceVersion == "") && options.Limit > 0 && limit < end {
		end, list.Continue = limit, strconv.Itoa(limit)
	}
	for i := first; i < end; i++ {
		list.Items = append(list.Items, *configMap(fmt.Sprint(i), "listed"))
	}
	s.versions = append(s.versions, options.ResourceVersion)
	return list, s.err
}

func (s *server) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if options.SendInitialEvents != nil {
		return nil, apierrors.NewBadRequest("cannot stream a list")
	}
	s.watcher = watch.NewRaceFreeFake()
	return s.watcher, s.err
}

// become changes the server, breaks the watch, and lets the mirror catch up.
func (s *server) become(count int, err error) {
	s.mu.Lock()
	s.count, s.err = count, err
	if s.watcher != nil {
		s.watcher.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
	}
	s.mu.Unlock()
	time.Sleep(10 * time.Second)
}

func follow(t *testing.T, s *server) (*Mirror[*corev1.ConfigMap, string], func() map[string]string) {
	var mu sync.Mutex
	values := map[string]string{}
	m := &Mirror[*corev1.ConfigMap, string]{
		Compact: func(c *corev1.ConfigMap) string { return c.Data["value"] },
		Apply: func(changes []Change[string]) {
			mu.Lock()
			defer mu.Unlock()
			for _, change := range changes {
				delete(values, change.Name.Name)
				if change.After != nil {
					values[change.Name.Name] = *change.After
				}
			}
		},
	}
	go m.Run(t.Context(), Select(s, ""), &corev1.ConfigMap{}, slog.New(slog.DiscardHandler))
	synctest.Wait()
	return m, func() map[string]string {
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(values)
	}
}

func TestListsFromTheCacheAndNeverGoesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{count: 1200}
		m, values := follow(t, s)
		require.True(t, m.Synced())
		require.Len(t, values(), 1200)

		s.become(700, nil)
		require.Len(t, values(), 700)
		require.Equal(t, []string{"0", "1"}, s.versions)
	})
}

func TestCurrentMirrorNeverListsFromTheCache(t *testing.T) {
	s := &server{count: 1}
	m := &Mirror[*corev1.ConfigMap, string]{Compact: valueOf, Current: true}
	_, err := m.listPage(t.Context(), cache.ToListerWithContext(Select(s, "")), &corev1.ConfigMap{}, metav1.ListOptions{ResourceVersion: "0"}, nil)
	require.NoError(t, err)
	require.Equal(t, []string{""}, s.versions)
}

func TestJoinsThePagesOfAServerWithoutCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{count: 1200, uncached: true}
		_, values := follow(t, s)
		require.Len(t, values(), 1200)
		require.Greater(t, len(s.versions), 1)
	})
}

func TestFollowsChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{count: 2}
		_, values := follow(t, s)
		s.watcher.Add(configMap("new", "added"))
		s.watcher.Modify(configMap("0", "edited"))
		s.watcher.Delete(configMap("1", ""))
		require.Equal(t, map[string]string{"0": "edited", "new": "added"}, values())
	})
}

func TestMissingResourceIsEmptyUntilItArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		missing := apierrors.NewNotFound(corev1.Resource("configmaps"), "")
		s := &server{err: missing}
		m, values := follow(t, s)
		require.True(t, m.Synced())
		require.True(t, m.Missing())

		s.become(1, nil)
		require.Len(t, values(), 1)
		require.False(t, m.Missing())

		s.become(0, missing)
		require.Len(t, values(), 1, "a stray 404 drops nothing")
		time.Sleep(missingPatience)
		require.Empty(t, values())
		require.True(t, m.Missing())
	})
}

func TestValuesOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{count: 2}
		m, values := follow(t, s)
		s.become(0, errors.New("no answer"))
		require.Len(t, values(), 2)
		require.False(t, m.Missing())

		s.become(3, nil)
		require.Len(t, values(), 3)
	})
}
