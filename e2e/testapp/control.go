package main

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"
)

// control serves the admin port.
func (a *app) control() http.Handler {
	mux := http.NewServeMux()
	command := func(path string, do func()) {
		mux.HandleFunc(path, func(http.ResponseWriter, *http.Request) { do() })
	}
	command("/ready", func() { a.unready.Store(false) })
	command("/unready", func() { a.unready.Store(true) })
	command("/open", a.openPort)
	command("/close", a.closePort)
	// The pause lets this request's own answer out.
	command("/crash", func() { time.AfterFunc(20*time.Millisecond, func() { os.Exit(1) }) })
	mux.HandleFunc("/burn/{duration}", func(w http.ResponseWriter, r *http.Request) {
		d, err := time.ParseDuration(r.PathValue("duration"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		go burn(d)
	})
	mux.HandleFunc("/gauge/{name}/{value}", a.setGauge)
	mux.HandleFunc("/metrics", a.writeGauges)
	return mux
}

func (a *app) setGauge(w http.ResponseWriter, r *http.Request) {
	value, err := strconv.ParseFloat(r.PathValue("value"), 64)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.gauges[r.PathValue("name")] = value
}

func (a *app) writeGauges(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	a.mu.Lock()
	defer a.mu.Unlock()
	for name, value := range a.gauges {
		fmt.Fprintln(w, name, value)
	}
}
