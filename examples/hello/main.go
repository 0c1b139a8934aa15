// Hello is a small web app for watching rouse wake something. It takes a moment
// to start, as real apps do, and then says which process answered.
package main

import (
	"flag"
	"html/template"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

var page = template.Must(template.New("hello").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>Hello</title>
<body style="font: 1.1rem/1.5 system-ui, sans-serif; max-width: 32rem; margin: 20vh auto; padding: 0 1rem">
<h1>Hello, I am awake</h1>
<p>Process {{.PID}} answered. It has been running for {{.Age}}.</p>
<p>Leave it alone until the terminal says that it sleeps, then reload this page.</p>
</body>
</html>
`))

func main() {
	started := time.Now()
	startup := flag.Duration("startup", 3*time.Second, "how long to wait before listening")
	flag.Parse()
	port := os.Getenv("PORT")
	if port == "" {
		log.Fatal("set PORT to the port to listen on")
	}
	time.Sleep(*startup)

	server := &http.Server{
		Addr:              net.JoinHostPort("127.0.0.1", port),
		ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			_ = page.Execute(w, struct { // fails only if the client has left
				PID int
				Age time.Duration
			}{os.Getpid(), time.Since(started).Round(100 * time.Millisecond)})
		}),
	}
	log.Fatal(server.ListenAndServe())
}
