package discovery

import (
	"context"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"rouse.example/rouse/interceptor/gate"
)

const lookupInterval = 10 * time.Second

// lookup follows the addresses of an ExternalName Service. The name is resolved
// here and not when dialling, so that its addresses are vetted as a pod's are.
type lookup struct {
	name string
	stop context.CancelFunc
	ips  []netip.Addr
}

func (l *lookup) backends(port servicePort) []gate.Backend {
	backends := make([]gate.Backend, len(l.ips))
	for i, ip := range l.ips {
		backends[i] = port.backend(ip, port.number, ip.String())
	}
	return backends
}

func (d *directory) adjustLookup(e *entry) {
	var name string
	if d.config.AllowExternalNames && e.service != nil && len(e.ports) > 0 {
		name = e.service.externalName
	}
	if e.lookup != nil && e.lookup.name != name {
		e.lookup.stop()
		e.lookup = nil
	}
	if e.lookup != nil || name == "" {
		return
	}
	ctx, stop := context.WithCancel(d.watches.ctx)
	l := &lookup{name: name, stop: stop}
	e.lookup = l
	d.watches.tasks.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			addresses, err := d.clients.lookupHost(ctx, name)
			if err != nil {
				d.watches.log.Warn("Cannot resolve an ExternalName Service; keeping its last addresses", "service", e.name.String(), "error", err)
				return
			}
			d.update(ctx, e, func() { l.ips = routable(addresses...) })
		}, lookupInterval)
	})
}

func routable(addresses ...string) (ips []netip.Addr) {
	for _, address := range addresses {
		if ip, ok := parseRoutable(address); ok {
			ips = append(ips, ip)
		}
	}
	return ips
}
