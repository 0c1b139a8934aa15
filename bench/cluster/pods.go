package main

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"rouse.example/rouse/e2e/harness"
)

// portPoll is the pause between two tries of a pod's port.
const portPoll = 5 * time.Millisecond

// start is when the API showed a pod's IP, and when its port first answered after that.
type start struct {
	addressed, answered time.Time
}

// pods polls the port of each new pod of the apps that it is asked about.
type pods struct {
	env    *harness.Env
	client *http.Client

	mu     sync.Mutex
	seen   map[types.UID]bool
	starts map[string]chan start
}

func watchPods(env *harness.Env) *pods {
	p := &pods{
		env: env, seen: map[types.UID]bool{}, starts: map[string]chan start{},
		client: &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}},
	}
	source := cache.NewListWatchFromClient(env.Clientset.CoreV1().RESTClient(), "pods", env.Namespace, fields.Everything())
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source,
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: p.see, UpdateFunc: func(_, pod any) { p.see(pod) }},
	})
	go informer.RunWithContext(env.T.Context())
	require.True(env.T, cache.WaitForCacheSync(env.T.Context().Done(), informer.HasSynced))
	return p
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
		go p.poll(pod.Status.PodIP, starts)
	}
	p.seen[pod.UID] = true
}

func (p *pods) poll(ip string, starts chan<- start) {
	addressed := time.Now()
	ctx, cancel := context.WithTimeout(p.env.T.Context(), 30*time.Second)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(ip, "8080"), http.NoBody)
	for ; ctx.Err() == nil; time.Sleep(portPoll) {
		if response, err := p.client.Do(request); err == nil {
			_ = response.Body.Close()
			starts <- start{addressed, time.Now()}
			return
		}
	}
}
