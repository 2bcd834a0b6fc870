// Holders stops each of its subjects at a random step, and finds out by TryLock which locks the
// subject holds. It keeps the others itself, where no analysis can see it, and queues a goroutine for
// every lock. Then it prints the waiters whose subject is the true holder, and "ready".
//
// A test generates the subjects into a second file.
//
//	holders SEED
package main

import (
	"fmt"
	"math/rand"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

type lock interface {
	sync.Locker
	TryLock() bool
}

type state struct {
	steps   int
	one     int
	m       [2]sync.Mutex
	c       sync.RWMutex
	self    *state
	decoy   *state
	flags   [4]bool
	stopped chan struct{}
}

type subject struct {
	name    string
	run     func(*state)
	waiters [3]func(lock)
}

var subjects []subject

//go:noinline
func (s *state) step() {
	if s.steps--; s.steps == 0 {
		s.self = s.decoy
		close(s.stopped)
		time.Sleep(time.Hour)
	}
}

//go:noinline
func viaLocker(l sync.Locker) sync.Locker { return l }

//go:noinline
func call(f func()) { f() }

func elsewhere(f func()) {
	done := make(chan struct{})
	go func() { f(); close(done) }()
	<-done
}

func main() {
	seed, _ := strconv.ParseInt(os.Args[1], 10, 64)
	random := rand.New(rand.NewSource(seed))
	var held []string
	decoy := &state{}
	for _, it := range subjects {
		s := &state{steps: 1 + random.Intn(12), one: 1, decoy: decoy, stopped: make(chan struct{})}
		s.self = s
		for i := range s.flags {
			s.flags[i] = random.Intn(2) == 0
		}
		go func(run func(*state)) {
			for {
				run(s)
			}
		}(it.run)
		<-s.stopped
		for i, l := range []lock{&s.m[0], &s.m[1], &s.c} {
			if !l.TryLock() {
				held = append(held, fmt.Sprint(it.name, "_", i))
			}
			go it.waiters[i](l)
		}
		// A subject that reads s.self again now seems to hold the locks of the one before.
		decoy = s
	}
	time.Sleep(50 * time.Millisecond)
	fmt.Println(strings.Join(held, " "))
	fmt.Println("ready")
	time.Sleep(time.Hour)
}
