// Healthy programs that use much of the CPU.

package main

import (
	"io"
	"net"
	"net/http"
	"runtime"
	"time"
)

// Twelve stages with buffers between them run as fast as they can.
func okPipeline() {
	source := make(chan int, 32)
	last := source
	for i := 0; i < 12; i++ {
		in, out := last, make(chan int, 32)
		go func() {
			for item := range in {
				work(20 * us)
				out <- item
			}
		}()
		last = out
	}
	go func() {
		for {
			source <- 0
		}
	}()
	go func() {
		for range last {
		}
	}()
	go every(10*ms, func() {})
}

// Two goroutines do nothing but wake each other.
func okPingPong() {
	ball := make(chan int)
	times(2, func() {
		for {
			ball <- <-ball
		}
	})
	ball <- 0
}

// A thousand goroutines start at once, and are done long before the next thousand.
func okBursts() {
	go every(200*ms, func() { times(500*procs, func() { work(100 * us) }) })
}

// Twice as many workers as Ps, and a report of progress each second.
func okBatchWide() {
	times(2*procs, compress)
	go every(time.Second, func() {})
}

// A batch job sets a timeout for each step, and always finishes before it.
func okTimeouts() {
	times(procs, func() {
		for {
			timeout := time.AfterFunc(2*ms, func() {})
			work(50 * us)
			timeout.Stop()
			work(8 * ms)
		}
	})
}

// Short jobs allocate so fast that the collector runs a hundred times a second.
func okCollector() {
	times(3*procs, func() {
		for {
			decodeRows(ms)
			runtime.Gosched()
		}
	})
	go every(ms, func() {})
}

// Five hundred goroutines for each P take turns, and none waits a millisecond.
func okDeepQueue() {
	times(500*procs, func() {
		for {
			runtime.Gosched()
		}
	})
}

// Thousands of jobs a second each wake a thread, and are worth it.
func okSmallJobs() {
	jobs := make(chan struct{})
	times(4, func() {
		for range jobs {
			work(150 * us)
		}
	})
	go func() {
		for {
			jobs <- struct{}{}
			block(150 * us)
		}
	}()
}

// A heap of 20 MB is collected a few times a second.
func okGarbage() {
	kept, next := make([][]*int, 20000), 0
	go every(2*ms, func() {
		for i := 0; i < 100; i++ {
			kept[next%len(kept)] = make([]*int, 128)
			next++
		}
	})
	time.Sleep(500 * ms)
}

// Requests arrive at random, and take about four fifths of the Ps' time.
func okHTTPBusy() { serveAndCall(650*float64(procs), ms) }

// Thousands of requests a second ask for next to nothing.
func okHTTPTiny() { serveAndCall(5000, 0) }

// One byte goes to and fro over a socket, so each hop is a wake-up.
func okEcho() { startEchoes(1) }

// Nothing calls this server from inside; point a load generator at it.
func okHTTPServer() { serve(0) }

// One client sends each request as soon as the last is answered.
func okHTTPSerial() {
	get := serve(0)
	go func() {
		for {
			get()
		}
	}()
}

const clients = 64

func serveAndCall(perSecond float64, cost time.Duration) {
	get, requests := serve(cost), make(chan struct{})
	times(clients, func() {
		for range requests {
			get()
		}
	})
	go poisson(perSecond, func() { requests <- struct{}{} })
	time.Sleep(300 * ms)
}

// serve starts a server on the loopback interface, and returns a way to call it.
func serve(cost time.Duration) (get func()) { return caller(listen(cost)) }

func listen(cost time.Duration) (url string) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	check(err)
	handle := func(http.ResponseWriter, *http.Request) { work(cost) }
	go func() { check(http.Serve(listener, http.HandlerFunc(handle))) }()
	return "http://" + listener.Addr().String()
}

func caller(url string) (get func()) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	return func() {
		response, err := client.Get(url)
		check(err)
		_, err = io.Copy(io.Discard, response.Body)
		check(err)
		check(response.Body.Close())
	}
}
