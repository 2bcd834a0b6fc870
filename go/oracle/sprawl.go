// A process that is large and never rests, for measuring what it costs to watch.

package main

import (
	"fmt"
	"syscall"
	"time"
)

// sprawl takes "THREADS GOROUTINES". It blocks that many threads in the kernel, parks that many
// goroutines, and from then on wakes 100 times a second.
func sprawl(argument string) interface{} {
	var threads, goroutines int
	_, err := fmt.Sscan(argument, &threads, &goroutines)
	check(err)
	for i := 0; i < threads; i++ {
		go func() {
			for {
				syscall.Pause()
			}
		}()
	}
	crowd(goroutines)
	go func() {
		for range time.Tick(10 * time.Millisecond) {
		}
	}()
	return nil
}
