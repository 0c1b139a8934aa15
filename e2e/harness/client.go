package harness

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

// Client sends requests to one address, as an ingress would: any Host, kept-alive connections.
type Client struct {
	// Address is a host and port that this process can dial.
	Address string
	HTTP    *http.Client

	env *Env
}

// Response is the whole result of a request.
type Response struct {
	Err    error // why there is no complete answer; Status is then 0
	Status int
	Header http.Header
	Body   string
	Pod    string // the testapp pod that answered
	Cold   bool   // whether the request waited for a wake
	Reason string // why rouse answered itself
	Took   time.Duration
}

// Check returns nil for a complete 200.
func (r Response) Check() error {
	if r.Err == nil && r.Status != http.StatusOK {
		return fmt.Errorf("status %d (%s): %.200s", r.Status, r.Reason, r.Body)
	}
	return r.Err
}

// Connect returns a client of a Service's port, once the port accepts connections.
func (e *Env) Connect(service string, port int) *Client {
	e.T.Helper()
	if !OnNode() {
		return e.ConnectTo(e.forward(service, port))
	}
	return e.ConnectTo(net.JoinHostPort(e.Field("Service", service, ".spec.clusterIP"), strconv.Itoa(port)))
}

// forward reaches one pod of a Service from outside the cluster.
func (e *Env) forward(service string, port int) (address string) {
	e.T.Helper()
	output := e.Start("kubectl", "--namespace="+e.Namespace, "port-forward", "--address=127.0.0.1", "service/"+service, ":"+strconv.Itoa(port))
	e.Eventually("a port forward to "+service, func() error {
		if address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(output.String()); address == "" {
			return fmt.Errorf("kubectl printed %q", output)
		}
		return nil
	})
	return address
}

// ConnectTo returns a client of an address, once that accepts connections.
func (e *Env) ConnectTo(address string) *Client {
	e.T.Helper()
	e.Eventually(address+" to accept connections", func() error {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	transport := &http.Transport{MaxIdleConnsPerHost: 1000, DisableCompression: true}
	e.T.Cleanup(transport.CloseIdleConnections)
	return &Client{Address: address, env: e, HTTP: &http.Client{
		Transport:     transport,
		Timeout:       Patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Request builds a request for Do. The target is a path and query.
func (c *Client) Request(method, host, target string, body io.Reader) *http.Request {
	request, err := http.NewRequestWithContext(c.env.T.Context(), method, "http://"+c.Address+target, body)
	if err != nil {
		panic(err) // a mistake in the test's own text
	}
	request.Host = host
	return request
}

// Do sends a request and reads the whole answer.
func (c *Client) Do(request *http.Request) Response {
	start := time.Now()
	response, err := c.HTTP.Do(request)
	if err != nil {
		return Response{Err: err, Took: time.Since(start)}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return Response{Err: err, Body: string(body), Took: time.Since(start)}
	}
	return Response{
		Status: response.StatusCode,
		Header: response.Header,
		Body:   string(body),
		Pod:    response.Header.Get("X-Pod"),
		Cold:   response.Header.Get("X-KEDA-HTTP-Cold-Start") == "true",
		Reason: response.Header.Get("X-Rouse-Reason"),
		Took:   time.Since(start),
	}
}

// Get sends a GET.
func (c *Client) Get(host, target string) Response {
	return c.Do(c.Request(http.MethodGet, host, target, nil))
}

// GetLater sends a GET while the test goes on.
func (c *Client) GetLater(host, target string) <-chan Response {
	done := make(chan Response, 1)
	go func() { done <- c.Get(host, target) }()
	return done
}

// WaitOK repeats a GET until it is answered with 200, as after a route was just applied.
func (c *Client) WaitOK(host, target string) Response {
	c.env.T.Helper()
	var response Response
	c.env.Eventually("200 from "+host+target, func() error {
		response = c.Get(host, target)
		return response.Check()
	})
	return response
}
