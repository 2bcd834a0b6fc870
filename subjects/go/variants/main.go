// Variants runs one named scenario: a slower or subtler form of an incident, or a
// healthy program that resembles one. It prints "ready" and runs until it is killed.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sort"
	"time"
)

// Each function starts its goroutines and returns once its condition holds.
var scenarios = map[string]func(){
	"overload-mild":    overloadMild,
	"overload-slow":    overloadSlow,
	"overload-calls":   overloadCalls,
	"overload-garbage": overloadGarbage,
	"overload-hidden":  overloadHidden,
	"hog-server":       hogServer,
	"hog-exact":        hogExact,
	"hog-bursts":       hogBursts,
	"hog-sockets":      hogSockets,
	"threads-creep":    threadsCreep,
	"threads-steady":   threadsSteady,
	"leak-slow":        leakSlow,
	"leak-requests":    leakRequests,
	"leak-tickers":     leakTickers,
	"leak-batches":     leakBatches,
	"lock-few":         lockFew,
	"lock-readers":     lockReaders,
	"lock-stuck":       lockStuck,
	"stw-dumps":        stwDumps,
	"stw-stats":        stwStats,
	"churn-slow":       churnSlow,
	"locked-pair":      lockedPair,
	"ok-pipeline":      okPipeline,
	"ok-pingpong":      okPingPong,
	"ok-bursts":        okBursts,
	"ok-batch-wide":    okBatchWide,
	"ok-garbage":       okGarbage,
	"ok-http-busy":     okHTTPBusy,
	"ok-http-tiny":     okHTTPTiny,
	"ok-http-serial":   okHTTPSerial,
	"ok-http-server":   okHTTPServer,
	"ok-echo":          okEcho,
	"ok-filling":       okFilling,
	"ok-cache":         okCache,
	"ok-sessions":      okSessions,
	"ok-mutex":         okMutex,
	"ok-locked":        okLocked,
	"ok-blocking":      okBlocking,
	"ok-long-wait":     okLongWait,
	"ok-timeouts":      okTimeouts,
	"ok-collector":     okCollector,
	"ok-small-jobs":    okSmallJobs,
	"ok-deep-queue":    okDeepQueue,
	"clients":          callServer,
	"ok-idle":          func() {},
	"ok-idle-stages":   okIdleStages,
}

var procs = runtime.GOMAXPROCS(0)

func main() {
	if len(os.Args) != 2 || scenarios[os.Args[1]] == nil {
		var names []string
		for name := range scenarios {
			names = append(names, name)
		}
		sort.Strings(names)
		fmt.Fprintln(os.Stderr, "usage: variants NAME, one of", names)
		os.Exit(2)
	}
	calibrate()
	scenarios[os.Args[1]]()
	fmt.Println("ready")
	time.Sleep(24 * time.Hour)
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "variants:", err)
		os.Exit(1)
	}
}
