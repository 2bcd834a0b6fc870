// Healthy programs that each show one sign of an incident.

package main

import (
	"math/rand"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

// A pool grows by 500 workers a second, and is full after one.
func okFilling() {
	jobs, workers := make(chan struct{}), 0
	go every(2*ms, func() {
		if workers < 500 {
			workers++
			go countEvents(jobs)
		}
		jobs <- struct{}{}
	})
}

// Each of 2,000 keys gets a goroutine when it is first asked for, so the growth slows.
func okCache() {
	var owners [2000]chan struct{}
	go poisson(800, func() {
		owner := &owners[rand.Intn(len(owners))]
		if *owner == nil {
			*owner = make(chan struct{})
			go countEvents(*owner)
		}
		*owner <- struct{}{}
	})
}

// About 600 sessions come and go at random, so their number wanders.
func okSessions() {
	session := func() { time.Sleep(time.Duration(rand.ExpFloat64() * 3e9)) }
	times(600, session)
	go poisson(200, func() { go session() })
}

// Fifty goroutines share a lock that each holds briefly.
func okMutex() {
	var mu sync.Mutex
	times(50, func() {
		poisson(40, func() {
			mu.Lock()
			work(20 * us)
			mu.Unlock()
		})
	})
}

// One goroutine waits once for a lock, for 3 s. From Go 1.20 the runtime times each
// goroutine's every eighth wait and counts it eight times, and this is such a wait.
func okLongWait() {
	var locks [16]sync.Mutex
	for i := range locks {
		locks[i].Lock()
	}
	go func() {
		for i := range locks {
			locks[i].Lock()
		}
	}()
	total := []metrics.Sample{{Name: "/sync/mutex/wait/total:seconds"}}
	waited := func() float64 { metrics.Read(total); return total[0].Value.Float64() }
	release := func(i int) { locks[i].Unlock(); time.Sleep(20 * ms) }
	time.Sleep(20 * ms)
	timed := 0
	for before := waited(); ; timed++ {
		if release(timed); waited() > before+0.05 {
			break
		}
	}
	for i := timed + 1; i < timed+8; i++ {
		release(i)
	}
	time.AfterFunc(3*time.Second, locks[timed+8].Unlock)
}

// Eight locked goroutines draw 60 frames a second, beside a busy server.
func okLocked() {
	times(8, func() {
		runtime.LockOSThread()
		every(16*ms, func() { work(100 * us) })
	})
	serveAndCall(2000, 0)
}

// A fixed pool of 16 makes blocking calls.
func okBlocking() { times(16, readSlowDisk) }
