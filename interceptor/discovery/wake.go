package discovery

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rouse.example/rouse/interceptor/gate"
	"rouse.example/rouse/interceptor/readiness"
	"rouse.example/rouse/internal/mirror"
)

// maxWakes bounds the pod watches that one interceptor keeps open at the API
// server. Further Services wait for the kubelet.
const maxWakes = 500

// Many wakes at once open their watches at this pace, which is well ahead of
// KEDA's. All at once, they would take the CPU that the wakes themselves need.
const watchesPerSecond, watchBurst = 50, 5

// wake admits a Service's pods ahead of its EndpointSlices. It lasts while
// requests wait, and until the slices list every pod that it has admitted.
//
// It watches the pods by the Service's selector rather than fetching those that
// the slices name: the watch is open before the first pod exists, and no
// controller's queue lies between a pod's status and its first probe.
type wake struct {
	selector string
	stop     context.CancelFunc
	pods     map[string]*candidate
}

// pod is what matters of a Pod.
type pod struct {
	uid   string
	ips   []netip.Addr
	ports []corev1.ContainerPort
	plan  readiness.Plan
}

type candidate struct {
	pod
	admitted bool
	// stopProbing is nil while the pod is not probed.
	stopProbing context.CancelFunc
}

func readPod(from *corev1.Pod) pod {
	p := pod{uid: string(from.UID)}
	if _, ok := parseRoutable(from.Status.PodIP); !ok {
		return p
	}
	p.plan = readiness.PlanFor(from)
	for _, address := range from.Status.PodIPs {
		p.ips = append(p.ips, routable(address.IP)...)
	}
	for _, container := range readiness.LongRunning(from) {
		p.ports = append(p.ports, container.Ports...)
	}
	return p
}

// portNumber returns where the pod serves a Service's port, or 0 if it does not.
func (p *pod) portNumber(port servicePort) int32 {
	if port.target.Type == intstr.Int {
		return port.target.IntVal
	}
	for _, own := range p.ports {
		if own.Name == port.target.StrVal && own.Protocol == corev1.ProtocolTCP {
			return own.ContainerPort
		}
	}
	return 0
}

// backends returns the admitted pods by UID. The wake may be nil.
func (w *wake) backends(port servicePort, ipv6 bool) map[string]gate.Backend {
	backends := map[string]gate.Backend{}
	if w == nil {
		return backends
	}
	for uid, c := range w.pods {
		i := slices.IndexFunc(c.ips, func(ip netip.Addr) bool { return ip.Is6() == ipv6 })
		if number := c.portNumber(port); c.admitted && i >= 0 && number != 0 {
			backends[uid] = port.backend(c.ips[i], number, uid)
		}
	}
	return backends
}

// adjustWake starts and stops an entry's pod watch and probes. listed is the slices' view of the pods.
func (d *directory) adjustWake(e *entry, listed map[string]bool) {
	var selector string
	if d.config.EarlyAdmission && d.config.DirectPodRouting && e.service != nil && len(e.ports) > 0 {
		selector = e.service.selector
	}
	waiting := slices.ContainsFunc(e.ports, func(p *publishedPort) bool { return p.waiting })

	if e.wake != nil {
		needed := waiting
		for uid, c := range e.wake.pods {
			ready, known := listed[uid]
			terminating := known && !ready
			if terminating || ready && c.plan.Ready {
				c.admitted = false // from here on the slices speak for it
			}
			d.adjustProbes(e, c, c.plan.HasProbes() && !terminating && (waiting || c.admitted))
			needed = needed || c.admitted
		}
		if !needed || e.wake.selector != selector {
			d.endWake(e)
		}
	}
	if e.wake == nil && waiting && selector != "" && d.wakes < maxWakes {
		d.startWake(e, selector)
	}
}

func (d *directory) startWake(e *entry, selector string) {
	ctx, stop := context.WithCancel(d.watches.ctx)
	w := &wake{selector: selector, stop: stop, pods: map[string]*candidate{}}
	e.wake = w
	d.wakes++
	// A stale list could show the last wake's pod as ready, at an address that another has taken since.
	pods := &mirror.Mirror[*corev1.Pod, pod]{Current: true, Compact: readPod, Apply: func(changes []mirror.Change[pod]) {
		d.update(ctx, e, func() {
			for _, c := range changes {
				w.set(c.Before, c.After)
			}
		})
	}}
	source := mirror.Select(d.clients.Pods(e.name.Namespace), selector)
	d.watches.tasks.Go(func() {
		if d.watchPace.Wait(ctx) == nil {
			pods.Run(ctx, source, &corev1.Pod{}, d.watches.log)
		}
	})
}

func (d *directory) endWake(e *entry) {
	for _, c := range e.wake.pods {
		c.rest()
	}
	e.wake.stop()
	e.wake = nil
	d.wakes--
}

func (w *wake) set(before, after *pod) {
	// A StatefulSet's new pod has the name of the old one.
	if before != nil && (after == nil || after.uid != before.uid) {
		w.pods[before.uid].rest()
		delete(w.pods, before.uid)
	}
	if after == nil {
		return
	}
	c := w.pods[after.uid]
	if c == nil {
		c = &candidate{}
		w.pods[after.uid] = c
	}
	if !after.plan.Equal(c.plan) {
		c.rest()
		c.admitted = after.plan.Ready || c.admitted && after.plan.Continues(c.plan)
	}
	c.pod = *after
}

func (d *directory) adjustProbes(e *entry, c *candidate, wanted bool) {
	if !wanted {
		c.rest()
		return
	}
	if c.stopProbing != nil {
		return
	}
	ctx, stop := context.WithCancel(d.watches.ctx)
	c.stopProbing = stop
	plan, admitted := c.plan, c.admitted
	d.watches.tasks.Go(func() {
		d.clients.probe(ctx, plan, admitted, func(ready bool) {
			d.update(ctx, e, func() { c.admitted = ready })
		})
	})
}

func (c *candidate) rest() {
	if c.stopProbing != nil {
		c.stopProbing()
		c.stopProbing = nil
	}
}
