// Threads and goroutines that pile up.

package main

import "time"

// Eight more calls hang each second.
func threadsCreep() {
	times(10, statStaleMount)
	go every(125*ms, func() { go statStaleMount() })
}

// A hundred goroutines spend their time in short blocking calls.
func threadsSteady() {
	times(100, readSlowDisk)
	time.Sleep(300 * ms)
}

//go:noinline
func statStaleMount() { block(time.Hour) }

//go:noinline
func readSlowDisk() {
	for {
		block(200 * ms)
	}
}

// Five goroutines a second are lost, among 2,000 idle ones and 100 that come and go.
func leakSlow() {
	never := make(chan int)
	times(2000, func() { <-never })
	go poisson(200, func() { go time.Sleep(500 * ms) })
	go every(200*ms, func() { go sendResult(make(chan int)) })
	time.Sleep(600 * ms)
}

// One request in ten never gets its answer, and waits where the others do.
func leakRequests() {
	requests := 0
	go poisson(300, func() {
		answer := make(chan int, 1)
		if requests++; requests%10 != 0 {
			time.AfterFunc(30*ms, func() { answer <- 1 })
		}
		go awaitAnswer(answer)
	})
}

//go:noinline
func awaitAnswer(answer <-chan int) { <-answer }

// The lost goroutines go on waking.
func leakTickers() { go every(50*ms, func() { go refreshLease() }) }

// Thirty are lost at once, every 700 ms.
func leakBatches() {
	go every(700*ms, func() { times(30, func() { sendResult(make(chan int)) }) })
}

//go:noinline
func sendResult(result chan<- int) { result <- 1 }

//go:noinline
func refreshLease() {
	for range time.Tick(time.Second) {
	}
}
