// Goroutines that run, or wait to.

package main

import (
	"math/rand"
	"runtime"
	"sync/atomic"
	"time"
)

// spin starts n goroutines that give way only when they are preempted.
func spin(n int) {
	for i := 0; i < n; i++ {
		go spinner()
	}
}

//go:noinline
func spinner() {
	for {
	}
}

// jam leaves each P running a goroutine that has queued n more like it, and never returns. Under
// GODEBUG=asyncpreemptoff=1 nothing is scheduled afterwards.
func jam(n int) {
	for i := 0; i < n; i++ {
		go jam(n)
	}
	spinner()
}

// restless starts n goroutines whose stacks grow, shrink and move all the time. In any true
// stack of theirs, left is called only by left or goLeft, and right only by right or goRight.
func restless(n int) {
	for i := 0; i < n; i++ {
		go func() {
			for {
				goLeft(rand.Intn(60))
				goRight(rand.Intn(60))
				time.Sleep(time.Microsecond)
			}
		}()
	}
	go func() {
		for range time.Tick(5 * time.Millisecond) {
			runtime.GC()
		}
	}()
}

func goLeft(depth int)  { left(depth) }
func goRight(depth int) { right(depth) }

//go:noinline
func left(depth int) {
	if depth > 0 {
		left(depth - 1)
	} else {
		runtime.Gosched()
	}
}

//go:noinline
func right(depth int) {
	if depth > 0 {
		right(depth - 1)
	} else {
		runtime.Gosched()
	}
}

var watching, longest int64

// longestStall gives the longest time, in seconds, between two wakings of a goroutine that sleeps
// for a millisecond, since the last call.
func longestStall() float64 {
	if atomic.CompareAndSwapInt64(&watching, 0, 1) {
		go func() {
			for {
				start := time.Now()
				time.Sleep(time.Millisecond)
				if gap := int64(time.Since(start)); gap > atomic.LoadInt64(&longest) {
					atomic.StoreInt64(&longest, gap)
				}
			}
		}()
	}
	time.Sleep(10 * time.Millisecond) // lets it note a stall that has just ended
	return time.Duration(atomic.SwapInt64(&longest, 0)).Seconds()
}
