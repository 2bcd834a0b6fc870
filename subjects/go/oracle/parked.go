// Goroutines that never move, in every kind of wait and under every kind of frame.

package main

import (
	"context"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

var never, neither = make(chan int), make(chan int)

// park starts them. They reach their waits soon after.
func park() {
	var lock sync.Mutex
	var shared sync.RWMutex
	var group sync.WaitGroup
	lock.Lock()
	shared.Lock()
	group.Add(1)
	condition := sync.NewCond(new(sync.Mutex))
	var pipe [2]int
	check(syscall.Pipe(pipe[:]))
	polled, writer, err := os.Pipe()
	check(err)
	keep = writer

	for count, wait := range []func(){
		func() { select {} },
		func() { neither <- <-never },
		func() { make(chan int) <- 1 },
		func() { time.Sleep(48 * time.Hour) },
		func() { lock.Lock() },
		func() { shared.RLock() },
		func() { condition.L.Lock(); condition.Wait() },
		func() { io.ReadFull(polled, make([]byte, 1)) },
		func() { runtime.LockOSThread(); receive() },
		func() { readForever(pipe[0]) },
		group.Wait,
		either,
		outer,
		twoSites,
		underLargeFrame,
		whileFaulting,
		func() { recurse(40, receive) },
		func() { waiter(&embedding{}).wait() },
		inCallback,
	} {
		for i := 0; i <= count%4; i++ {
			go wait()
		}
	}
	go withArguments(1, "two")
}

var keep interface{}

func receive() { <-never }

func either() {
	select {
	case <-never:
	case <-neither:
	}
}

func readForever(fd int) {
	for {
		syscall.Read(fd, make([]byte, 1))
	}
}

// The compiler folds inner and middle into outer.
func outer()  { middle() }
func middle() { inner() }
func inner()  { <-never }

var turns = make(chan bool, 1)

// twoSites waits on one of two lines, by turns, at the same depth.
func twoSites() {
	select {
	case turns <- true:
		<-never
	case <-turns:
		<-never
	}
}

//go:noinline
func underLargeFrame() {
	var large [100_000]byte
	recurse(1, receive)
	large[len(os.Args)]++
	keep = large[1]
}

// whileFaulting waits in a deferred call, above a frame that a signal interrupted.
func whileFaulting() {
	defer receive()
	var nowhere *int
	*nowhere = 1
}

//go:noinline
func recurse(depth int, bottom func()) {
	if depth == 0 {
		bottom()
		return
	}
	recurse(depth-1, bottom)
}

// A call of embedding's wait goes through a method that the compiler writes.
type (
	waiter    interface{ wait() }
	embedded  struct{ _ int }
	embedding struct {
		_ int
		embedded
	}
)

//go:noinline
func (embedded) wait() { <-never }

//go:noinline
func withArguments(int, string) { <-never }

// crowd parks n goroutines under four stacks of a few frames.
func crowd(n int) {
	var started sync.WaitGroup
	started.Add(n)
	for i := 0; i < n; i++ {
		go func(kind int) {
			started.Done()
			recurse(kind, []func(){receive, either, outer, receive}[kind])
		}(i % 4)
	}
	started.Wait()
}

// label parks one goroutine that has pprof labels.
func label() {
	pprof.Do(context.Background(), pprof.Labels("route", "/cart", "tenant", "acme"), func(context.Context) {
		go receive()
	})
	time.Sleep(20 * time.Millisecond)
}

// tangle parks n goroutines. Each holds a lock, and all but one in a hundred wait for the one before.
func tangle(n int) {
	locks := make([]sync.Mutex, n)
	var started sync.WaitGroup
	started.Add(n)
	for i := range locks {
		go func(i int) {
			locks[i].Lock()
			defer locks[i].Unlock()
			started.Done()
			started.Wait()
			if i%100 == 0 {
				receive()
			}
			locks[i-1].Lock()
		}(i)
	}
	started.Wait()
	time.Sleep(500 * time.Millisecond)
}
