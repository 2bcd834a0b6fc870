// A goroutine is woken while a crowd that never yields is starting, and
// afterwards. Its worst delay shows whether it has to queue behind the crowd.

package main

import (
	"encoding/binary"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

type crowd struct {
	neighbour func(stop *atomic.Bool)
	count     int
}

var (
	hogs     = crowd{hog, 50}
	ready    = crowd{alwaysReady, 50}
	blockers = crowd{blocker, 1000}
)

func alwaysReady(stop *atomic.Bool) {
	own := make(chan uint64, 1)
	for !stop.Load() {
		own <- 1
		<-own
	}
}

// worst starts the crowd, and gives the longest of n delays in µs.
func (c crowd) worst(n int, delay func() time.Duration) float64 {
	var stop atomic.Bool
	defer stop.Store(true)
	for i := 0; i < c.count; i++ {
		go c.neighbour(&stop)
	}
	var longest time.Duration
	for i := 0; i < n; i++ {
		if d := delay(); d > longest {
			longest = d
		}
	}
	return float64(longest) / 1e3
}

func sleepIn(c crowd) func(n int) float64 {
	return func(n int) float64 {
		return c.worst(n, func() time.Duration {
			start := time.Now()
			time.Sleep(time.Millisecond)
			return time.Since(start) - time.Millisecond
		})
	}
}

func sleepWithoutDescriptors(n int) float64 {
	time.Sleep(time.Millisecond) // the first timer opens the poller
	check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: 64}))
	for {
		if _, err := syscall.Open(os.DevNull, syscall.O_RDONLY, 0); err != nil {
			return sleepIn(blockers)(n)
		}
	}
}

// messagesIn has a goroutine sleep 1 ms and send the time at which it was due
// to wake, then wait until the parent has that. The delay is to the arrival.
func messagesIn(c crowd, n int, send func(uint64), receive func() uint64) float64 {
	epoch := time.Now()
	next := make(chan struct{}, 1)
	started := make(chan struct{})
	go func() {
		close(started)
		for range next {
			due := time.Since(epoch) + time.Millisecond
			time.Sleep(time.Millisecond)
			send(uint64(due))
		}
	}()
	<-started
	return c.worst(n, func() time.Duration {
		next <- struct{}{}
		due := time.Duration(receive())
		return time.Since(epoch) - due
	})
}

func socketIn(c crowd) func(n int) float64 {
	return func(n int) float64 {
		socket, err := net.ListenPacket("udp", "127.0.0.1:0")
		check(err)
		sender, err := net.Dial("udp", socket.LocalAddr().String())
		check(err)
		return messagesIn(c, n, func(sent uint64) {
			_, err := sender.Write(binary.LittleEndian.AppendUint64(nil, sent))
			check(err)
		}, func() uint64 {
			var bytes [8]byte
			_, _, err := socket.ReadFrom(bytes[:])
			check(err)
			return binary.LittleEndian.Uint64(bytes[:])
		})
	}
}

func chanIn(c crowd) func(n int) float64 {
	return func(n int) float64 {
		messages := make(chan uint64, 1)
		return messagesIn(c, n, func(sent uint64) { messages <- sent }, func() uint64 { return <-messages })
	}
}
