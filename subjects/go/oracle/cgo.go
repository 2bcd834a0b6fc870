//go:build cgo

package main

// void waitInGo(void);
// static void nothing(void) {}
// static void callBack(void) { waitInGo(); }
import "C"

func callC() {
	for i := 0; i < 100; i++ {
		C.nothing()
	}
}

// inCallback waits in Go code that C code called.
func inCallback() { C.callBack() }

//export waitInGo
func waitInGo() { <-never }
