package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"
	"time"
)

func (a *app) serve(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/readyz":
		if a.unready.Load() || time.Now().Before(a.readyAt) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	case "/metrics":
		a.writeGauges(w, r)
	default:
		a.answer(w, r)
	}
}

// answer names the pod and describes the request. It logs X-Request-Id, so that deliveries
// can be counted across pods, and obeys these query parameters:
//
//	delay=1s   wait before answering
//	burn=50ms  spin the CPU before answering
//	status=503 answer with this status
//	stream=10s write a line every 100 ms for this long, then "done"
//	size=1024  answer with this many bytes
func (a *app) answer(w http.ResponseWriter, r *http.Request) {
	inFlight := a.inFlight.Add(1)
	defer a.inFlight.Add(-1)
	if id := r.Header.Get("X-Request-Id"); id != "" {
		log.Println("request", id)
	}
	received, _ := io.Copy(io.Discard, r.Body)

	query := r.URL.Query()
	duration := func(name string) time.Duration {
		d, _ := time.ParseDuration(query.Get(name))
		return d
	}
	burn(duration("burn"))
	if !sleep(r.Context(), duration("delay")) {
		return
	}

	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Pod", a.pod)
	w.Header().Set("X-In-Flight", strconv.FormatInt(inFlight, 10))
	if status, err := strconv.Atoi(query.Get("status")); err == nil {
		w.WriteHeader(status)
	}
	switch size, err := strconv.Atoi(query.Get("size")); {
	case query.Has("stream"):
		stream(w, r, duration("stream"))
	case err == nil:
		fill(w, size)
	default:
		fmt.Fprintf(w, "%s answered %s %s%s with a body of %d bytes\n", a.pod, r.Method, r.Host, r.RequestURI, received)
		_ = r.Header.Write(w)
	}
}

var filler = bytes.Repeat([]byte{'x'}, 32<<10)

// fill takes no memory of its own, as thousands of answers may wait for their readers.
func fill(w io.Writer, size int) {
	for ; size > 0; size -= len(filler) {
		if _, err := w.Write(filler[:min(size, len(filler))]); err != nil {
			return
		}
	}
}

func stream(w http.ResponseWriter, r *http.Request, d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		fmt.Fprintln(w, "tick")
		if http.NewResponseController(w).Flush() != nil || !sleep(r.Context(), 100*time.Millisecond) {
			return
		}
	}
	fmt.Fprintln(w, "done")
}

func burn(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
	}
}
