package readiness

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// userAgent starts as the kubelet's does, since apps exempt that from logs and authentication.
	userAgent = "kube-probe/1.0 (rouse)"
	// maxBody is how much of an answer the kubelet reads.
	maxBody = 10 << 10
	// connectTimeout is short because a new pod's network may drop the first
	// SYN, which the kernel would send again only after a second.
	connectTimeout = 200 * time.Millisecond
)

// probe is a pod's probe, bound to the one address that it may dial.
type probe struct {
	handler        corev1.ProbeHandler
	address        netip.AddrPort
	delay, timeout time.Duration
	successes      int
}

// newProbe returns nil for a probe that only the kubelet can run.
func newProbe(spec *corev1.Probe, c *corev1.Container, ip netip.Addr) *probe {
	var port uint16
	switch {
	case spec.HTTPGet != nil && spec.HTTPGet.Host == "":
		port = containerPort(spec.HTTPGet.Port, c)
	case spec.TCPSocket != nil && spec.TCPSocket.Host == "":
		port = containerPort(spec.TCPSocket.Port, c)
	case spec.GRPC != nil:
		port = containerPort(intstr.FromInt32(spec.GRPC.Port), c)
	}
	if port == 0 {
		return nil
	}
	return &probe{
		handler:   spec.ProbeHandler,
		address:   netip.AddrPortFrom(ip, port),
		delay:     time.Duration(spec.InitialDelaySeconds) * time.Second,
		timeout:   time.Duration(max(spec.TimeoutSeconds, 1)) * time.Second,
		successes: int(max(spec.SuccessThreshold, 1)),
	}
}

// containerPort returns 0 if the container has no such port.
func containerPort(port intstr.IntOrString, c *corev1.Container) uint16 {
	if i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == port.String() }); i >= 0 {
		port = intstr.FromInt32(c.Ports[i].ContainerPort)
	}
	number, err := strconv.ParseUint(port.String(), 10, 16)
	if err != nil {
		return 0
	}
	return uint16(number)
}

// passes runs the probe once, on a connection of its own.
func (p *probe) passes(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", p.address.String())
	if err != nil {
		return false
	}
	defer conn.Close()
	switch {
	case p.handler.HTTPGet != nil:
		return p.passesHTTP(ctx, conn)
	case p.handler.GRPC != nil:
		return p.passesGRPC(ctx, conn)
	}
	return true
}

func (p *probe) passesHTTP(ctx context.Context, conn net.Conn) bool {
	request, err := p.httpRequest(ctx)
	if err != nil {
		return false
	}
	transport := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		TLSClientConfig:        &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // as the kubelet: no certificate names a pod's IP
		ForceAttemptHTTP2:      true,
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: 64 << 10,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, io.LimitReader(response.Body, maxBody))
	// The kubelet follows a redirect, perhaps to a failure, so only it can judge one.
	return err == nil && response.StatusCode/100 == 2
}

func (p *probe) httpRequest(ctx context.Context) (*http.Request, error) {
	get := p.handler.HTTPGet
	target, err := url.Parse(get.Path)
	if err != nil {
		target = &url.URL{Path: get.Path}
	}
	target.Scheme, target.Host = "http", p.address.String()
	if strings.EqualFold(string(get.Scheme), "https") {
		target.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	for _, header := range get.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	if request.Header["User-Agent"] == nil {
		request.Header.Set("User-Agent", userAgent)
	}
	if request.Header["Accept"] == nil {
		request.Header.Set("Accept", "*/*")
	} else if request.Header.Get("Accept") == "" {
		request.Header.Del("Accept")
	}
	request.Host = request.Header.Get("Host")
	return request, nil
}

func (p *probe) passesGRPC(ctx context.Context, conn net.Conn) bool {
	client, err := grpc.NewClient("passthrough:///"+p.address.String(),
		grpc.WithUserAgent(userAgent),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxBody)),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return conn, nil }))
	if err != nil {
		return false
	}
	defer client.Close()
	request := &grpc_health_v1.HealthCheckRequest{}
	if service := p.handler.GRPC.Service; service != nil {
		request.Service = *service
	}
	response, err := grpc_health_v1.NewHealthClient(client).Check(ctx, request)
	return err == nil && response.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING
}
