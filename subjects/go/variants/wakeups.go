// Threads that sleep and wake too often.

package main

import "runtime"

// A few thousand empty events a second, each of which wakes a thread.
func churnSlow() {
	events := make(chan struct{})
	times(4, func() { countEvents(events) })
	go func() {
		for {
			events <- struct{}{}
			block(100 * us)
		}
	}()
}

//go:noinline
func countEvents(events <-chan struct{}) {
	for range events {
	}
}

// A caller makes 4,000 small calls a second on one locked goroutine.
func lockedPair() {
	calls, replies := make(chan struct{}), make(chan struct{})
	go serveGraphics(calls, replies)
	go every(5*ms, func() {
		for i := 0; i < 20; i++ {
			calls <- struct{}{}
			<-replies
		}
	})
}

//go:noinline
func serveGraphics(calls <-chan struct{}, replies chan<- struct{}) {
	runtime.LockOSThread()
	for range calls {
		work(5 * us)
		replies <- struct{}{}
	}
}
