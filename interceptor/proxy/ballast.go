package proxy

import (
	"runtime/debug"
	"sync"
	"weak"
)

// ballast is memory that is never touched. The collector runs whenever the heap
// has doubled, and rouse's heap is so small that net/http's garbage would set it
// off every few hundred requests. Only HTTP/2 connections keep the ballast
// alive, so an interceptor without them stays as small as it was.
type ballast struct{ weight []byte }

var sharedBallast struct {
	sync.Mutex
	weak.Pointer[ballast]
}

func holdBallast() *ballast {
	sharedBallast.Lock()
	defer sharedBallast.Unlock()
	held := sharedBallast.Value()
	if held == nil {
		held = &ballast{weight: make([]byte, min(24<<20, debug.SetMemoryLimit(-1)/8))}
		sharedBallast.Pointer = weak.Make(held)
	}
	return held
}
