// Too much work, and goroutines that keep their Ps.

package main

import (
	"io"
	"net"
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
