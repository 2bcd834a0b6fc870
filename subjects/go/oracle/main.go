// Oracle lets a test compare what is read from outside with the Go runtime's own account.
//
// It prints "ready", then obeys one command a line and answers each with a line of JSON. Between
// commands its main goroutine is blocked in read(2). It builds with Go 1.17 and later.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
)

// A command takes the rest of its line, and returns its answer.
var commands = map[string]func(argument string) interface{}{
	"account":  func(string) interface{} { return account() },
	"collect":  func(string) interface{} { runtime.GC(); return nil },
	"crowd":    counted(crowd),
	"doze":     counted(doze),
	"employ":   counted(employ),
	"dump":     dump,
	"exercise": func(string) interface{} { exercise(); return nil },
	"flood":    counted(flood),
	"hoard":    func(string) interface{} { runtime.GC(); return debug.SetGCPercent(-1) },
	"jam":      counted(jam),
	"label":    func(string) interface{} { label(); return nil },
	"tangle":   counted(tangle),
	"maxprocs": counted(func(n int) { runtime.GOMAXPROCS(n) }),
	"park":     func(string) interface{} { park(); return nil },
	"profile":  profile,
	"restless": counted(restless),
	"spin":     counted(spin),
	"sprawl":   sprawl,
	"stall":    func(string) interface{} { return longestStall() },
	"timer":    counted(setTimer),
}

func counted(command func(int)) func(string) interface{} {
	return func(argument string) interface{} {
		n, err := strconv.Atoi(argument)
		check(err)
		command(n)
		return nil
	}
}

func main() {
	debug.SetGCPercent(-1) // so that nothing runs between commands
	fmt.Println("ready")
	answers := json.NewEncoder(os.Stdout)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		words := append(strings.SplitN(lines.Text(), " ", 2), "")
		check(answers.Encode(commands[words[0]](words[1])))
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
