// Processes that are large, or never rest, for measuring what it costs to watch.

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

// doze wakes every so many milliseconds, as an idle service does for its housekeeping.
func doze(millis int) {
	go func() {
		for range time.Tick(time.Duration(millis) * time.Millisecond) {
		}
	}()
}

// employ shares 200 jobs a second among that many workers.
func employ(workers int) {
	jobs := make(chan struct{})
	for i := 0; i < workers; i++ {
		go func() {
			for range jobs {
			}
		}()
	}
	go func() {
		for range time.Tick(5 * time.Millisecond) {
			jobs <- struct{}{}
		}
	}()
}
