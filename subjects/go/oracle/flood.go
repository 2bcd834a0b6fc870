// An overload that can be ended.

package main

import (
	"runtime"
	"sync/atomic"
	"time"
)

var floods int64

// flood ends the last flood, and starts n goroutines that are always runnable and take short turns.
func flood(n int) {
	own := atomic.AddInt64(&floods, 1)
	for i := 0; i < n; i++ {
		go flooder(own)
	}
}

//go:noinline
func flooder(own int64) {
	for atomic.LoadInt64(&floods) == own {
		for start := time.Now(); time.Since(start) < 500*time.Microsecond; {
		}
		runtime.Gosched()
	}
}
