package main

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"

	"rouse.example/rouse/e2e/harness"
)

// startLightTraffic wakes an app. The function that it returns then sends it a
// 5 ms request every 5 s, against a cooldown of 30 s and the usual polling.
func (b *bench) startLightTraffic(length time.Duration) func() {
	history := b.sleeper(harness.App{Name: "light"}, "scaledownPeriod: 30\nscaledObject: {pollingInterval: 15}")
	b.rouse.WaitOK("light.test", "/")
	return func() {
		requests, cold, failed := 0, 0, 0
		for end := time.Now().Add(length); time.Now().Before(end) && b.T.Context().Err() == nil; requests++ {
			time.Sleep(5 * time.Second)
			response := b.rouse.Get("light.test", "/?delay=5ms")
			if !assert.NoError(b.T, response.Check()) {
				failed++
			}
			if response.Cold {
				cold++
			}
		}
		fmt.Printf("\nOne 5 ms request every 5 s, cooldown 30 s, for %s\n  %d needless cold starts and %d failures in %d requests; replicas went %v\n",
			length, cold, failed, requests, history.Values())
	}
}
