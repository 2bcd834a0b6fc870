// Locks, and stops of the world.

package main

import (
	"runtime"
	"sync"
	"time"
)

// Eight goroutines share a lock that is held across a wait, so the CPUs are idle.
func lockFew() {
	var mu sync.Mutex
	times(8, func() {
		for {
			appendJournal(&mu)
		}
	})
}

// A writer keeps 40 readers out for most of the time.
func lockReaders() {
	var mu sync.RWMutex
	go every(50*ms, func() {
		mu.Lock()
		time.Sleep(40 * ms)
		mu.Unlock()
	})
	times(40, func() { every(10*ms, func() { lookUpRoute(&mu) }) })
}

// A lock is never released, and each request joins the queue.
func lockStuck() {
	var mu sync.Mutex
	mu.Lock()
	go every(20*ms, func() { go appendJournal(&mu) })
	time.Sleep(400 * ms)
}

//go:noinline
func appendJournal(mu *sync.Mutex) {
	mu.Lock()
	time.Sleep(2 * ms)
	mu.Unlock()
}

//go:noinline
func lookUpRoute(mu *sync.RWMutex) {
	mu.RLock()
	work(5 * us)
	mu.RUnlock()
}

// Few stops, but long ones: a sixth of the time goes to dumping every stack.
func stwDumps() {
	never := make(chan int)
	times(3000, func() { <-never })
	go every(5*ms, func() { work(100 * us) })
	go dumpStacks()
}

//go:noinline
func dumpStacks() {
	dump := make([]byte, 4<<20)
	for {
		start := time.Now()
		runtime.Stack(dump, true)
		time.Sleep(5 * time.Since(start))
	}
}

// Many short stops, none of them the collector's.
func stwStats() {
	times(procs, compress)
	go exportStats()
}

//go:noinline
func exportStats() {
	var stats runtime.MemStats
	for {
		runtime.ReadMemStats(&stats)
	}
}
