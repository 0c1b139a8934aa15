package main

import (
	"bytes"
	"errors"
	"unsafe"

	"rouse.example/rouse/interceptor/http1"
	"rouse.example/rouse/interceptor/socket"
)

// Load and backend share a core, and must together be about as cheap as the
// proxy, or it would be measured half idle. So they do not use net/http.

// readHead returns the next head, which is valid until it is discarded.
func readHead(conn *socket.Conn) (string, error) {
	for searched := 0; ; {
		data := conn.Buffered()
		if length := http1.HeadLength(data, searched); length > 0 {
			return unsafe.String(&data[0], length), nil
		}
		searched = len(data)
		if err := conn.Fill(); err != nil {
			return "", err
		}
	}
}

// readBody reads a body and, unless it is in chunks, compares it with content.
func readBody(conn *socket.Conn, body *http1.Body) error {
	for !body.Done() {
		if len(conn.Buffered()) == 0 {
			if err := conn.Fill(); err != nil {
				return err
			}
		}
		expected := content[min(body.DataBytes(), largeSize):]
		n, err := body.Scan(conn.Buffered())
		if err != nil {
			return err
		}
		if !body.Chunked() && !bytes.HasPrefix(expected, conn.Buffered()[:n]) {
			return errors.New("wrong bytes in the body")
		}
		conn.Discard(n)
	}
	return nil
}
