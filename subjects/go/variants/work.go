// Building blocks: CPU work of a known length, arrivals, and a blocking system call.

package main

import (
	"math/rand"
	"syscall"
	"time"
)

const (
	us = time.Microsecond
	ms = time.Millisecond
)

var roundsPerMilli int64

// calibrate takes the fastest of several tries, so that a busy machine does not lighten the load.
func calibrate() {
	const rounds = 100000
	for try := 0; try < 20; try++ {
		start := time.Now()
		mix(rounds)
		if rate := rounds * int64(ms) / int64(time.Since(start)); rate > roundsPerMilli {
			roundsPerMilli = rate
		}
	}
}

//go:noinline
func mix(rounds int64) (x int64) {
	for ; rounds > 0; rounds-- {
		x = (x^x>>9)*31 + rounds
	}
	return x
}

// work uses about d of CPU time.
func work(d time.Duration) { mix(roundsPerMilli * int64(d) / int64(ms)) }

// times starts n goroutines.
func times(n int, body func()) {
	for i := 0; i < n; i++ {
		go body()
	}
}

// every calls arrive once in each period.
func every(period time.Duration, arrive func()) {
	for range time.Tick(period) {
		arrive()
	}
}

// poisson calls arrive at random moments, and catches up after a delay.
func poisson(perSecond float64, arrive func()) {
	for next := time.Now(); ; arrive() {
		next = next.Add(time.Duration(rand.ExpFloat64() / perSecond * 1e9))
		time.Sleep(time.Until(next))
	}
}

// block holds the calling thread in nanosleep(2).
func block(d time.Duration) {
	left := syscall.NsecToTimespec(int64(d))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}
