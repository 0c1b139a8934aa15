package conformance

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"rouse.example/rouse/internal/route"
)

// wire is one end of an HTTP/1 connection, driven byte by byte.
type wire struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

func newWire(t *testing.T, conn net.Conn) *wire {
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	return &wire{Conn: conn, t: t, reader: bufio.NewReader(conn)}
}

// dial connects to the engine as a client.
func (r *rig) dial() *wire {
	conn, err := net.Dial("tcp", r.address)
	require.NoError(r.t, err)
	if r.tls {
		conn = tls.Client(conn, r.clientTLS(h1))
	}
	return newWire(r.t, conn)
}

// scripted is a backend whose every byte the test writes.
type scripted struct {
	t     *testing.T
	conns chan net.Conn
}

// script adds the route for app.test, with a scripted backend.
func (r *rig) script(edits ...func(*route.Route)) *scripted {
	r.route("app", edits...)
	listener, backend := r.listen("app")
	r.supply("app", backend)
	return newScripted(r.t, listener)
}

func newScripted(t *testing.T, listener net.Listener) *scripted {
	s := &scripted{t: t, conns: make(chan net.Conn, 100)}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.conns <- conn
		}
	}()
	return s
}

// accept returns the next connection that brings a request. A dial may be given up before it is used.
func (s *scripted) accept() *wire {
	s.t.Helper()
	for {
		w := newWire(s.t, await(s.t, s.conns, "a connection to the backend"))
		if _, err := w.reader.Peek(1); err == nil {
			return w
		}
	}
}

// exchange sends the start of a request, and returns both ends with the head that the backend got.
func (r *rig) exchange(request string, edits ...func(*route.Route)) (client, backend *wire, got head) {
	r.t.Helper()
	s := r.script(edits...)
	client = r.dial()
	client.send(request)
	backend = s.accept()
	return client, backend, backend.head()
}

// lines makes a head.
func lines(each ...string) string { return strings.Join(each, "\r\n") + "\r\n\r\n" }

// request makes the head of a request for app.test.
func request(methodAndTarget string, fields ...string) string {
	return lines(append([]string{methodAndTarget + " HTTP/1.1", "Host: " + host}, fields...)...)
}

const (
	chunked   = "Transfer-Encoding: chunked"
	lastChunk = "0\r\n\r\n"
	ok        = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
)

func chunk(data string) string {
	return strconv.FormatInt(int64(len(data)), 16) + "\r\n" + data + "\r\n"
}

func length(body string) string { return "Content-Length: " + strconv.Itoa(len(body)) }

func (w *wire) send(text string) {
	w.t.Helper()
	_, err := io.WriteString(w, text)
	require.NoError(w.t, err)
}

// sendLater is for more than the sockets can hold while nobody reads. The result shows at the other end.
func (w *wire) sendLater(text string) {
	go func() { _, _ = io.WriteString(w, text) }()
}

func (w *wire) closeWrite() {
	w.t.Helper()
	require.NoError(w.t, w.Conn.(interface{ CloseWrite() error }).CloseWrite())
}

// reset closes the connection as a crash does.
func (w *wire) reset() {
	conn := w.Conn
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	require.NoError(w.t, conn.(*net.TCPConn).SetLinger(0))
	conn.Close()
}

// head is a first line and its field lines, as they were sent.
type head struct {
	first  string
	fields []string
}

func (h head) status() int {
	status, _ := strconv.Atoi(strings.Fields(h.first)[1])
	return status
}

func fieldName(line string) string {
	name, _, _ := strings.Cut(line, ":")
	return strings.ToLower(name)
}

// value joins the lines of one field.
func (h head) value(name string) string {
	var values []string
	for _, line := range h.fields {
		if fieldName(line) == strings.ToLower(name) {
			values = append(values, strings.TrimSpace(line[len(name)+1:]))
		}
	}
	return strings.Join(values, ", ")
}

// byName orders lines by name. Only the order among lines of one name has a meaning (RFC 9110, section 5.3).
func byName(fields ...string) []string {
	return slices.SortedStableFunc(slices.Values(fields), func(a, b string) int { return strings.Compare(fieldName(a), fieldName(b)) })
}

func (w *wire) line() (string, error) {
	line, err := w.reader.ReadString('\n')
	if err != nil {
		return "", errors.Join(io.ErrUnexpectedEOF, err)
	}
	line, ok := strings.CutSuffix(line, "\r\n")
	require.True(w.t, ok, "%q ends in a bare LF", line)
	return line, nil
}

func (w *wire) section() (fields []string, err error) {
	for {
		line, err := w.line()
		if line == "" {
			return fields, err
		}
		fields = append(fields, line)
	}
}

func (w *wire) head() head {
	w.t.Helper()
	all, err := w.section()
	require.NoError(w.t, err)
	require.NotEmpty(w.t, all)
	return head{all[0], all[1:]}
}

// tryBody reads a body as RFC 9112, section 6.3 frames it.
func (w *wire) tryBody(h head) (body string, trailers []string, err error) {
	var data strings.Builder
	switch declared := h.value("Content-Length"); {
	case h.value("Transfer-Encoding") != "":
		require.Empty(w.t, declared, "a length beside chunks")
		if err = w.copyChunks(&data); err == nil {
			trailers, err = w.section()
		}
	case declared != "":
		size, parseErr := strconv.ParseInt(declared, 10, 64)
		require.NoError(w.t, parseErr)
		_, err = io.CopyN(&data, w.reader, size)
	case strings.HasPrefix(h.first, "HTTP/"):
		_, err = io.Copy(&data, w.reader)
	}
	require.NotErrorIs(w.t, err, os.ErrDeadlineExceeded, "the body neither ended nor failed")
	return data.String(), trailers, err
}

func (w *wire) copyChunks(to io.Writer) error {
	for {
		data, err := w.tryChunk()
		if _, _ = io.WriteString(to, data); data == "" || err != nil {
			return err
		}
	}
}

func (w *wire) tryChunk() (string, error) {
	line, err := w.line()
	if err != nil {
		return "", err
	}
	digits, _, _ := strings.Cut(line, ";")
	size, err := strconv.ParseUint(digits, 16, 31)
	if err != nil || size == 0 {
		return "", err
	}
	data := make([]byte, size+2)
	if _, err := io.ReadFull(w.reader, data); err != nil {
		return "", err
	}
	require.Equal(w.t, "\r\n", string(data[size:]))
	return string(data[:size]), nil
}

// expectChunks reads chunks, however they are cut, until it has want.
func (w *wire) expectChunks(want string) {
	w.t.Helper()
	got := ""
	for len(got) < len(want) {
		data, err := w.tryChunk()
		require.NoError(w.t, err)
		require.NotEmpty(w.t, data, "the body ended")
		got += data
	}
	require.Equal(w.t, want, got)
}

func (w *wire) body(h head) string {
	w.t.Helper()
	body, _, err := w.tryBody(h)
	require.NoError(w.t, err)
	return body
}

// expectResponse reads a whole response.
func (w *wire) expectResponse(status int, body string) head {
	w.t.Helper()
	h := w.head()
	require.Equal(w.t, status, h.status(), "%v", h)
	require.Equal(w.t, body, w.body(h))
	return h
}

// expectRefusal reads an error of rouse's own.
func (w *wire) expectRefusal(status int, reason string) head {
	w.t.Helper()
	h := w.head()
	require.Equal(w.t, status, h.status(), "%v", h)
	require.Equal(w.t, reason, h.value("X-Rouse-Reason"))
	w.body(h)
	return h
}

func (w *wire) expect(want string) {
	w.t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(w.reader, got)
	require.NoError(w.t, err)
	require.Equal(w.t, want, string(got))
}

// rest returns all that comes until the connection is closed or reset.
func (w *wire) rest() string {
	w.t.Helper()
	rest, err := io.ReadAll(w.reader)
	require.NotErrorIs(w.t, err, os.ErrDeadlineExceeded, "the connection stayed open")
	return string(rest)
}

func (w *wire) expectClosed() {
	w.t.Helper()
	require.Empty(w.t, w.rest())
}
