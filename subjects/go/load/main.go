// Load surrounds a real server with what it meets in production. Each role prints "ready" and runs
// until it is killed.
//
//	load backend ADDRESS DELAY         answers each request after DELAY
//	load clients URL N PAUSE [BODY]    N clients, each with a connection, ask over and over
//	load arrivals URL EVERY PAUSE      the same, with one more client EVERY so often
//	load silent ADDRESS N              N clients connect and say nothing
//	load slow-disk DELAY COMMAND...    runs a server whose syncs take DELAY, and prints its id
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

var connections []net.Conn

func main() {
	args := append(os.Args[1:], "")
	switch args[0] {
	case "backend":
		delay := must(time.ParseDuration(args[2]))
		go http.Serve(must(net.Listen("tcp", args[1])), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(delay)
			fmt.Fprintln(w, "ok")
		}))
	case "clients":
		for n := must(strconv.Atoi(args[2])); n > 0; n-- {
			go ask(args[1], must(time.ParseDuration(args[3])), args[4])
		}
	case "arrivals":
		go func() {
			for range time.Tick(must(time.ParseDuration(args[2]))) {
				go ask(args[1], must(time.ParseDuration(args[3])), "")
			}
		}()
	case "silent":
		for n := must(strconv.Atoi(args[2])); n > 0; n-- {
			connections = append(connections, must(net.Dial("tcp", args[1])))
		}
	case "slow-disk":
		slowDisk(must(time.ParseDuration(args[1])), os.Args[3:])
	default:
		log.Fatal("usage: see main.go")
	}
	fmt.Println("ready")
	time.Sleep(time.Hour)
}

func ask(url string, pause time.Duration, body string) {
	client, method := http.Client{Transport: &http.Transport{}}, "GET"
	if body != "" {
		method = "POST"
	}
	for ; ; time.Sleep(pause) {
		if answer, err := client.Do(must(http.NewRequest(method, url, strings.NewReader(body)))); err == nil {
			io.Copy(io.Discard, answer.Body)
			answer.Body.Close()
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
