// Command addon stands in for the KEDA HTTP add-on in the migration test. It does only what matters
// while the add-on and rouse run side by side: its interceptor serves /queue and no demand stream,
// and its scaler believes whatever /queue the ready interceptors give it.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
)

// namespace holds both the installation and the apps.
var namespace = os.Getenv("NAMESPACE")

func main() {
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	var err error
	switch os.Args[1] {
	case "interceptor":
		err = runInterceptor(terminated)
	case "scaler":
		err = runScaler(terminated)
	default: // the operator has done its work: the test stores what it would have written
		<-terminated.Done()
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// queue is the body of /queue, by "namespace/name".
type queue map[string]counts

type counts struct {
	Concurrency  int
	RequestCount int64
}
