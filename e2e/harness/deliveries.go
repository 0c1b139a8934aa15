package harness

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Deliveries counts how often each numbered request reached an app. It follows the logs of
// the app's containers as they start, since a deleted pod takes its log with it.
type Deliveries struct {
	env *Env

	mu     sync.Mutex
	counts map[string]int // by request ID
	read   map[string]int // lines counted so far, by a log's first line, which has its start time
}

// CountDeliveries starts counting for an app's present and future pods.
func (e *Env) CountDeliveries(app string) *Deliveries {
	d := &Deliveries{env: e, counts: map[string]int{}, read: map[string]int{}}
	ctx := e.T.Context()
	var followers sync.WaitGroup
	e.T.Cleanup(followers.Wait)
	followers.Go(func() {
		followed := map[string]bool{}
		for ; ctx.Err() == nil; time.Sleep(pollInterval) {
			pods, _ := e.listPods("app=" + app) // the API server may be away on purpose
			for _, pod := range pods {
				for _, container := range pod.Status.ContainerStatuses {
					if container.State.Waiting == nil && !followed[container.ContainerID] {
						followed[container.ContainerID] = true
						followers.Go(func() { d.follow(ctx, pod.Name, container.Name) })
					}
				}
			}
		}
	})
	return d
}

// follow reads a container's log to its end, and again if the stream breaks.
func (d *Deliveries) follow(ctx context.Context, pod, container string) {
	logs := d.env.Clientset.CoreV1().Pods(d.env.Namespace).GetLogs(pod, &corev1.PodLogOptions{Container: container, Follow: true})
	for ; ctx.Err() == nil; time.Sleep(pollInterval) {
		stream, err := logs.Stream(ctx)
		if apierrors.IsNotFound(err) {
			return
		}
		if err != nil {
			continue
		}
		lines := bufio.NewScanner(stream)
		for n, log := 1, pod; lines.Scan(); n++ {
			if n == 1 {
				log += lines.Text()
			}
			d.count(log, n, lines.Text())
		}
		_ = stream.Close()
		if lines.Err() == nil {
			return
		}
	}
}

// count takes line n of a log once, however often that log is read.
func (d *Deliveries) count(log string, n int, line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if id, ok := strings.CutPrefix(line, "request "); ok && n > d.read[log] {
		d.read[log] = n
		d.counts[id]++
	}
}

// Count returns how often a request has been seen so far.
func (d *Deliveries) Count(id string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.counts[id]
}

// Doubled waits until the logs show every answered request, then returns the IDs with this
// prefix, such as "POST" or "", that reached the app more than once.
func (d *Deliveries) Doubled(report Report, prefix string) []string {
	d.env.T.Helper()
	d.env.Eventually("the app's logs to show every answered request", func() error {
		for _, id := range report.Answered {
			if d.Count(id) == 0 {
				return fmt.Errorf("%s is missing", id)
			}
		}
		return nil
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	var doubled []string
	for id, count := range d.counts {
		if count > 1 && strings.HasPrefix(id, prefix) {
			doubled = append(doubled, id)
		}
	}
	return doubled
}
