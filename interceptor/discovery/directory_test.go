package discovery

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rouse.example/rouse/interceptor/gate"
)

func edited[T any](object *T, edit func(*T)) *T {
	edit(object)
	return object
}

func TestBackendsFromSlices(t *testing.T) {
	type slices = []runtime.Object
	a, b := at("a", "192.0.2.1"), at("b", "192.0.2.2")
	dualStack := slices{newSlice("4", "web", 8080, a), newSlice("6", "web", 8080, at("a", "2001:db8::1"))}
	for name, row := range map[string]struct {
		service func(*corev1.ServiceSpec)
		slices  slices
		want    []string
	}{
		"absent conditions mean ready": {slices: slices{newSlice("1", "web", 8080, a)}, want: []string{"192.0.2.1:8080"}},
		"unready":                      {slices: slices{newSlice("1", "web", 8080, with(a, false, false, false))}},
		"published though unready":     {slices: slices{newSlice("1", "web", 8080, with(a, true, false, false))}},
		"terminating but serving":      {slices: slices{newSlice("1", "web", 8080, with(a, true, true, true))}},
		"terminating in one slice":     {slices: slices{newSlice("1", "web", 8080, a), newSlice("2", "web", 8080, with(a, false, true, true))}},
		"another Service's":            {slices: slices{newSlice("1", "other", 8080, a)}},
		"in two slices":                {slices: slices{newSlice("1", "web", 8080, a), newSlice("2", "web", 8080, a)}, want: []string{"192.0.2.1:8080"}},
		"a port number for each slice": {
			slices: slices{newSlice("1", "web", 8080, a), newSlice("2", "web", 3000, b)}, want: []string{"192.0.2.1:8080", "192.0.2.2:3000"},
		},
		"first address only, and no pod": {
			slices: slices{newSlice("1", "web", 8080, discoveryv1.Endpoint{Addresses: []string{"192.0.2.1", "192.0.2.2"}}, discoveryv1.Endpoint{})},
			want:   []string{"192.0.2.1:8080"},
		},
		"slice without the port": {slices: slices{edited(newSlice("1", "web", 8080, a), func(s *discoveryv1.EndpointSlice) { s.Ports = s.Ports[:1] })}},
		"FQDN slice": {
			slices: slices{edited(newSlice("1", "web", 8080, a), func(s *discoveryv1.EndpointSlice) { s.AddressType = discoveryv1.AddressTypeFQDN })},
		},
		"port without a number": {
			service: func(s *corev1.ServiceSpec) { s.Ports[0].TargetPort = intstr.FromInt32(5000) },
			slices:  slices{edited(newSlice("1", "web", 0, a), func(s *discoveryv1.EndpointSlice) { s.Ports[1].Port = nil })},
			want:    []string{"192.0.2.1:5000"},
		},
		"dual stack": {slices: dualStack, want: []string{"192.0.2.1:8080"}},
		"dual stack, IPv6 first": {
			service: func(s *corev1.ServiceSpec) {
				s.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol, corev1.IPv4Protocol}
			},
			slices: dualStack, want: []string{"[2001:db8::1]:8080"},
		},
		"headless without ports": {
			service: func(s *corev1.ServiceSpec) { s.ClusterIP, s.Ports = corev1.ClusterIPNone, nil },
			slices:  slices{newSlice("1", "web", 8080, a)}, want: []string{"192.0.2.1:80"},
		},
		"loopback": {slices: slices{newSlice("1", "web", 8080, at("x", "127.0.0.1"), b)}, want: []string{"192.0.2.2:8080"}},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, direct, func(t *testing.T, c *cluster) {
				service := newService("web")
				if row.service != nil {
					row.service(&service.Spec)
				}
				c.start()
				c.apply(append(slices{newRoute("web", "web", ""), service}, row.slices...)...)
				assert.Equal(t, row.want, c.addresses(web))
			})
		})
	}
}

func TestOnlyRoutableAddressesAreTaken(t *testing.T) {
	for _, address := range []string{
		"127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1", "169.254.1.1", "::ffff:169.254.1.1", "fe80::1", "2001:db8::1%eth0",
		"0.0.0.0", "::", "224.0.0.1", "ff02::1", "255.255.255.255", "localhost", "0177.0.0.1", "2130706433", "",
	} {
		_, ok := parseRoutable(address)
		assert.False(t, ok, address)
	}
	for _, address := range []string{"10.244.0.5", "100.64.0.1", "192.0.2.1", "240.0.0.1", "fd00::5", "2001:db8::1"} {
		_, ok := parseRoutable(address)
		assert.True(t, ok, address)
	}
}

func TestRelabelledSliceLeavesItsService(t *testing.T) {
	inCluster(t, direct, func(t *testing.T, c *cluster) {
		c.start()
		c.apply(newRoute("web", "web", ""), newService("web"), newSlice("1", "web", 8080, at("a", "192.0.2.1")))
		c.apply(newSlice("1", "other", 8080, at("a", "192.0.2.1")))
		assert.Empty(t, c.addresses(web))
	})
}

func TestMissingServiceOrPortFailsAfterAGrace(t *testing.T) {
	inCluster(t, direct, func(t *testing.T, c *cluster) {
		c.start()
		pass(time.Minute)
		c.apply(newRoute("web", "web", ""))
		pass(grace - time.Millisecond)
		assert.Empty(t, c.failure(web), "the Service may be next in the same kubectl apply")
		pass(time.Millisecond)
		assert.Equal(t, gate.ServiceNotFound, c.failure(web))

		c.apply(edited(newService("web"), func(s *corev1.Service) { s.Spec.Ports[0].Port = 81 }))
		assert.Equal(t, gate.PortNotFound, c.failure(web))
		c.apply(newService("web"))
		assert.Empty(t, c.failure(web))

		c.remove(newService("web"))
		assert.Empty(t, c.failure(web), "the Service may be being replaced")
		pass(grace)
		assert.Equal(t, gate.ServiceNotFound, c.failure(web))
	})
}

func TestServiceAddressMode(t *testing.T) {
	inCluster(t, Config{EarlyAdmission: true}, func(t *testing.T, c *cluster) {
		service := edited(newService("web"), func(s *corev1.Service) { s.Spec.Ports[0].AppProtocol = new("kubernetes.io/h2c") })
		c.apply(newRoute("web", "web", ""), service, newSlice("1", "web", 8080, at("a", "192.0.2.1")))
		c.start()
		got, _ := c.gate(web)
		assert.Equal(t, gate.Service{Address: "198.51.100.1:80", Backends: []gate.Backend{{Address: "192.0.2.1:8080", Pod: "a", H2C: true}}}, got)
		c.setWaiting(true)
		assert.Zero(t, c.openWatches("pods"))

		service.Spec.ClusterIP = corev1.ClusterIPNone
		c.apply(service)
		got, _ = c.gate(web)
		assert.Empty(t, got.Address, "a headless Service has no address of its own")
	})
}

func TestExternalNameNeedsTheInstallationsLeave(t *testing.T) {
	external := edited(newService("web"), func(s *corev1.Service) {
		s.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "status.example.com"}
	})
	inCluster(t, direct, func(t *testing.T, c *cluster) {
		c.apply(newRoute("web", "web", ""), external)
		c.start()
		pass(grace)
		assert.Equal(t, externalNameRefused, c.failure(web))
	})
	inCluster(t, Config{AllowExternalNames: true}, func(t *testing.T, c *cluster) {
		c.apply(newRoute("web", "web", ""), external)
		c.start()
		assert.Equal(t, []string{"192.0.2.77:80"}, c.addresses(web), "its loopback address is refused even so")
	})
}
