// Too much work, and goroutines that keep their Ps.

package main

import (
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

// Short jobs arrive a third faster than they can be served, up to 300 for each P.
func overloadMild() { offer(500*us, 1.3, 300*procs) }

// Jobs of 30 ms, each preempted on its way, keep 14 in line for each P.
func overloadSlow() { offer(30*ms, 3, 15*procs) }

func offer(cost time.Duration, load float64, limit int) {
	admitted := make(chan struct{}, limit)
	go poisson(load*float64(procs)/cost.Seconds(), func() {
		select {
		case admitted <- struct{}{}:
			go renderTile(cost, admitted)
		default:
		}
	})
	time.Sleep(500 * ms)
}

//go:noinline
func renderTile(cost time.Duration, admitted <-chan struct{}) {
	work(cost)
	<-admitted
}

// 400 workers take jobs that make 200 cheap system calls each. Before Go 1.26 the
// runtime records every call as a wait of no length.
func overloadCalls() {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	check(err)
	times(200*procs, func() {
		for {
			writeReport(int(null.Fd()))
			runtime.Gosched()
		}
	})
	time.Sleep(500 * ms)
}

//go:noinline
func writeReport(fd int) {
	for i := 0; i < 200; i++ {
		_, err := syscall.Write(fd, newline)
		check(err)
		work(7 * us)
	}
}

var newline = []byte{'\n'}

// Nine workers for each P share a backlog of jobs that allocate, so the collector
// signals the threads hundreds of times a second.
func overloadGarbage() {
	times(9*procs, func() {
		for {
			decodeRows(8 * ms)
			runtime.Gosched()
		}
	})
	time.Sleep(500 * ms)
}

var rows atomic.Value

//go:noinline
func decodeRows(cost time.Duration) {
	for ; cost > 0; cost -= 100 * us {
		rows.Store(make([]byte, 16<<10))
		work(100 * us)
	}
}

// Pairs that wake each other make millions of short waits, and each pair waits its
// turn for half a second.
func overloadHidden() {
	for i := 0; i < 25*procs; i++ {
		ball := make(chan int)
		times(2, func() { relayFrames(ball) })
		go func() { ball <- 0 }()
	}
	time.Sleep(500 * ms)
}

//go:noinline
func relayFrames(ball chan int) {
	for {
		ball <- <-ball
	}
}

// One loop for each P, so that no queue forms, and a 25 ms heartbeat.
func hogExact() {
	times(procs, compress)
	go every(25*ms, func() {})
}

// Every P is taken for 150 ms in each 500.
func hogBursts() {
	go every(500*ms, func() { times(procs, reindex) })
	go every(2*ms, func() {})
}

// The victims wait on sockets, and there is no timer to be late.
func hogSockets() {
	startEchoes(8)
	times(procs+1, compress)
}

// One loop for each P beside an HTTP server, whose requests make system calls. Its
// clients are in a process of their own.
func hogServer() {
	clients := exec.Command(os.Args[0], "clients")
	clients.Env = append(os.Environ(), "SERVER="+listen(0))
	clients.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread() // the signal comes when this thread ends
	check(clients.Start())
	times(procs, compress)
	time.Sleep(300 * ms)
}

// Eight clients call $SERVER, and rest briefly after each answer.
func callServer() {
	get := caller(os.Getenv("SERVER"))
	times(8, func() {
		for {
			get()
			time.Sleep(2 * ms)
		}
	})
}

// startEchoes connects pairs of goroutines that pass a byte to and fro.
func startEchoes(pairs int) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	check(err)
	times(pairs, func() {
		conn, err := listener.Accept()
		check(err)
		echo(conn)
	})
	times(pairs, func() {
		conn, err := net.Dial("tcp4", listener.Addr().String())
		check(err)
		_, err = conn.Write([]byte{0})
		check(err)
		echo(conn)
	})
}

func echo(conn net.Conn) {
	_, err := io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
	check(err)
}

//go:noinline
func compress() {
	for {
		work(time.Second)
	}
}

//go:noinline
func reindex() { work(150 * ms) }
