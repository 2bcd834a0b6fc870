// What the runtime says about itself, and work that makes its numbers move.

package main

import (
	"bytes"
	"math"
	"os"
	"os/signal"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

// A histogram has one more count than edges: the first is of times below the first edge.
type histogram struct {
	Counts []uint64 `json:"counts"`
	Edges  []uint64 `json:"edges"` // nanoseconds
}

// account gives the scheduler's metrics by their names in runtime/metrics, and a few more.
func account() map[string]interface{} {
	samples := []metrics.Sample{
		{Name: "/gc/pauses:seconds"},
		{Name: "/sched/goroutines-created:goroutines"},
		{Name: "/sched/latencies:seconds"},
		{Name: "/sched/pauses/total/other:seconds"},
		{Name: "/sync/mutex/wait/total:seconds"},
	}
	metrics.Read(samples)
	all := map[string]interface{}{
		"version":    runtime.Version(),
		"goroutines": runtime.NumGoroutine(),
		"cgo_calls":  runtime.NumCgoCall(),
		"maxprocs":   runtime.GOMAXPROCS(0),
	}
	for _, sample := range samples {
		switch value := sample.Value; value.Kind() {
		case metrics.KindUint64:
			all[sample.Name] = value.Uint64()
		case metrics.KindFloat64:
			all[sample.Name] = value.Float64()
		case metrics.KindFloat64Histogram:
			h := histogram{Counts: value.Float64Histogram().Counts}
			for _, edge := range value.Float64Histogram().Buckets {
				if !math.IsInf(edge, 0) {
					h.Edges = append(h.Edges, uint64(math.Round(edge*1e9)))
				}
			}
			all[sample.Name] = h
		}
	}
	return all
}

// exercise starts 1,000 goroutines that queue for a lock and end, stops the world in both ways,
// calls C from a thread that then ends, and starts the thread that waits for signals.
func exercise() {
	var lock sync.Mutex
	var done sync.WaitGroup
	lock.Lock()
	for i := 0; i < 1000; i++ {
		done.Add(1)
		go func() {
			defer done.Done()
			lock.Lock()
			defer lock.Unlock()
			runtime.Gosched()
		}()
	}
	time.Sleep(5 * time.Millisecond)
	lock.Unlock()
	done.Wait()

	for i := 0; i < 3; i++ {
		runtime.GC()
		runtime.ReadMemStats(new(runtime.MemStats))
	}

	onThreadThatEnds(callC)
	callC()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
}

// onThreadThatEnds avoids the main thread, which the runtime would only put to sleep for good.
func onThreadThatEnds(work func()) {
	done := make(chan bool)
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if syscall.Gettid() != os.Getpid() {
			work()
			return
		}
		onThreadThatEnds(work)
		runtime.UnlockOSThread()
	}()
	<-done
}

// profile writes a CPU profile in which the scheduler is hot, so that a build guided by it inlines
// the most there. testdata/scheduler.pprof is one.
func profile(path string) interface{} {
	file, err := os.Create(path)
	check(err)
	check(pprof.StartCPUProfile(file))
	for start := time.Now(); time.Since(start) < 5*time.Second; {
		exercise()
		relay := make(chan int)
		for i := 0; i < 20000; i++ {
			go func() { runtime.Gosched(); relay <- 1 }()
			if i%4 == 3 {
				_ = <-relay + <-relay + <-relay + <-relay
			}
		}
	}
	pprof.StopCPUProfile()
	check(file.Close())
	return nil
}

// setTimer leaves a timer that is due in so many seconds.
func setTimer(seconds int) {
	time.AfterFunc(time.Duration(seconds)*time.Second, func() {})
}

// dump gives pprof's debug=2 text. With "time" it gives only the seconds that this took, and with
// "once" those of a single call of runtime.Stack with room for everything.
func dump(argument string) interface{} {
	var text bytes.Buffer
	write := func() { check(pprof.Lookup("goroutine").WriteTo(&text, 2)) }
	if argument == "once" {
		room := bytes.Repeat([]byte{1}, 1<<16+runtime.NumGoroutine()<<10)
		write = func() { runtime.Stack(room, true) }
	}
	start := time.Now()
	write()
	if argument != "" {
		return time.Since(start).Seconds()
	}
	return text.String()
}
