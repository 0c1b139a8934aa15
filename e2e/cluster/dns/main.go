// Command dns is the test cluster's name server. It answers A queries for
// SERVICE.NAMESPACE.svc.cluster.local and forwards nothing: every other name does not exist.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"time"

	dns "golang.org/x/net/dns/dnsmessage"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
)

// maxAliases ends a loop of ExternalName Services.
const maxAliases = 8

var serviceName = regexp.MustCompile(`^([a-z0-9-]+)\.([a-z0-9-]+)\.svc\.cluster\.local\.?$`)

func main() {
	listen := flag.String("listen", "127.0.0.1:53", "UDP address to serve on")
	kubeconfig := flag.String("kubeconfig", "kubeconfig", "credentials for the API server")
	flag.Parse()
	log.Fatal(serve(*listen, *kubeconfig))
}

func serve(listen, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS, config.Timeout = -1, 3*time.Second
	services, err := coreclient.NewForConfig(config)
	if err != nil {
		return err
	}
	conn, err := net.ListenPacket("udp", listen)
	if err != nil {
		return err
	}
	buf := make([]byte, 1500)
	for {
		n, from, err := conn.ReadFrom(buf)
		if err != nil {
			return err
		}
		var m dns.Message
		if m.Unpack(buf[:n]) != nil || len(m.Questions) != 1 {
			continue
		}
		go func() {
			m.Response, m.Authoritative, m.Additionals = true, true, nil
			m.Answers, m.RCode = answer(services, m.Questions[0])
			if out, err := m.Pack(); err == nil {
				_, _ = conn.WriteTo(out, from) // the client retries
			}
		}()
	}
}

func answer(services coreclient.ServicesGetter, q dns.Question) ([]dns.Resource, dns.RCode) {
	name := strings.ToLower(q.Name.String())
	for range maxAliases {
		parts := serviceName.FindStringSubmatch(name)
		if parts == nil {
			return nil, dns.RCodeNameError
		}
		service, err := services.Services(parts[2]).Get(context.Background(), parts[1], metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return nil, dns.RCodeNameError
		case err != nil:
			return nil, dns.RCodeServerFailure
		case service.Spec.Type == corev1.ServiceTypeExternalName:
			name = service.Spec.ExternalName
			continue
		}
		ip, err := netip.ParseAddr(service.Spec.ClusterIP)
		if err != nil || !ip.Is4() || q.Type != dns.TypeA {
			return nil, dns.RCodeSuccess
		}
		return []dns.Resource{{
			Header: dns.ResourceHeader{Name: q.Name, Class: dns.ClassINET, TTL: 5},
			Body:   &dns.AResource{A: ip.As4()},
		}}, dns.RCodeSuccess
	}
	return nil, dns.RCodeServerFailure
}
