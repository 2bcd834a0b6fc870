package main

import (
	"net"
	"sync"
	"time"
)

type stages struct {
	workers, closed    sync.WaitGroup
	jobs, results, ids chan int
}

var theStages *stages

// okIdleStages is a service between requests. Its goroutines share one struct, and none of them can
// wake another: a pool and its waiter, a collector, a generator, a wait for a callback, and readers
// that take turns at one socket.
func okIdleStages() {
	s := &stages{jobs: make(chan int, 8), results: make(chan int, 8), ids: make(chan int)}
	theStages = s
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	for i := 0; i < 12; i++ {
		s.workers.Add(1)
		go s.work()
		go socket.ReadFrom(make([]byte, 1))
	}
	go func() { s.workers.Wait(); close(s.results) }()
	go func() { <-s.results; close(s.jobs) }()
	go func() {
		for id := 0; ; id++ {
			s.ids <- id
		}
	}()
	s.closed.Add(1)
	time.AfterFunc(time.Hour, s.closed.Done)
	go s.closed.Wait()
}

func (s *stages) work() {
	defer s.workers.Done()
	for job := range s.jobs {
		s.results <- job + <-s.ids
	}
}
