package main

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"rouse.example/rouse/e2e/harness"
)

// portPoll is the pause between two tries of a pod's port.
const portPoll = 5 * time.Millisecond

// start is when the API showed a pod's IP, and when its port first answered after that.
type start struct {
	pod                 types.UID
	addressed, answered time.Time
}

// pods polls the port of each new pod of the apps that it is asked about.
type pods struct {
	env    *harness.Env
	client *http.Client

	mu     sync.Mutex
	seen   map[types.UID]bool
	starts map[string]chan start
	listed map[types.UID]time.Time
}

func watchPods(env *harness.Env) *pods {
	p := &pods{
		env: env, seen: map[types.UID]bool{}, starts: map[string]chan start{}, listed: map[types.UID]time.Time{},
		client: &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}},
	}
	p.watch(env.Clientset.CoreV1().RESTClient(), "pods", &corev1.Pod{}, p.see)
	p.watch(env.Clientset.DiscoveryV1().RESTClient(), "endpointslices", &discoveryv1.EndpointSlice{}, p.seeSlice)
	return p
}

func (p *pods) watch(client cache.Getter, resource string, kind runtime.Object, see func(any)) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client, resource, p.env.Namespace, fields.Everything()),
		ObjectType:    kind,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, object any) { see(object) }},
	})
	go informer.RunWithContext(p.env.T.Context())
	require.True(p.env.T, cache.WaitForCacheSync(p.env.T.Context().Done(), informer.HasSynced))
}

func (p *pods) seeSlice(object any) {
	slice, ok := object.(*discoveryv1.EndpointSlice)
	if !ok {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, endpoint := range slice.Endpoints {
		if ref := endpoint.TargetRef; ref != nil && p.listed[ref.UID].IsZero() {
			p.listed[ref.UID] = time.Now()
		}
	}
}

// reachable is when a pod both answered and was in an EndpointSlice, where a proxy finds it.
func (p *pods) reachable(s start) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if listed := p.listed[s.pod]; listed.After(s.answered) {
		return listed
	}
	return s.answered
}

// expect makes the app's next pods report their start, and returns a function that waits for one.
func (p *pods) expect(app string) func() start {
	starts := make(chan start, 100)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.starts[app] = starts
	return func() start {
		ctx, cancel := context.WithTimeout(p.env.T.Context(), harness.Patience)
		defer cancel()
		select {
		case start := <-starts:
			return start
		case <-ctx.Done():
			p.env.T.Fatalf("gave up waiting for a pod of %s", app)
			return start{}
		}
	}
}

func (p *pods) see(object any) {
	pod, ok := object.(*corev1.Pod)
	if !ok || pod.Status.PodIP == "" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if starts := p.starts[pod.Labels["app"]]; starts != nil && !p.seen[pod.UID] {
		go p.poll(pod, starts)
	}
	p.seen[pod.UID] = true
}

func (p *pods) poll(pod *corev1.Pod, starts chan<- start) {
	addressed := time.Now()
	ctx, cancel := context.WithTimeout(p.env.T.Context(), 30*time.Second)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(pod.Status.PodIP, "8080"), http.NoBody)
	for ; ctx.Err() == nil; time.Sleep(portPoll) {
		if response, err := p.client.Do(request); err == nil {
			_ = response.Body.Close()
			starts <- start{pod.UID, addressed, time.Now()}
			return
		}
	}
}

// lag is how long after this program's own sight of a pod the client had its
// answer. Being seen late is no merit of rouse's, so it is never negative.
func lag(seen, answered time.Time) time.Duration { return max(0, answered.Sub(seen)) }
