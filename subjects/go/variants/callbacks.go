//go:build cgo

// Threads that C code starts, and that call Go.

package main

// #include <pthread.h>
// #include <unistd.h>
// void calledBack(void);
// static void *callOnce(void *unused) { calledBack(); for (;;) pause(); }
// static int startThread(void) { pthread_t thread; return pthread_create(&thread, 0, callOnce, 0); }
import "C"

import "syscall"

func init() { scenarios["ok-c-threads"] = okCThreads }

var callbacks = make(chan struct{})

// Sixty threads of a C library each call Go once, and then rest in C.
func okCThreads() {
	for i := 0; i < 60; i++ {
		if errno := C.startThread(); errno != 0 {
			check(syscall.Errno(errno))
		}
		<-callbacks
	}
}

//export calledBack
func calledBack() { callbacks <- struct{}{} }
