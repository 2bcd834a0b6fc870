// Workloads shaped like parts of real programs. They keep a runtime from being
// tuned to the simpler ones alone.

package main

import (
	"errors"
	"sync"
	"time"
)

func pipeline(n int) float64 {
	const stages, capacity = 8, 16
	source := make(chan int, capacity)
	start := time.Now()
	go func() {
		for v := 0; v < n; v++ {
			source <- v
		}
		close(source)
	}()
	last := source
	for i := 0; i < stages; i++ {
		in, out := last, make(chan int, capacity)
		go func() {
			for v := range in {
				out <- v + 1
			}
			close(out)
		}()
		last = out
	}
	sum := 0
	for v := range last {
		sum += v
	}
	verify("sum", sum, n*(n-1)/2+stages*n)
	return per(start, n)
}

func ring(n int) float64 {
	const tasks = 1000
	var links [tasks]chan int
	for i := range links {
		links[i] = make(chan int)
	}
	stopped := make(chan int, 1)
	start := time.Now()
	for i := range links {
		go func(i int, in <-chan int, out chan<- int) {
			for left := range in {
				if left == 0 {
					stopped <- i
					return
				}
				out <- left - 1
			}
		}(i, links[i], links[(i+1)%tasks])
	}
	links[0] <- n
	verify("last holder", <-stopped, n%tasks)
	return per(start, n)
}

func forkJoin(n int) float64 {
	const width, steps = 16, 2048
	results := make(chan uint64, width)
	want := xorshift(1, steps)
	start := time.Now()
	for left := n; left > 0; left -= width {
		forked := width
		if left < width {
			forked = left
		}
		for i := 0; i < forked; i++ {
			go func() { results <- xorshift(1, steps) }()
		}
		for i := 0; i < forked; i++ {
			if <-results != want {
				check(errors.New("a task's result is wrong"))
			}
		}
	}
	return per(start, n)
}

func request(n int) float64 {
	const clients, servers = 64, 4
	type call struct {
		v     int
		reply chan int
	}
	var queues [servers]chan call
	var wg sync.WaitGroup
	wg.Add(clients)
	start := time.Now()
	for i := range queues {
		queues[i] = make(chan call, clients/servers)
		go func(queue <-chan call) {
			for c := range queue {
				c.reply <- c.v + 1
			}
		}(queues[i])
	}
	for i := 0; i < clients; i++ {
		go func(queue chan<- call, count int) {
			for v := 0; v < count; v++ {
				reply := make(chan int, 1)
				queue <- call{v, reply}
				timer := time.NewTimer(10 * time.Second)
				select {
				case got := <-reply:
					verify("reply", got, v+1)
				case <-timer.C:
					check(errors.New("a request timed out"))
				}
				timer.Stop()
			}
			wg.Done()
		}(queues[i%servers], share(n, clients, i))
	}
	wg.Wait()
	return per(start, n)
}
